"""Searches, replays the winner, corrects the capacities and searches again, until one passes."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fabricopt.clock import Clock
from fabricopt.deadline import until
from fabricopt.goal import Goal
from fabricopt.instance.instance import Instance
from fabricopt.plan import Plan, evaluate
from fabricopt.problem import Problem
from fabricopt.program.menu import Menu
from fabricopt.program.search import FIRST_CANDIDATES, Result, optimum
from fabricopt.serving.corrections import Corrections
from fabricopt.serving.demand import with_pool_sizes
from fabricopt.serving.job import ServingJob
from fabricopt.tails.checks import Measurer, Passed, checked
from fabricopt.tails.running import Running, periods_of

MEASURING_SEARCHES = 3  # after those, a capacity is only ever lowered
MOST_SEARCHES = 12

Search = Callable[[Instance, float], tuple[Menu, Result]]  # within a gap


class Found(NamedTuple):
    instance: Instance  # with its corrections
    menu: Menu
    result: Result  # it has a plan only if that has passed
    passed: tuple[Passed, ...] = ()
    searches: int = 1
    gave_up: bool = False  # there were plans, but none passed


def plain_search(
    clock: Clock,
    instance: Instance,
    gap: float,
    *,
    screening: bool = True,
    instead: Callable[[Menu, Clock], Result] | None = None,
) -> tuple[Menu, Result]:
    """For the capacities as they stand."""
    problem = Problem.of(instance)
    menu = Menu.of(problem, screening=screening)
    clock.report("Screening layouts and fabrics")
    with until(clock.stopped):
        if len(problem.shares) > 1:
            problem.references  # noqa: B018 (slow, and no design can be described without them)
        if instead:
            return menu, instead(menu, clock)
        return menu, optimum(menu, gap, clock, candidates=FIRST_CANDIDATES)
    return menu, Result(None, math.inf, finished=False)


def passing(
    instance: Instance,
    search: Search,
    gap: float,
    clock: Clock,
    *,
    measures: bool = True,
    confirms: bool = True,
) -> Found:
    """Without `measures`, it keeps the instance's corrections unless the winner fails. Without
    `confirms` it leaves out the long replays, so its winner is only fit for a comparison."""
    instance = with_pool_sizes(instance)
    measurers = {name: Measurer() for name in instance.corrections}
    measuring = (1 if instance.is_fleet else MEASURING_SEARCHES) if measures and measurers else 0
    earlier = None
    for number in range(MOST_SEARCHES):
        menu, result = search(instance, gap)
        if earlier and not (result.best or result.finished):  # time is up, but it may still do
            problem = menu.problem
            kept = evaluate(problem, Goal.of(problem), earlier.clusters, earlier.pools)
            result = Result(kept, math.inf, finished=False)
        if not (result.best and measurers):
            gave_up = bool(earlier and not result.finished)
            return Found(instance, menu, result, (), number + 1, gave_up)
        running, earlier = _running(menu.problem, result.best), result.best
        changes, passed = dict[str, Corrections](), list[Passed]()
        with until(clock.stopped):
            for name, periods in running.items() if number < measuring else ():
                clock.report(f"Looking for the highest load of {name} in a replay")
                if corrections := measurers[name].measured(periods[0]):
                    changes[name] = corrections
        with until(lambda: False):  # no design is given without its replay, however late it is
            for name, periods in running.items() if confirms and not changes else ():
                clock.report(f"Replaying {name}")
                if isinstance(found := checked(periods), Passed):
                    passed.append(found)
                else:
                    changes[name] = found
        if not changes:
            return Found(instance, menu, result, tuple(passed), number + 1)
        instance = replace(instance, corrections={**instance.corrections, **changes})
    return Found(instance, menu, Result(None, math.inf, finished=False), (), MOST_SEARCHES, True)


def _running(problem: Problem, plan: Plan) -> dict[str, list[Running]]:
    jobs = (job for job in problem.jobs if isinstance(job, ServingJob) and job.demand)
    return {job.workload.name: periods_of(problem, plan, job) for job in jobs}
