"""Tests the folding of terms, and their translation to integers, against the solver's own bits."""
import itertools
import random

from .execute import ARITHMETIC, Theory
from .solver import Solvers
from .terms import all_of, binary, const, extend, extract, negate, variable

PAIRS = 12


def operands(width, rng):
    top = 1 << width - 1
    edges = [0, 1, 2, 7, width - 1, top - 1, top, -2, -1, rng.getrandbits(width)]
    return [(const(a, width), const(b, width))
            for a, b in rng.sample(list(itertools.product(edges, edges)), PAIRS)]


def reshaped(term):
    """So that a wrong wrap or bound shows in what is made of it."""
    if term.width == 1:
        return extend('zero_extend', term, 8)
    return binary('bvadd', extend('sign_extend', term, 128),
                  extend('zero_extend', extract(term, 0, term.width // 2), 128))


def find_disagreement():
    rng, is_possible = random.Random(1), Solvers().is_possible
    for op, width in itertools.product([*ARITHMETIC.values(), 'bvult', 'bvslt'], (8, 64)):
        given, results = [], []
        for a, b in operands(width, rng):
            x, y = variable(width), variable(width)
            given += binary('=', x, a), binary('=', y, b)
            results += (binary('=', reshaped(binary(op, x, other)), reshaped(binary(op, a, b)))
                        for other in (y, b))
        if is_possible(all_of([*given, negate(all_of(results))]), Theory.BITS):
            return f'{op} at {width} bits is folded wrongly'
        if not is_possible(all_of(given + results), Theory.INTEGERS):
            return f'{op} at {width} bits cannot give its result in integers'
    return None
