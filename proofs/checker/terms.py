"""Formulas over bit vectors, with SMT-LIB's names and meanings. A term of one bit is a Bool.

Equal terms are one object. Constants fold, also through choices among constants, so that
addresses and loop counters stay known. Nearly all other reasoning is left to the solver.
"""
import functools
import itertools
import operator

_serial = itertools.count()
memo = functools.cache


class Term:
    __slots__ = ('op', 'width', 'args', 'value', 'id', 'is_table')

    def __init__(self, op, width, args, value):
        self.op, self.width, self.args, self.value = op, width, args, value
        self.id = next(_serial)
        # A constant, or a choice among constants.
        self.is_table = op == 'const' or op == 'ite' and args[1].is_table and args[2].is_table


@memo
def _term(op, width, args, value):
    return Term(op, width, args, value)


def const(value, width):
    return _term('const', width, (), value & (1 << width) - 1)


def variable(width):
    return Term('var', width, (), None)


TRUE, FALSE = const(1, 1), const(0, 1)


def is_const(term):
    return term.op == 'const'


def signed(term):
    return term.value - (term.value >> term.width - 1 << term.width)


def negate(a):
    if is_const(a):
        return FALSE if a is TRUE else TRUE
    return a.args[0] if a.op == 'not' else _term('not', 1, (a,), None)


def both(a, b):
    if a is TRUE or b is FALSE or a is b:
        return b
    if b is TRUE or a is FALSE:
        return a
    return FALSE if a is negate(b) else _term('and', 1, (a, b), None)


def either(a, b):
    return negate(both(negate(a), negate(b)))


def all_of(terms):
    return functools.reduce(both, terms, TRUE)


def any_of(terms):
    return functools.reduce(either, terms, FALSE)


def ite(test, yes, no):
    if test is TRUE or yes is no:
        return yes
    if test is FALSE:
        return no
    if test.op == 'not':
        return ite(test.args[0], no, yes)
    if yes.width == 1 and is_const(yes):
        return either(test, no) if yes is TRUE else both(negate(test), no)
    if yes.width == 1 and is_const(no):
        return both(test, yes) if no is FALSE else either(negate(test), yes)
    return _term('ite', yes.width, (test, yes, no), None)


def _each_side(choice, function):
    test, yes, no = choice.args
    return ite(test, function(yes), function(no))


@memo
def extract(a, low, width):
    if width == a.width:
        return a
    if is_const(a):
        return const(a.value >> low, width)
    if width == 1:
        return binary('=', binary('bvand', a, const(1 << low, a.width)), const(1 << low, a.width))
    if a.is_table:
        return _each_side(a, lambda side: extract(side, low, width))
    if a.op == 'extract':
        return extract(a.args[0], a.value + low, width)
    if a.op in ('zero_extend', 'sign_extend') and low + width <= a.args[0].width:
        return extract(a.args[0], low, width)
    return _term('extract', width, (a,), low)


@memo
def extend(op, a, width):
    if width == a.width:
        return a
    if is_const(a):
        return const(signed(a) if op == 'sign_extend' else a.value, width)
    if a.width == 1:
        return ite(a, extend(op, TRUE, width), const(0, width))
    if a.is_table:
        return _each_side(a, lambda side: extend(op, side, width))
    return _term(op, width, (a,), None)


def opaque(a):
    """The same value, where how it comes about would only burden a proof in integers."""
    return a if is_const(a) else _term('opaque', a.width, (a,), None)


def concat(high, low):
    if is_const(high) and is_const(low):
        return const(high.value << low.width | low.value, high.width + low.width)
    return _term('concat', high.width + low.width, (high, low), None)


def _unsigned(function):
    return lambda a, b: function(a.value, b.value)


def _towards_zero(a, b):
    quotient = abs(a) // abs(b) if b else -1
    return -quotient if (a < 0) != (b < 0) else quotient


