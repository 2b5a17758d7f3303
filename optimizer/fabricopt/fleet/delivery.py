"""The tokens/s that some pools deliver in each period, and what those earn."""

import math
from collections.abc import Iterable, Sequence

from fabricopt.fleet.job import Job
from fabricopt.fleet.pools import PoolChoice, fits
from fabricopt.grouping import grouped
from fabricopt.network.cluster import Cluster
from fabricopt.problem import Problem
from fabricopt_models.hardware.parts import Server
from fabricopt_models.money.economics import SECONDS_PER_YEAR
from fabricopt_models.network.topology.profile import Profile

ByJob = dict[int, float]  # tokens/s


def capacities(
    problem: Problem, clusters: Sequence[Cluster], pools: Sequence[PoolChoice], deviations: float
) -> list[ByJob]:
    """For each period, if the storage kept up. A cluster gives nothing if its pools do not fit."""
    found = []
    for number, (_, loads) in enumerate(problem.periods):
        supplied = dict.fromkeys(loads, 0.0)
        for group, cluster in enumerate(clusters):
            running = (p.in_period(number) for p in pools if p.group == group and p.job in loads)
            own = [pool for pool in running if pool.replicas]
            for job, rate in supplied_by(problem, cluster, own, deviations).items():
                supplied[job] += rate
        found.append(supplied)
    return found


def rates_of(problem: Problem, supplied: Sequence[ByJob]) -> tuple[float, ...]:
    """The tokens/s of each turn, which the workload with the least to spare sets."""
    rates = [math.inf] * len(problem.shares)
    for (turn, loads), own in zip(problem.periods, supplied, strict=True):
        rates[turn] = min([rates[turn], *(own[job] / load for job, load in loads.items())])
    return tuple(rates)


def weighted(weights: Sequence[float], rates: Sequence[float]) -> float:
    return sum(w * rate for w, rate in zip(weights, rates, strict=True)) if rates else math.inf


def restorable_tokens_per_s(
    side: Problem, job: Job, server: Server, profile: Profile | None, gpus: int
) -> float:
    """In a fleet, as many as the links of these GPUs can restore the KV cache for."""
    if not (job.restored_bytes_per_token and side.side_plan):
        return math.inf
    bytes_per_s = side.site.link_bytes_per_s(server, profile) * gpus / server.gpus
    return bytes_per_s / job.restored_bytes_per_token


def sold(problem: Problem, supplied: ByJob, period: int, restore_bytes_per_s: float) -> ByJob:
    """Each load, and then as much more as can be sold. Scarce storage goes where it earns most."""
    loads = {job: problem.loads[job] for job in supplied}
    sizes = {job: problem.jobs[job].restored_bytes_per_token for job in supplied}
    found = {job: load.tokens_per_s[period] for job, load in loads.items()}
    spare_bytes_per_s = restore_bytes_per_s - sum(found[job] * sizes[job] for job in found)
    paying = (job for job, load in loads.items() if load.usd_per_million_tokens)
    for job in sorted(paying, key=lambda job: sizes[job] / loads[job].usd_per_million_tokens):
        more = min(supplied[job], found[job] * loads[job].max_multiple) - found[job]
        more = max(min(more, spare_bytes_per_s / sizes[job] if sizes[job] else math.inf), 0)
        found[job], spare_bytes_per_s = found[job] + more, spare_bytes_per_s - more * sizes[job]
    return found


def usd_per_token_per_s(problem: Problem, job: int) -> float:
    """What one token/s in one period of every day earns, over the years that are costed."""
    economics, load = problem.economics, problem.loads[job]
    seconds = economics.utilization * SECONDS_PER_YEAR * economics.discounted_years
    return load.usd_per_million_tokens / 1e6 * seconds / len(load.tokens_per_s)


def revenue_usd(problem: Problem, sales: Iterable[ByJob]) -> float:
    return sum(usd_per_token_per_s(problem, job) * x for each in sales for job, x in each.items())


def supplied_by(
    problem: Problem, cluster: Cluster, pools: list[PoolChoice], deviations: float
) -> ByJob:
    """With these pools all at once on one cluster, each so many spreads below its estimate."""
    links, server = problem.links(cluster.server, cluster.profile), cluster.server
    taken = [(problem.jobs[pool.job].footprint(pool, server), pool.placed) for pool in pools]
    if not fits(taken, cluster.servers, server.gpus):
        return {}
    found, side = {}, problem.with_side_plan(cluster.side_plan)
    for number, own in grouped(pools, lambda pool: pool.job):
        job, first = problem.jobs[number], own[0]
        # Among other replicas, only the pool that reads the prompts has links of its own.
        gpus = math.prod(job.footprint(first, server)) * first.replicas
        if not job.shares_servers:
            others = (x for x, pool in zip(taken, pools, strict=True) if pool.job != number)
            gpus = cluster.gpus - sum(math.prod(footprint) for footprint, _ in others)
        restorable = restorable_tokens_per_s(side, job, cluster.server, cluster.profile, gpus)
        found[number] = min(job.tokens_per_s(links, own, deviations), restorable)
    return found
