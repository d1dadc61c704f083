"""Runs a proof on unknown values, along all its paths at once, and collects what must hold.

Paths part at a branch and merge where they meet again. Calls are followed and loops unrolled to
their ends, so nothing is cut off: what this file does not know is an error.
"""
import collections
import enum
import itertools

from . import memory
from .llvm import Address
from .terms import (FALSE, TRUE, all_of, any_of, binary, both, const, either, extend,
                    extract, for_each_value, is_const, ite, memo, negate, opaque, signed, variable)

MAX_ROUNDS = 64  # of a loop, unless a proof gives fewer; that none needs more is checked

ARITHMETIC = {'add': 'bvadd', 'sub': 'bvsub', 'mul': 'bvmul', 'and': 'bvand', 'or': 'bvor',
              'xor': 'bvxor', 'shl': 'bvshl', 'lshr': 'bvlshr', 'ashr': 'bvashr',
              'udiv': 'bvudiv', 'urem': 'bvurem', 'sdiv': 'bvsdiv', 'srem': 'bvsrem'}

# reached holds where the check is made and all earlier assumptions are true.
Check = collections.namedtuple('Check', 'what place reached holds theory')
CLAIM = 'the claim'
Theory = enum.Enum('Theory', 'BITS INTEGERS')


class Unsupported(Exception):
    pass


class Path:
    """The tests that lead here, and memory. It also holds phis and results, under their names."""

    def __init__(self, tests, objects):
        self.tests, self.objects = tests, objects

    def given(self, test):
        """A copy on which @test holds, or None if it plainly cannot."""
        if test is FALSE or negate(test) in self.tests:
            return None
        is_known = test is TRUE or test in self.tests
        return Path(self.tests if is_known else (*self.tests, test), dict(self.objects))


def shared_tests(a, b):
    pairs = zip(a.tests, b.tests)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] is pair[1], pairs))


def merge(paths):
    """Those that parted last merge first, so that their tests cancel."""
    while len(paths) > 1:
        a, b = max(itertools.combinations(paths, 2), key=lambda pair: shared_tests(*pair))
        shared = shared_tests(a, b)
        is_a = all_of(a.tests[shared:])
        is_either = either(is_a, all_of(b.tests[shared:]))
        tests = a.tests[:shared] + (() if is_either is TRUE else (is_either,))
        paths = [path for path in paths if path not in (a, b)]
        paths.append(Path(tests, memory.choose_memory(is_a, a.objects, b.objects)))
    return paths[0]


def compare(how, a, b):
    if how in ('eq', 'ne'):
        holds = binary('=', a, b)
    else:
        holds = binary(f'bv{how[0]}lt', *((a, b) if how[1:] in ('lt', 'ge') else (b, a)))
    return negate(holds) if how in ('ne', 'uge', 'ule', 'sge', 'sle') else holds


def is_exact(op, extension, a, b):
    """Whether the result is the same at a width at which it cannot overflow."""
    width = 2 * a.width if op == 'bvmul' else a.width + 8
    return binary('=', extend(extension, binary(op, a, b), width),
                  binary(op, extend(extension, a, width), extend(extension, b, width)))


def count_zeros(word, positions):
    count = const(word.width, word.width)
    for zeros, position in reversed(list(enumerate(positions))):
        count = ite(extract(word, position, 1), const(zeros, word.width), count)
    return count


def to_bytes(kind, value):
    if kind.bits:
        return memory.to_bytes(extend('zero_extend', value, 8 * kind.size))
    return value  # an aggregate is kept as its bytes


def from_bytes(kind, data):
    return extract(memory.from_bytes(data), 0, kind.bits) if kind.bits else data


def is_shipped(function):
    return not function.file.startswith('proofs/')


class Frame:
    def __init__(self, function, is_proving):
        self.function, self.is_proving = function, is_proving
        self.values, self.locals = {}, []


