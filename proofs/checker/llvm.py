"""Reads the LLVM IR that clang writes at -O0: types with their layout, globals and functions."""
import collections
import functools
import re

TOKEN = re.compile(r'c?"[^"]*"|[%@!#]?[-\w.$]+|\S')
SCALAR_TYPE = re.compile(r'i(\d+)$')

# bits is 0 for an aggregate, whose members are (offset, type). Only an array has a stride.
Type = collections.namedtuple('Type', 'bits size alignment members stride is_pointer',
                              defaults=((), 0, False))
POINTER = Type(64, 8, 8, is_pointer=True)
VOID = Type(0, 0, 1)

# value is a name, a number, None for all zeros, a list of members, or an Address.
Operand = collections.namedtuple('Operand', 'type value')
Address = collections.namedtuple('Address', 'type base indices')
Instruction = collections.namedtuple('Instruction', 'result op words operands place')


def align_up(value, unit):
    return -(-value // unit) * unit


def structure(types, is_packed=False):
    members, end, alignment = [], 0, 1
    for member in types:
        unit = 1 if is_packed else member.alignment
        members.append((align_up(end, unit), member))
        end, alignment = members[-1][0] + member.size, max(alignment, unit)
    return Type(0, align_up(end, alignment), alignment, tuple(members))


class Reader:
    """The tokens of one line."""

    def __init__(self, module, text):
        self.module, self.tokens = module, collections.deque(TOKEN.findall(text))

    def peek(self):
        return self.tokens[0] if self.tokens else ''

    def take(self):
        return self.tokens.popleft()

    def accept(self, token):
        return self.peek() == token and self.take()

    def at_type(self):
        word = self.peek()
        return word in ('ptr', 'void', '[', '{', '<') or SCALAR_TYPE.match(word) or \
            word in self.module.type_texts

    def words(self):
        """The flags and attributes before a type."""
        words = []
        while self.tokens and not self.at_type():
            words.append(self.take())
        return words

    def list_until(self, end, read):
        items = []
        while not self.accept(end):
            items.append(read())
            self.accept(',')
        return items

    def type(self):
        word = self.take()
        if word == '[':
            count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
            return Type(0, count * element.size, element.alignment,
                        tuple((i * element.size, element) for i in range(count)), element.size)
        if word == '{':
            return structure(self.list_until('}', self.type))
        if word == '<':
            _, members, _ = self.take(), self.list_until('}', self.type), self.take()
            return structure(members, is_packed=True)
        if word in ('ptr', 'void'):
            return POINTER if word == 'ptr' else VOID
        if word[0] == '%':
            return self.module.named_type(word)
        bits = int(SCALAR_TYPE.match(word)[1])
        return Type(bits, -(-bits // 8), -(-bits // 8))

    def attributes(self):
        """Skips a parameter's attributes, and returns the type that it copies, if any."""
        copied = None
        while self.peek() in ('noundef', 'zeroext', 'signext', 'noalias', 'nonnull', 'align',
                              'writable', 'dead_on_unwind', 'sret', 'byval'):
            word = self.take()
            if word == 'align':
                self.take()
            elif self.accept('('):
                [inner] = self.list_until(')', self.type)
                copied = inner if word == 'byval' else copied
        return copied

    def value(self):
        word = self.take()
        if word[0] in '%@':
            return word
        if word in ('[', '{'):
            return self.list_until(']' if word == '[' else '}', self.operand)
        if word == '<':
            members, _ = self.value(), self.take()
            return members
        if word.startswith('c"'):
            return [Operand(Type(8, 1, 1), int(code, 16) if code else ord(letter))
                    for code, letter in re.findall(r'\\(\w\w)|\\?(.)', word[2:-1])]
        if word == 'getelementptr':
            while self.take() != '(':
                pass
            return self.address()
        if word in ('null', 'zeroinitializer', 'undef', 'poison'):
            return None
        return int(word == 'true') if word in ('true', 'false') else int(word)

    def operand(self):
        kind = self.type()
        self.attributes()
        return Operand(kind, self.value())

    def operands(self):
        operands = []
        while self.at_type():
            operands.append(self.operand())
            self.accept(',')
        return operands

    def address(self):
        kind, _ = self.type(), self.take()
        base, *indices = self.operands()
        self.accept(')')
        return Address(kind, base, indices)

    def parameter(self):
        _, copied = self.type(), self.attributes()
        return self.take(), copied


def read_operands(op, reader):
    """In the order of the text. Those of a branch or a phi hold labels."""
    if op == 'alloca':
        return [reader.type()]
    if op == 'getelementptr':
        return [reader.address()]
    if op == 'load':
        kind, _ = reader.type(), reader.take()
        return [kind, reader.operand()]
    if op == 'call':
        kind, callee, _ = reader.type(), reader.value(), reader.take()
        return [kind, Operand(POINTER, callee), *reader.list_until(')', reader.operand)]
    if op in ('zext', 'sext', 'trunc', 'ptrtoint', 'inttoptr'):
        source, _ = reader.operand(), reader.take()
        return [source, reader.type()]
    if op == 'phi':
        kind, sources = reader.type(), {}
        while reader.accept('['):
            value, _, label, _ = reader.value(), reader.take(), reader.take(), reader.take()
            sources[label] = Operand(kind, value)
            reader.accept(',')
        return [sources]
    if op == 'ret' and reader.peek() == 'void':
        return []
    operands = reader.operands()
    if operands and reader.peek() and op not in ('store', 'ret', 'select'):
        operands.append(Operand(operands[0].type, reader.value()))
    return operands


class Function:
    def __init__(self, module, header, body):
        self.module, self.header, self.body = module, header, body
        self.name = re.search(r'@([\w.]+)\(', header)[1]
        self.file = module.file_of(re.search(r'!dbg (!\d+)', header)[1])

    @functools.cached_property
    def parameters(self):
        reader = Reader(self.module, self.header.split(f'@{self.name}(')[1])
        return reader.list_until(')', reader.parameter)

    @functools.cached_property
    def blocks(self):
        """By label, in the order of the text, in which a loop comes before what follows it."""
        body = re.sub(r'\n(    |  \])', r' \1', self.body)  # a switch becomes one line
        _, *parts = re.split(r'^([\w.]+):.*\n', body, flags=re.M)
        return {'%' + label: [self.instruction(line) for line in text.split('\n') if line]
                for label, text in zip(parts[::2], parts[1::2])}

    def instruction(self, line):
        location = re.search(r'!dbg (!\d+)', line)
        place = self.module.place_of(location[1]) if location else self.file
        result, op, rest = re.match(r'\s*(?:(%\S+) = )?(\w+)(.*)', line).groups()
        rest = re.sub(r', (!|align \d+$|align \d+, !).*', '', rest)
        if op in ('br', 'switch'):
            test = Reader(self.module, rest.split('label')[0]).operands()
            exits = re.findall(r'(?:i\d+ (-?\d+), )?label (%[\w.]+)', rest)
            return Instruction(None, op, exits, test, place)
        reader = Reader(self.module, rest)
        words = reader.words()
        return Instruction(result, op, words, read_operands(op, reader), place)


class Module:
    def __init__(self, text):
        self.type_texts = dict(re.findall(r'^(%\S+) = type (.*)', text, re.M))
        self.global_texts = dict(re.findall(r'^(@\S+) = (?!external)(.*)', text, re.M))
        self.notes = dict(re.findall(r'^(!\d+) = (.*)', text, re.M))
        functions = (Function(self, *parts)
                     for parts in re.findall(r'^(define [^\n]*)\n(.*?)^}', text, re.M | re.S))
        self.functions = {function.name: function for function in functions}

    @functools.cache
    def named_type(self, name):
        return Reader(self, self.type_texts[name]).type()

    @functools.cache
    def initialiser(self, name):
        reader = Reader(self, self.global_texts[name])
        reader.words()
        return reader.operand()

    def field(self, note, name):
        return re.search(rf'\b{name}: "?([^,")]+)', self.notes[note])[1]

    def file_of(self, scope):
        return self.field(self.field(scope, 'file'), 'filename').removeprefix('./')

    def place_of(self, location):
        return f'{self.file_of(self.field(location, "scope"))}:{self.field(location, "line")}'
