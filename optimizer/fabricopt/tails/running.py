"""A workload of a plan in one period, ready to be replayed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from fabricopt.fleet.pools import Deployment, PoolChoice
from fabricopt.plan import Plan, deployments
from fabricopt.problem import Problem
from fabricopt.replay.pools import Group, group_of
from fabricopt.replay.result import WorkloadReplay
from fabricopt.replay.trials import replay_load
from fabricopt.serving.figures import ServingFigures
from fabricopt.serving.job import ServingJob
from fabricopt.serving.pools import corrections, replica_of, uncorrected_points

FAR_BELOW = 0.75  # of a capacity: a load under that is left to shorter replays, or to none


class RatedPool(NamedTuple):
    """Its capacities are in requests/s of the whole workload."""

    server: str
    pool: PoolChoice
    by_formula: float
    corrected: float
    ceiling: float  # that no correction exceeds


@dataclass(frozen=True)
class Running:
    problem: Problem
    job: ServingJob
    deployments: tuple[Deployment, ...]  # one for each group of servers
    load_per_s: float  # as it is stated, or zero
    counted_per_s: float  # as the objective counts it, with the room to grow that is reported
    _replays: dict[object, WorkloadReplay] = field(default_factory=dict)

    @property
    def promised_per_s(self) -> float:
        return self._tokens_per_s / self.job.service.output_tokens

    @property
    def full_per_s(self) -> float:
        return min(each.corrected for each in self.pools)

    def unhindered(self) -> "Running":
        """With storage for all that its GPUs can carry. A cluster buys it only for its load."""

        def at_capacity(each: Deployment) -> Deployment:
            links = self.problem.links(each.cluster.server, each.cluster.profile)
            return each._replace(tokens_per_s=self.job.tokens_per_s(links, each.pools, 0.0))

        if not (self.job.offload and self.job.offload.storage_share):
            return self
        return replace(self, deployments=tuple(map(at_capacity, self.deployments)), _replays={})

    def each_group(self) -> Iterator[tuple["Running", float]]:
        """On its own, with its share of the requests."""
        shares = self.job.load_shares(self.deployments)
        for each, share in zip(self.deployments, shares, strict=True):
            rates = self.load_per_s * share, self.counted_per_s * share
            yield Running(self.problem, self.job, (each,), *rates), share

    def is_no_harder_than(self, other: "Running") -> bool:
        """Whether all its pools are among the other's, and no busier than they are when that runs
        at its promise. A pool that is much smaller would queue worse."""
        others = {(x.server, x.pool.role, x.pool.layout): x for x in other.pools}
        return all(
            (theirs := others.get((own.server, own.pool.role, own.pool.layout)))
            and self.counted_per_s / own.corrected
            <= other.promised_per_s
            / theirs.corrected
            * (1 if own.pool.replicas >= theirs.pool.replicas / 3 else FAR_BELOW)
            for own in self.pools
        )

    @property
    def ceiling_per_s(self) -> float:
        """The most that a correction could make of the pool that sets that."""
        return min(self.pools, key=lambda each: each.corrected).ceiling

    def replay(self, requests_per_s: float, count: int, seed: int) -> WorkloadReplay:
        if (key := (requests_per_s, count, seed)) not in self._replays:
            workload = self.job.workload
            found = replay_load(workload, self.groups, requests_per_s, count=count, seed=seed)
            self._replays[key] = found
        return self._replays[key]

    @cached_property
    def groups(self) -> list[Group]:
        """Exactly as `simulate` will read them from the saved design."""
        found, job = [], self.job
        for each, share in zip(self.deployments, job.load_shares(self.deployments), strict=True):
            figures = ServingFigures(self.problem, job, each)
            launched = replace(job, service=replace(job.service, max_context=figures.max_context))
            links = self.problem.links(each.cluster.server, each.cluster.profile)
            group = group_of(
                launched,
                links,
                each.pools,
                share=share,
                discounts=[pool.discount for pool in figures.running],
                offload=figures.kv_offload,
            )
            found.append(group)
        return found

    @cached_property
    def pools(self) -> list[RatedPool]:
        """Those of the group that takes the most requests come last."""
        in_order = sorted(self.deployments, key=lambda each: each.tokens_per_s)
        return [pool for each in in_order for pool in self._rated(each)]

    @property
    def _tokens_per_s(self) -> float:
        return sum(each.tokens_per_s for each in self.deployments)

    def _rated(self, deployment: Deployment) -> Iterator[RatedPool]:
        cluster, job = deployment.cluster, self.job
        links = self.problem.links(cluster.server, cluster.profile)
        for pool in deployment.pools:
            replica = replica_of(job, links, [pool.layout], pool.role)
            _, by_formula, ceiling = uncorrected_points(job, replica)[:, 0]
            factor = corrections(job, cluster.server, pool.role, replica.layouts)[0]
            rates = by_formula, min(factor * by_formula, ceiling), ceiling
            scale = pool.replicas * self.promised_per_s / deployment.tokens_per_s
            yield RatedPool(cluster.server.id, pool, *(float(each * scale) for each in rates))


def periods_of(problem: Problem, plan: Plan, job: ServingJob) -> list[Running]:
    """Its busiest comes first. A single cluster has only that one."""
    load, demand = job.workload.load, problem.size.demand_tokens_per_s or 0
    by_period = deployments(problem, plan, job)
    if load and problem.is_fleet:
        loads = [each for each in load.tokens_per_s if each]
        counted = [each * plan.tokens_per_s / problem.peaks_tokens_per_s for each in loads]
        counted = [each[job.number] for each in plan.sales if job.number in each] or counted
    else:  # workloads that take turns share one demand, at the pace that each has
        pace = plan.rates[job.number] / plan.tokens_per_s
        loads, counted = [load.peak_tokens_per_s if load else demand * pace], [0.0]
    tokens = job.service.output_tokens
    found = (
        Running(problem, job, tuple(own), stated / tokens, most / tokens)
        for own, stated, most in zip(by_period, loads, counted, strict=True)
    )
    return sorted(found, key=lambda each: -each.load_per_s)
