"""States a formula over bit vectors in integers, where order and sums are far cheaper.

Sums, comparisons and all that has a constant operand are exact. Other operations become unknown
functions, of which the solver is told a few laws. So whatever can happen in bits can happen here
too, and what is proved here holds there.
"""
import collections
import re

from .terms import is_const, memo, name_of, parts_of, signed

WIDEST = 128  # of the terms that are shifted

# What is said of each use of a function, r = f(a, b), and of each two, with s = f(c, d).
Laws = collections.namedtuple('Laws', 'of_one of_two', defaults=('true',))
LAWS = {
    # Neither is negative, and both are below the power of two `end`.
    'and': Laws('(and (<= 0 {r} {a}) (<= {r} {b}) (< (- (+ {a} {b}) {r}) {end})'
                '     (=> (= (unknown_and (+ {b} 1) {b}) 0) (= {r} (unknown_mod {a} (+ {b} 1)))))'),
    # ab - cd = (a - c)b + c(b - d) = (a - c)d + a(b - d)
    '*': Laws('(and (=> (or (= {a} 0) (= {b} 0)) (= {r} 0)) (= {r} (unknown_* {b} {a}))'
              f'     (at_most_times {1 << 32} {{a}} {{b}} {{r}})'
              f'     (at_most_times {1 << 63} {{a}} {{b}} {{r}}))',
              '(=> (or (and (opposed (- {a} {c}) {b}) (opposed {c} (- {b} {d})))'
              '        (and (opposed (- {a} {c}) {d}) (opposed {a} (- {b} {d})))) (<= {r} {s}))'),
    # These two round down.
    'div': Laws('(=> (> {b} 0) (ite (< {a} 0) (<= {a} {r} (- 1)) (<= 0 {r} {a})))',
                '(=> (and (> {b} 0) (> {d} 0) (<= {a} {c})'
                '         (or (opposed {a} (- {d} {b})) (opposed {c} (- {d} {b})))) (<= {r} {s}))'),
    'mod': Laws('(=> (and (>= {a} 0) (> {b} 0))'
                '    (and (<= 0 {r} {a}) (< {r} {b}) (=> (< {a} {b}) (= {r} {a}))'
                '         (= {a} (+ (unknown_* (unknown_div {a} {b}) {b}) {r}))))'),
    # a * 2^b, where a is 1. It stops growing at 2^WIDEST.
    'power': Laws(f'(=> (< {{b}} 64) (<= {{r}} {1 << 63}))', '(=> (<= {b} {d}) (<= {r} {s}))'),
}
PRELUDE = ('(define-fun opposed ((x Int) (y Int)) Bool'
           '  (or (and (<= x 0) (>= y 0)) (and (>= x 0) (<= y 0))))',
           '(define-fun at_most_times ((limit Int) (a Int) (b Int) (r Int)) Bool'
           '  (=> (<= 0 b limit) (<= (abs r) (* limit (abs a)))))',
           *(f'(declare-fun unknown_{name} (Int Int) Int)' for name in LAWS))

# An expression, and bounds on it. That of a term is its value, give or take multiples of 2^width.
Number = collections.namedtuple('Number', 'text least most')


def literal(value):
    return Number(str(value) if value >= 0 else f'(- {-value})', value, value)


def is_known(number):
    return number.least == number.most


def power_above(*numbers):
    return 1 << max(number.most for number in numbers).bit_length()