_FOLDS = {
    'bvadd': _unsigned(operator.add),
    'bvsub': _unsigned(operator.sub),
    'bvmul': _unsigned(operator.mul),
    'bvand': _unsigned(operator.and_),
    'bvor': _unsigned(operator.or_),
    'bvxor': _unsigned(operator.xor),
    'bvudiv': lambda a, b: a.value // b.value if b.value else -1,
    'bvurem': lambda a, b: a.value % b.value if b.value else a.value,
    'bvsdiv': lambda a, b: _towards_zero(signed(a), signed(b)),
    'bvsrem': lambda a, b: signed(a) - _towards_zero(signed(a), signed(b)) * signed(b),
    'bvshl': lambda a, b: a.value << min(b.value, a.width),
    'bvlshr': lambda a, b: a.value >> min(b.value, a.width),
    'bvashr': lambda a, b: signed(a) >> min(b.value, a.width),
    '=': operator.is_,
    'bvult': _unsigned(operator.lt),
    'bvslt': lambda a, b: signed(a) < signed(b),
}
_PREDICATES = ('=', 'bvult', 'bvslt')
_ON_BOOLS = {'bvand': both, 'bvor': either, 'bvxor': lambda a, b: ite(a, negate(b), b)}


def _with_constant(op, a, value):
    """C spells truncation and extension with masks and shifts."""
    if value == 0 and op in ('bvadd', 'bvsub', 'bvor', 'bvxor', 'bvshl', 'bvlshr', 'bvashr'):
        return a
    if value == 0 and op == 'bvand':
        return const(0, a.width)
    if op == 'bvand' and value > 1 and not value & value + 1:
        return extend('zero_extend', extract(a, 0, value.bit_length()), a.width)
    if (op, a.op) == ('bvashr', 'bvshl') and value < a.width and a.args[1] is const(value, a.width):
        return extend('sign_extend', extract(a.args[0], 0, a.width - value), a.width)
    return None


@memo
def binary(op, a, b):
    width = 1 if op in _PREDICATES else a.width
    if a.width == 1:
        return _ON_BOOLS[op](a, b)
    if is_const(a) and is_const(b):
        return const(_FOLDS[op](a, b), width)
    if a.is_table and is_const(b):
        return _each_side(a, lambda side: binary(op, side, b))
    if is_const(a) and b.is_table:
        return _each_side(b, lambda side: binary(op, a, side))
    if op in ('bvand', 'bvor', 'bvxor', 'bvadd', 'bvmul') and is_const(a):
        a, b = b, a
    if is_const(b) and (simpler := _with_constant(op, a, b.value)):
        return simpler
    if op == '=' and a is b:
        return TRUE
    return _term(op, width, (a, b), None)


def for_each_value(table, function):
    """The choice that @table makes, among what @function gives for its values."""
    @memo
    def visit(term):
        return function(term) if term.op != 'ite' else _each_side(term, visit)
    return visit(table)


def name_of(term):
    if not is_const(term):
        return f't{term.id}'
    return f'(_ bv{term.value} {term.width})' if term.width > 1 else ('false', 'true')[term.value]


def _expression(term):
    op = term.op
    if op == 'opaque':
        return name_of(term.args[0])
    if op == 'extract':
        op = f'(_ extract {term.value + term.width - 1} {term.value})'
    elif op.endswith('_extend'):
        op = f'(_ {op} {term.width - term.args[0].width})'
    return f'({op} {" ".join(map(name_of, term.args))})'


def parts_of(formula, skipped=None):
    """All but the constants, operands first."""
    seen, work = set(), [formula]
    while work:
        term = work.pop()
        if term not in seen and not is_const(term):
            seen.add(term)
            work += term.args if term.op != skipped else ()
    return sorted(seen, key=lambda term: term.id)


def as_smt(formula):
    """Commands that assert @formula."""
    declarations, bindings = [], []
    for term in parts_of(formula):
        if term.op == 'var':
            sort = f'(_ BitVec {term.width})' if term.width > 1 else 'Bool'
            declarations.append(f'(declare-const {name_of(term)} {sort})\n')
        else:
            bindings.append(f'(let (({name_of(term)} {_expression(term)}))\n')
    body = ''.join(bindings) + name_of(formula) + ')' * len(bindings)
    return ''.join(declarations) + f'(assert\n{body})\n'
