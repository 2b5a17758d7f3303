"""The margin that `size.confidence` buys, and the best design without it."""

from fabricopt.clock import Clock
from fabricopt.deadline import until
from fabricopt.fleet.jobs import jobs_of
from fabricopt.goal import Goal
from fabricopt.instance.instance import Instance
from fabricopt.plan import Plan, counted_shares, evaluate
from fabricopt.problem import Problem
from fabricopt.program.menu import Menu
from fabricopt.program.search import optimum


def at_even_chance(
    instance: Instance, problem: Problem, best: Plan, gap: float, clock: Clock
) -> Plan | None:
    """None if `best` has no margin, or once time is up."""
    if not counted_shares(problem, best):
        return None
    clock.report("Looking for what the margin costs")
    found = None
    with until(clock.stopped):
        even = problem.changed(jobs=jobs_of(instance.changed({"size.confidence": None})))
        start = evaluate(even, Goal.of(even), best.clusters, best.pools)
        found = optimum(Menu.of(even), gap, clock, start=start).best
    return None if clock.stopped() else found
