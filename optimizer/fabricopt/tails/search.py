"""Searches, replays the winner, corrects the capacities and searches again, until one passes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from fabricopt.clock import Clock
from fabricopt.deadline import until
from fabricopt.goal import Goal
from fabricopt.instance.instance import Instance
from fabricopt.plan import Plan, evaluate
from fabricopt.problem import Problem
from fabricopt.program.menu import Menu
from fabricopt.program.search import FIRST_CANDIDATES, Result, optimum, search
from fabricopt.serving.corrections import Corrections
from fabricopt.serving.demand import with_pool_sizes
from fabricopt.serving.job import ServingJob
from fabricopt.tails.checks import Measurer, Passed, checked
from fabricopt.tails.running import Running, periods_of
from fabricopt.tails.storage import StorageChoice, corrected_like, stores_alike

MEASURING_SEARCHES = 3  # after those, a capacity is only ever lowered
MOST_SEARCHES = 12
ROUGH_GAP = 0.03  # for a fleet's first search, whose winner is only there to be measured


class Found(NamedTuple):
    instance: Instance  # with its corrections
    menu: Menu
    result: Result  # in the end, it has a plan only if that has passed
    passed: tuple[Passed, ...] = ()
    searches: int = 1
    gave_up: bool = False  # there were plans, but none passed

    @property
    def score(self) -> float:
        goal = Goal.of(self.menu.problem)
        return self.result.best.score(goal) if self.result.best else goal.no_score

    def with_no_proof(self) -> "Found":
        return self._replace(result=replace(self.result, bound=math.inf, finished=False))


@dataclass(frozen=True)
class Solve:
    """Without `measures`, it keeps an instance's corrections unless the winner fails. Without
    `confirms` it leaves out the long replays, so its winner is only fit for a comparison."""

    gap: float
    clock: Clock
    screening: bool = True
    instead: Callable[[Menu, Clock], Result] | None = None  # of the usual search
    measures: bool = True
    confirms: bool = True

    def passing(self, instance: Instance) -> Found:
        """Storage for a prefix cache is kept only if no design does better without it."""
        instance = with_pool_sizes(instance)
        if not instance.corrections:
            return self._search(instance, self.gap)
        self.clock.report("Sizing the replicas for their queues")
        choice = StorageChoice(instance)
        is_rough = instance.is_fleet and self.measures and self.gap < ROUGH_GAP
        best = stored = self._with_storage(choice, instance, ROUGH_GAP if is_rough else self.gap)
        options = [stored.instance, *choice.with_less(stored.instance)]
        best = replace(self, measures=False, confirms=False)._against(options, best)
        # The long replays are left until the short ones have settled the choice.
        for stage in replace(self, confirms=False), replace(self, measures=False):
            found = stage._corrected(best, is_rough=is_rough and best is stored)
            best = found if found.instance is best.instance else stage._against(options, found)
        return best

    def _against(self, options: list[Instance], best: Found) -> Found:
        """The best of this and of the other choices of storage."""
        for other in [each for each in options if not stores_alike(each, best.instance)]:
            found = self._search(corrected_like(other, best.instance), self.gap, best.score)
            if not found.result.finished:
                return best.with_no_proof()
            best = _better(best, self._corrected(found, buys_storage=False))
        return best

    def _with_storage(self, choice: StorageChoice, instance: Instance, gap: float) -> Found:
        with until(self.clock.stopped):
            instance = choice.first()
        found, resized = self._search(instance, gap), None
        if (plan := found.result.best) and found.result.finished:
            with until(self.clock.stopped):
                resized = choice.after(instance, found.menu.problem, plan)
        return _better(found, self._search(resized, gap)) if resized else found

    def _search(self, instance: Instance, gap: float, to_beat: float = -math.inf) -> Found:
        """For the capacities as they stand."""
        menu = Menu.of(Problem.of(instance), screening=self.screening)
        return Found(instance, menu, self._best_of(menu, gap, to_beat))

    def _best_of(self, menu: Menu, gap: float, to_beat: float = -math.inf) -> Result:
        self.clock.report("Screening layouts and fabrics")
        with until(self.clock.stopped):
            if len(menu.problem.shares) > 1:
                menu.problem.references  # noqa: B018 (slow, and every design's text needs them)
            if self.instead:
                return self.instead(menu, self.clock)
            if gap > self.gap:  # its ties do not matter
                return search(menu, Goal.of(menu.problem), gap, self.clock)
            return optimum(menu, gap, self.clock, candidates=FIRST_CANDIDATES, to_beat=to_beat)
        return Result(None, math.inf, finished=False)

    def _corrected(
        self, found: Found, *, is_rough: bool = False, buys_storage: bool = True
    ) -> Found:
        measurers = {name: Measurer(buys_storage) for name in found.instance.corrections}
        measuring = self.measures * (1 if found.instance.is_fleet else MEASURING_SEARCHES)
        searches = found.searches
        for number in range(1, MOST_SEARCHES + 1):
            instance, menu, result, *_ = found = found._replace(searches=searches + number - 1)
            if not (plan := result.best):
                return found._replace(gave_up=found.searches > 1 and not result.finished)
            running = _running(menu.problem, plan)
            changes = self._measured(running, measurers) if number <= measuring else {}
            if not (changes or (is_rough and number == 1)):
                passed, changes = self._confirmed(running)
                if not changes:
                    return found._replace(passed=passed)
            if changes:
                corrections = {**instance.corrections, **changes}
                found = self._search(replace(instance, corrections=corrections), self.gap)
            else:
                found = found._replace(result=self._best_of(menu, self.gap))
            if not (found.result.best or found.result.finished):  # time is up, but it may still do
                problem = found.menu.problem
                kept = evaluate(problem, Goal.of(problem), plan.clusters, plan.pools)
                bound = math.inf if changes else result.bound
                found = found._replace(result=Result(kept, bound, finished=False))
        return found._replace(result=Result(None, math.inf, finished=False), gave_up=True)

    def _measured(
        self, running: dict[str, list[Running]], measurers: dict[str, Measurer]
    ) -> dict[str, Corrections]:
        changes = {}
        with until(self.clock.stopped):
            for name, periods in running.items():
                self.clock.report(f"Looking for the highest load of {name} in a replay")
                if corrections := measurers[name].measured(periods[0]):
                    changes[name] = corrections
        return changes

    def _confirmed(
        self, running: dict[str, list[Running]]
    ) -> tuple[tuple[Passed, ...], dict[str, Corrections]]:
        passed, changes = list[Passed](), dict[str, Corrections]()
        with until(lambda: False):  # no design is given without its replay, however late it is
            for name, periods in running.items() if self.confirms else ():
                self.clock.report(f"Replaying {name}")
                if isinstance(found := checked(periods), Passed):
                    passed.append(found)
                else:
                    changes[name] = found
        return tuple(passed), changes


def _better(one: Found, other: Found) -> Found:
    return other if other.score > one.score else one


def _running(problem: Problem, plan: Plan) -> dict[str, list[Running]]:
    jobs = (job for job in problem.jobs if isinstance(job, ServingJob) and job.demand)
    return {job.workload.name: periods_of(problem, plan, job) for job in jobs}
