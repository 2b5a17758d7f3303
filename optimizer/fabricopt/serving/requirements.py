"""The keys of a serving workload that can make an instance infeasible."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from fabricopt.diagnose.closer import closer_count, closer_degree
from fabricopt.diagnose.requirement import (
    DEGREES,
    DEMAND,
    TIME,
    TOKEN_RATE,
    Requirement,
    Scale,
    chosen_value,
    whole,
)
from fabricopt.instance import quantities as q
from fabricopt.plan import Plan, deployments
from fabricopt.problem import Problem
from fabricopt.serving.job import ServingJob
from fabricopt.serving.pools import launching_engines


def serving_requirements(number: int) -> Iterator[Requirement]:
    def engine(problem: Problem, plan: Plan) -> object:
        job = problem.jobs[number]
        assert isinstance(job, ServingJob)
        running = deployments(problem, plan, job)[0][0]
        return launching_engines(job, running.cluster.server, running.pools)[0]

    def disaggregated(problem: Problem, plan: Plan) -> object:
        return any(pool.role == "prefill" for pool in plan.pools_of(problem.jobs[number]))

    yield Requirement("slo.ttft", "TTFT", TIME)
    yield Requirement("slo.tpot", "TPOT", TIME)
    for latency, percent in product(("ttft", "tpot"), (50, 90, 95, 99)):
        yield Requirement(f"slo.{latency}_p{percent}", f"p{percent} {latency.upper()}", TIME)
    yield Requirement("engine", "The engine", value_in=engine)
    yield Requirement("overlap", "overlap", value_in=chosen_value(number, "overlap"))
    for pool, place in ("", -1), ("prefill.", 0), ("decode.", -1):
        for name in "concurrency", "cp", "es", "ep", "dp", "pp", "tp":
            key = f"layout.{pool}{name}"
            closer = closer_degree if name in DEGREES else closer_count
            yield Requirement(key, key, value_in=chosen_value(number, name, place), closer=closer)
    yield Requirement("disaggregated", "disaggregated", value_in=disaggregated)
    share = Scale(q.SHARE.read, lambda x: f"{x * 100:.6g}%", 1)
    yield Requirement("memory_fraction", "A memory fraction of", share, lifted="100%")
    yield Requirement("max_context", "A context of", Scale(q.SEQUENCE.read, whole, 1, True))
    yield DEMAND
    rate = replace(TOKEN_RATE, read=q.REQUEST_RATE.read)
    yield replace(DEMAND, key="requests_per_s", label="A load of", scale=rate, unit=" requests/s")
