"""What each of several workloads gives up, against a cluster built for it alone."""

from collections.abc import Iterator
from dataclasses import replace

from fabricopt.clock import Clock
from fabricopt.goal import Goal
from fabricopt.instance.instance import Instance
from fabricopt.plan import Alone, Plan
from fabricopt.problem import Problem
from fabricopt.tails.search import Solve


def each_alone(
    instance: Instance, problem: Problem, shared: Plan, gap: float, clock: Clock
) -> Iterator[Alone | None]:
    """Under the same objective and limits. Nothing for one workload, and None once time is up."""
    for job in problem.jobs if len(problem.shares) > 1 else ():
        clock.report(f"Looking for the best cluster for {job.workload.name} alone")
        rate = shared.rates[job.number]
        # With a share, it takes no load from a trace.
        keys = {"workloads": None, "workload": instance.given(job.workload.key) | {"share": 1}}
        if problem.demand_tokens_per_s:  # its part of the demand, at the pace that it has here
            keys["size.demand"] = rate * problem.demand_tokens_per_s / shared.tokens_per_s
        unstored = {name: replace(x, stored=None) for name, x in instance.corrections.items()}
        own = replace(instance.changed(keys), corrections=unstored)
        found = Solve(gap, clock, measures=False, confirms=False).passing(own)
        best, goal = found.result.best, Goal.of(found.menu.problem)
        here = float(goal.score(rate, shared.bill.outlay.cost_usd))
        yield (
            Alone(best, max(1 - here / best.score(goal), 0))
            if best and not clock.stopped()
            else None
        )