class Translation:
    def __init__(self):
        self.commands, self.names, self.of = list(PRELUDE), {}, {}
        self.uses = collections.defaultdict(list)

    def state(self, fact):
        self.commands.append(f'(assert {fact})')

    def define(self, text, least, most):
        if least == most:
            return literal(least)
        if text not in self.names:
            self.names[text] = f'n{len(self.names)}'
            self.commands.append(f'(define-fun {self.names[text]} () Int {text})')
        return Number(self.names[text], least, most)

    def bounded(self, number):
        self.state(f'(<= {literal(number.least).text} {number.text} {literal(number.most).text})')
        return number

    @memo
    def unknown(self, name, a, b, least, most):
        result = self.bounded(self.define(f'(unknown_{name} {a.text} {b.text})', least, most))
        use = a.text, b.text, result.text
        self.state(LAWS[name].of_one.format(**dict(zip('abr', use)), end=power_above(a, b)))
        for other in self.uses[name]:
            for pair in (use + other, other + use):
                self.state(LAWS[name].of_two.format(**dict(zip('abrcds', pair))))
        self.uses[name].append(use)
        return result

    # Integers

    def add(self, a, b):
        return self.define(f'(+ {a.text} {b.text})', a.least + b.least, a.most + b.most)

    def subtract(self, a, b):
        return self.define(f'(- {a.text} {b.text})', a.least - b.most, a.most - b.least)

    def multiply(self, a, b):
        corners = [x * y for x in (a.least, a.most) for y in (b.least, b.most)]
        if is_known(a) or is_known(b):
            return self.define(f'(* {a.text} {b.text})', min(corners), max(corners))
        return self.unknown('*', a, b, min(corners), max(corners))

    def floor(self, a, b):
        """@b is not negative, and if it is 0 the result is not used."""
        corners = [x // max(y, 1) for x in (a.least, a.most) for y in (b.least, b.most)]
        if not is_known(b):
            return self.unknown('div', a, b, min(corners), max(corners))
        if b.most <= 1:
            return a
        return self.define(f'(div {a.text} {b.text})', min(corners), max(corners))

    def remainder(self, a, b):
        """Likewise."""
        if is_known(b) and b.most:
            return self.define(f'(mod {a.text} {b.text})', 0, b.most - 1)
        return self.unknown('mod', a, b, 0, b.most)

    def choose(self, test, yes, no):
        return self.define(f'(ite {test} {yes.text} {no.text})', min(yes.least, no.least),
                           max(yes.most, no.most))

    def with_sign_of(self, sign, number):
        if sign.least >= 0:
            return number
        return self.choose(f'(< {sign.text} 0)', self.subtract(literal(0), number), number)

    def magnitude(self, number):
        if is_known(number):
            return literal(abs(number.least))
        return self.with_sign_of(number, number)._replace(least=max(number.least, 0))

    def wrap(self, number, least, size):
        """The one of @size numbers from @least on that differs from it by a multiple of @size."""
        first, last = (number.least - least) // size, (number.most - least) // size
        if first == last:
            return self.subtract(number, literal(first * size)) if first else number
        if last - first > 1:
            return self.wrap(self.remainder(number, literal(size)), least, size)
        turns = self.choose(f'(< {number.text} {literal(least + last * size).text})',
                            literal(first * size), literal(last * size))
        return self.define(f'(- {number.text} {turns.text})', least, least + size - 1)

    def masked(self, number, mask):
        total = literal(0)
        for run in re.finditer('1+', f'{mask:b}'[::-1]):
            unit = literal(1 << run.start())
            field = self.wrap(self.floor(number, unit), 0, 1 << len(run[0]))
            total = self.add(total, self.multiply(field, unit))
        return total

    # Terms

    def loose(self, term):
        return literal(signed(term)) if is_const(term) else self.of[term]

    def unsigned(self, term):
        return self.wrap(self.loose(term), 0, 1 << term.width)

    def signed(self, term):
        return self.wrap(self.loose(term), -1 << term.width - 1, 1 << term.width)

    def usual(self, term):
        """The widest terms hold exact results, which have signs."""
        return self.signed(term) if term.width > 64 else self.unsigned(term)

    @memo
    def low_part(self, term, width):
        """Remainders are slow, so they are taken of operands, which share them."""
        if term.op == 'ite':
            test, *sides = term.args
            return self.choose(name_of(test), *(self.low_part(side, width) for side in sides))
        if term.op in ('zero_extend', 'sign_extend') and width <= term.args[0].width:
            return self.low_part(term.args[0], width)
        if term.op in ('bvadd', 'bvsub'):
            how = self.add if term.op == 'bvadd' else self.subtract
            return self.wrap(how(*(self.low_part(arg, width) for arg in term.args)), 0, 1 << width)
        return self.wrap(self.loose(term), 0, 1 << width)

    def bitwise(self, op, a, b):
        if op == 'bvxor' and is_const(b) and signed(b) == -1:
            return self.subtract(literal(-1), self.loose(a))
        x, y = self.unsigned(a), self.unsigned(b)
        if is_const(b):
            common = self.masked(x, b.value)
        else:
            common = self.unknown('and', x, y, 0, min(x.most, y.most))
        if op == 'bvand':
            return common
        either = self.subtract(self.add(x, y), common)
        result = either if op == 'bvor' else self.subtract(either, common)
        return Number(result.text, 0, power_above(x, y) - 1)

    def shift(self, op, a, b):
        count = self.unsigned(b)
        least, most = (1 << min(bound, WIDEST) for bound in (count.least, count.most))
        factor = literal(least)
        if least != most:
            factor = self.unknown('power', literal(1), count, least, most)
        if op == 'bvshl':
            return self.multiply(self.loose(a), factor)
        return self.floor(self.signed(a) if op == 'bvashr' else self.unsigned(a), factor)

    def divide(self, op, a, b):
        """Rounds towards 0."""
        x, y = map(self.signed if op in ('bvsdiv', 'bvsrem') else self.unsigned, (a, b))
        if op in ('bvurem', 'bvsrem'):
            result = self.remainder(self.magnitude(x), self.magnitude(y))
            by_zero = self.magnitude(x)
        else:
            result = self.with_sign_of(y, self.floor(self.magnitude(x), self.magnitude(y)))
            by_zero = literal((1 << a.width) - 1 if op == 'bvudiv' else -1)
        if y.least <= 0 <= y.most:
            result = self.choose(f'(= {y.text} 0)', by_zero, result)
        return self.with_sign_of(x, result)

    def number(self, term):
        op, args = term.op, term.args
        if op in ('var', 'opaque'):
            self.commands.append(f'(declare-const {name_of(term)} Int)')
            return self.bounded(Number(name_of(term), 0, (1 << term.width) - 1))
        if op == 'ite':
            return self.choose(name_of(args[0]), *map(self.usual, args[1:]))
        if op == 'extract' and term.value:
            return self.floor(self.loose(args[0]), literal(1 << term.value))
        if op == 'extract':
            return self.low_part(args[0], term.width)
        if op == 'concat':
            return self.add(self.multiply(self.loose(args[0]), literal(1 << args[1].width)),
                            self.unsigned(args[1]))
        if op in ('zero_extend', 'sign_extend'):
            return self.unsigned(*args) if op == 'zero_extend' else self.signed(*args)
        if op in ('bvadd', 'bvsub', 'bvmul'):
            how = {'bvadd': self.add, 'bvsub': self.subtract, 'bvmul': self.multiply}[op]
            return how(*map(self.loose, args))
        if op in ('bvand', 'bvor', 'bvxor'):
            return self.bitwise(op, *args)
        return (self.shift if op in ('bvshl', 'bvlshr', 'bvashr') else self.divide)(op, *args)

    def truth(self, term):
        if term.op not in ('=', 'bvult', 'bvslt'):
            return f'({term.op} {" ".join(map(name_of, term.args))})'
        read = {'=': self.usual, 'bvult': self.unsigned, 'bvslt': self.signed}[term.op]
        a, b = map(read, term.args)
        return f'({"=" if term.op == "=" else "<"} {a.text} {b.text})'


def as_smt(formula):
    """Commands that assert @formula."""
    translation = Translation()
    for term in parts_of(formula, skipped='opaque'):
        if term.width > 1:
            translation.of[term] = translation.number(term)
        elif term.op == 'var':
            translation.commands.append(f'(declare-const {name_of(term)} Bool)')
        else:
            truth = translation.truth(term)
            translation.commands.append(f'(define-fun {name_of(term)} () Bool {truth})')
    translation.state(name_of(formula))
    return '\n'.join(translation.commands)
