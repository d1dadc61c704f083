"""Asks solvers whether the checks of a proof can fail, and whether they are ever reached."""
import resource
import subprocess

from . import integers, terms
from .execute import CLAIM, Theory
from .terms import FALSE, any_of, both, negate

# A command, and the request that ends its input.
Z3 = ('z3 -in', '(check-sat)')
Z3_SIMPLEX = ('z3 -in smt.arith.solver=2', '(check-sat-using smt)')
CVC5 = ('cvc5 -q', '(check-sat)')
CVC5_SAT = ('cvc5 -q --force-logic=QF_BV --bitblast=eager', '(check-sat)')

TURN_SECONDS = {Theory.BITS: (8, 80), Theory.INTEGERS: (2, 8, 60)}


class Undecided(Exception):
    pass


def ask(solver, script, seconds):
    """The limit is on processor time, so that a busy machine gives the same answers."""
    command, request = solver
    with subprocess.Popen(command.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as child:
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (seconds, seconds))
        answer = child.communicate(script + request)[0].strip()
    if answer not in ('sat', 'unsat', 'unknown', ''):
        raise Undecided(f'{command} says: {answer}')
    return answer


def case_of(run):
    return f' in case {", ".join(map(str, run.choices))}' if run.choices else ''


class Solvers:
    """What takes one no time can take another for ever, so they take turns of growing length.

    The cases of a proof are alike, so whichever answered last goes first.
    """

    def __init__(self):
        self.order = {Theory.BITS: [Z3, CVC5_SAT], Theory.INTEGERS: [Z3_SIMPLEX, CVC5, Z3]}

    def is_possible(self, formula, theory):
        if formula is FALSE:
            return False
        script = (terms if theory is Theory.BITS else integers).as_smt(formula)
        order = self.order[theory]
        for seconds in TURN_SECONDS[theory]:
            for turn, solver in enumerate(order):
                answer = ask(solver, script, seconds)
                if answer in ('sat', 'unsat'):
                    order.insert(0, order.pop(turn))
                    return answer == 'sat'
        raise Undecided('no solver has finished')

    def can_fail(self, checks):
        return any(self.is_possible(any_of(both(check.reached, negate(check.holds))
                                           for check in checks if check.theory is theory), theory)
                   for theory in Theory)

    def first_failing(self, checks):
        while len(checks) > 1:
            half = len(checks) // 2
            checks = checks[:half] if self.can_fail(checks[:half]) else checks[half:]
        return checks[0]

    def find_failure(self, runs):
        for run in runs:
            if self.can_fail(run.checks):
                check = self.first_failing(run.checks)
                return f'{check.what} at {check.place} can fail{case_of(run)}'
        return None

    def find_vacuity(self, runs):
        """Each case must reach its last claim, and each claim be reached in some case."""
        places, reached = set(), set()
        for run in runs:
            claims = [check for check in run.checks if check.what == CLAIM]
            if not claims or not self.is_possible(claims[-1].reached, run.theory):
                return f'its assumptions leave nothing to prove{case_of(run)}'
            places.update(claim.place for claim in claims)
            reached.update(claim.place for claim in claims if claim.reached is claims[-1].reached)
            for place in places - reached:
                here = any_of(claim.reached for claim in claims if claim.place == place)
                if self.is_possible(here, run.theory):
                    reached.add(place)
        unreached = places - reached
        return f'the claim at {min(unreached)} is never reached' if unreached else None