class Run:
    """One case of a proof: @choices are the answers to its first calls of each_below()."""

    def __init__(self, module, choices):
        self.module, self.choices, self.limits = module, list(choices), []
        self.path, self.frames, self.place = Path((), {}), [], None
        self.assumed, self.checks, self.theory = TRUE, [], Theory.BITS
        self.max_rounds, self.load_address = MAX_ROUNDS, variable(64)
        self.numbers, self.symbols, self.initial = itertools.count(1), {}, {}
        self.entered, self.proved, self.relied_on = set(), set(), set()

    def check(self, what, holds):
        if holds is not TRUE or what == CLAIM:
            reached = both(self.assumed, all_of(self.path.tests))
            self.checks.append(Check(what, self.place, reached, holds, self.theory))

    # Memory

    def allocate(self, data):
        number = next(self.numbers)
        self.path.objects[number] = data
        return number

    def symbol(self, name):
        """A global gets its number and first contents when it is first named."""
        if name not in self.symbols:
            number = self.symbols[name] = next(self.numbers)
            if name in self.module.global_texts:
                self.initial[number] = self.constant_bytes(self.module.initialiser(name))
        return memory.address_of(self.symbols[name])

    def constant_bytes(self, operand):
        kind, value = operand
        if kind.bits:
            return to_bytes(kind, self.value(operand))
        data = list(memory.zeros(kind.size))
        for (offset, member), part in zip(kind.members, value or ()):
            data[offset:offset + member.size] = self.constant_bytes(part)
        return tuple(data)

    def contents(self, number):
        return self.path.objects.get(number) or self.initial.get(number, ())

    def places(self, address, size):
        """(when, object, offset) for each place that @address may be. It must be one of them."""
        @memo
        def leaves(term):
            return leaves(term.args[1]) | leaves(term.args[2]) if term.op == 'ite' else {term}

        places = []
        for leaf in sorted(filter(is_const, leaves(address)), key=lambda leaf: leaf.value):
            number, offset = memory.split(leaf)
            if offset + size <= len(self.contents(number)):
                when = for_each_value(address, lambda other: TRUE if other is leaf else FALSE)
                places.append((when, number, offset))
        if len(places) < len(leaves(address)):
            self.check('the access', any_of(when for when, _, _ in places))
        return places

    def read(self, address, size):
        data = None
        for when, number, offset in self.places(address, size):
            here = self.contents(number)[offset:offset + size]
            data = memory.choose_bytes(when, here, data) if data else here
        return data or memory.zeros(size)

    def write(self, address, data):
        for when, number, offset in self.places(address, len(data)):
            old, end = self.contents(number), offset + len(data)
            new = data if when is TRUE else memory.choose_bytes(when, data, old[offset:end])
            if number in self.initial and self.path.tests:
                raise Unsupported(f'{self.place}: a global is written on some paths only')
            self.path.objects[number] = old[:offset] + new + old[end:]

    def index_table(self, index, count):
        """An unknown index becomes a choice among the array's own."""
        if index.is_table:
            return index
        if not count:
            raise Unsupported(f'{self.place}: an unknown index into an array of unknown size')
        self.check('the index', compare('ult', index, const(count, 64)))
        table = const(0, 64)
        for i in range(1, count):
            table = ite(compare('eq', index, const(i, 64)), const(i, 64), table)
        return table

    def address(self, kind, base, indices):
        address = self.value(base)
        for level, operand in enumerate(indices):
            index = extend('sign_extend', self.value(operand), 64)
            if level and not kind.stride:
                offset, kind = kind.members[index.value]
                address = binary('bvadd', address, const(offset, 64))
                continue
            count = len(kind.members) if level else 0
            kind = kind.members[0][1] if level else kind
            address = for_each_value(
                self.index_table(index, count),
                lambda i, at=address: binary('bvadd', at, const(signed(i) * kind.size, 64)))
        return address

    # Instructions

    def value(self, operand):
        kind, value = operand
        if isinstance(value, str):
            return self.frames[-1].values[value] if value[0] == '%' else self.symbol(value)
        if isinstance(value, Address):
            return self.address(*value)
        return const(value or 0, kind.bits) if kind.bits else self.constant_bytes(operand)

    def arithmetic(self, op, words, a, b):
        if op in ('shl', 'lshr', 'ashr'):
            self.check('the shift', compare('ult', b, const(b.width, b.width)))
        elif op in ('udiv', 'urem', 'sdiv', 'srem'):
            self.check('the division', compare('ne', b, const(0, b.width)))
        elif 'nsw' in words and op != 'mul':
            self.check('the signed sum', is_exact(ARITHMETIC[op], 'sign_extend', a, b))
        if op in ('sdiv', 'srem'):
            self.check('the division', either(compare('ne', a, const(1 << a.width - 1, a.width)),
                                              compare('ne', b, const(-1, b.width))))
        return binary(ARITHMETIC[op], a, b)

    def do_alloca(self, _, kind):
        self.frames[-1].locals.append(self.allocate(memory.unknown_bytes(kind.size)))
        return memory.address_of(self.frames[-1].locals[-1])

    def do_load(self, _, kind, address):
        return from_bytes(kind, self.read(self.value(address), kind.size))

    def do_store(self, _, source, address):
        self.write(self.value(address), to_bytes(source.type, self.value(source)))

    def do_getelementptr(self, _, address):
        return self.address(*address)

    def do_zext(self, _, source, kind):
        return extend('zero_extend', self.value(source), kind.bits)

    def do_sext(self, _, source, kind):
        return extend('sign_extend', self.value(source), kind.bits)

    def do_trunc(self, _, source, kind):
        return extract(self.value(source), 0, kind.bits)

    def do_ptrtoint(self, _, source, kind):
        return extract(binary('bvadd', self.load_address, self.value(source)), 0, kind.bits)

    def do_select(self, _, test, yes, no):
        return ite(self.value(test), self.value(yes), self.value(no))

    def do_extractvalue(self, _, whole, index):
        offset, kind = whole.type.members[index.value]
        return from_bytes(kind, self.value(whole)[offset:offset + kind.size])

    def do_icmp(self, words, a, b):
        model = self.module.functions.get('model_same_pointer')
        operands = [self.value(a), self.value(b)]
        if model and a.type.is_pointer and b.value and is_shipped(self.frames[-1].function):
            same = self.call(model, operands)
            return {'eq': same, 'ne': negate(same)}[words[0]]
        return compare(words[0], *operands)

    def do_call(self, _, kind, callee, *operands):
        args = [self.value(operand) for operand in operands]
        name = self.callee_name(callee)
        builtin = getattr(self, 'builtin_' + (name.split('.')[1] if '.' in name else name), None)
        if builtin and name not in self.module.functions:
            return builtin(*args)
        caller = self.frames[-1].function.name
        for stand_in in (f'contract_{name}', f'model_{name}'):
            if stand_in in self.module.functions and caller != stand_in:
                self.relied_on.add(stand_in)
                return self.call(self.module.functions[stand_in], args)
        if name not in self.module.functions:
            self.check(f'the call of {name}(), which is not here,', FALSE)
            return from_bytes(kind, memory.zeros(kind.size))
        self.proved.add(name)
        return self.call(self.module.functions[name], args, is_proving=True)

    def callee_name(self, callee):
        if callee.value[0] == '@':
            return callee.value[1:]
        target = self.value(callee)
        if not is_const(target):
            raise Unsupported(f'{self.place}: a call of an unknown function')
        return next(name[1:] for name, number in self.symbols.items()
                    if memory.address_of(number) is target)

    # What proof.h and LLVM provide

    def builtin_assume(self, holds):
        self.assumed = both(self.assumed, either(negate(all_of(self.path.tests)), holds))

    def builtin_claim(self, holds):
        self.check(CLAIM, holds)

    def builtin_lemma(self, holds):
        reached = all_of(self.path.tests)
        self.checks.append(Check('the lemma', self.place, reached, holds, Theory.BITS))
        self.builtin_assume(holds)

    def builtin_reason_in_integers(self):
        self.theory = Theory.INTEGERS

    def builtin_loops_end_within(self, rounds):
        self.max_rounds = rounds.value

    def builtin_is_proving(self):
        contract = next(frame for frame in reversed(self.frames)
                        if frame.function.name.startswith('contract_'))
        return TRUE if contract.is_proving else FALSE

    def builtin_any_bits(self, count):
        return extend('zero_extend', variable(count.value), 64)

    def builtin_forget(self, address, size):
        self.write(address, memory.unknown_bytes(size.value))

    def builtin_new_object(self, size):
        return memory.address_of(self.allocate(memory.zeros(size.value)))

    def builtin_each_below(self, limit):
        self.limits.append(limit.value)
        if len(self.choices) < len(self.limits):
            self.choices.append(0)
        return const(self.choices[len(self.limits) - 1], 32)

    def builtin_memcpy(self, to, source, size, _):
        self.write(to, self.read(source, size.value))

    def builtin_memset(self, to, byte, size, _):
        self.write(to, memory.to_bytes(byte) * size.value)

    def builtin_memcmp(self, a, b, size):
        a, b = (memory.from_bytes(self.read(side, size.value)) for side in (a, b))
        return ite(compare('eq', a, b), const(0, 32), binary('bvor', variable(32), const(1, 32)))

    def builtin_expect(self, value, _):
        return value

    def builtin_bswap(self, word):
        return memory.from_bytes(memory.to_bytes(word)[::-1])

    def builtin_cttz(self, word, _):
        self.check('the count of zeros', compare('ne', word, const(0, word.width)))
        return opaque(count_zeros(word, range(word.width)))

    def builtin_ctlz(self, word, _):
        self.check('the count of zeros', compare('ne', word, const(0, word.width)))
        return count_zeros(word, range(word.width - 1, -1, -1))

    def with_overflow(self, op, a, b):
        overflows = extend('zero_extend', negate(is_exact(op, 'zero_extend', a, b)), a.width)
        return memory.to_bytes(binary(op, a, b)) + memory.to_bytes(overflows)

    def builtin_uadd(self, a, b):
        return self.with_overflow('bvadd', a, b)

    def builtin_umul(self, a, b):
        return self.with_overflow('bvmul', a, b)

    # Control

    def exits(self, instruction):
        """(test, label) for each way on from the last instruction of a block."""
        labels = [label for _, label in instruction.words]
        if not instruction.operands:
            return [(TRUE, labels[0])]
        test = self.value(instruction.operands[0])
        if instruction.op == 'br':
            return zip((test, negate(test)), labels)
        cases = [(compare('eq', test, const(int(case), test.width)), label)
                 for case, label in instruction.words[1:]]
        return [*cases, (negate(any_of(case for case, _ in cases)), labels[0])]

    def run_block(self, block):
        values = self.frames[-1].values
        for result, op, words, operands, self.place in block[:-1]:
            if op == 'phi':
                kind = next(iter(operands[0].values())).type
                values[result] = from_bytes(kind, self.path.objects.pop(result))
            elif op in ARITHMETIC:
                values[result] = self.arithmetic(op, words, *map(self.value, operands))
            elif hasattr(self, 'do_' + op):
                values[result] = getattr(self, 'do_' + op)(words, *operands)
            else:
                raise Unsupported(f'{self.place}: the instruction {op}')

    def pass_phis(self, path, label, target):
        for phi in itertools.takewhile(lambda instruction: instruction.op == 'phi', target):
            source = phi.operands[0][label]
            path.objects[phi.result] = to_bytes(source.type, self.value(source))

    def run_body(self, function):
        """Always runs the first block that has paths waiting. At -O0 the one return is last."""
        blocks, visits = function.blocks, {}
        order = {label: index for index, label in enumerate(blocks)}
        waiting = {next(iter(blocks)): [self.path]}
        while True:
            label = min(waiting, key=order.get)
            self.path, last = merge(waiting.pop(label)), blocks[label][-1]
            # Inner loops count afresh in each round of an outer one.
            visits = {at: count for at, count in visits.items() if order[at] <= order[label]}
            visits[label] = visits.get(label, 0) + 1
            if visits[label] > self.max_rounds and is_shipped(function):
                self.check('the end of the loop', FALSE)
                continue
            self.run_block(blocks[label])
            if last.op == 'ret' and not waiting:
                return self.value(last.operands[0]) if last.operands else None
            if last.op not in ('br', 'switch'):
                raise Unsupported(f'{last.place}: {last.op} before the end')
            for test, target in self.exits(last):
                if path := self.path.given(test):
                    self.pass_phis(path, label, blocks[target])
                    waiting.setdefault(target, []).append(path)

    def call(self, function, args, is_proving=False):
        frame, tests, place = Frame(function, is_proving), self.path.tests, self.place
        for (name, copied), arg in zip(function.parameters, args, strict=True):
            if copied:
                frame.locals.append(self.allocate(self.read(arg, copied.size)))
            frame.values[name] = memory.address_of(frame.locals[-1]) if copied else arg
        self.entered.add((function.file, function.name))
        self.frames.append(frame)
        result = self.run_body(function)
        self.frames.pop()
        for number in frame.locals:
            del self.path.objects[number]
        self.path.tests, self.place = tests, place
        return result


def run_cases(module, name):
    """A finished Run for each combination of the proof's choices."""
    choices = []
    while True:
        run = Run(module, choices)
        run.call(module.functions[name], [])
        yield run
        choices = run.choices
        while choices and choices[-1] + 1 == run.limits[len(choices) - 1]:
            choices = choices[:-1]
        if not choices:
            return
        choices = [*choices[:-1], choices[-1] + 1]
