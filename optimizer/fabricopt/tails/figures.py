"""Puts what a winner's replays showed into its design."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from fabricopt.design import Design
from fabricopt.design.proof import Constraint, EvenChance
from fabricopt.fleet.figures import worst_of
from fabricopt.fleet.result import Cache, Performance, Pool
from fabricopt.tails.checks import BURSTY_SEEDS, Passed, is_bursty
from fabricopt.tails.result import Replayed, Tails
from fabricopt.tails.search import Found

BINDING_SHARE = 0.9  # of a bound. A tail rises too steeply with the load to be met exactly


def with_replays(design: Design, found: Found, for_the_mean: EvenChance | None) -> Design:
    """The latencies, batches and cache hits of a replayed workload are the replay's."""
    if not (passed := {each.replay.name: each for each in found.passed}):
        return design
    assert design.performance
    workloads = [
        replace(x, performance=_measured(x.performance, passed[x.name])) if x.name in passed else x
        for x in design.workloads
    ]
    if is_one_of_several := len(workloads) > 1:
        performance = replace(design.performance, **worst_of([x.performance for x in workloads]))
    else:
        performance = _measured(design.performance, found.passed[0])
    rows = {x.name: x for own in found.passed for x in _constraints(own, is_one_of_several)}
    others = [rows.pop(each.name, each) for each in design.constraints]
    replayed = list(map(_replayed, found.passed))
    return replace(
        design,
        performance=performance,
        workloads=workloads,
        pools=[
            _with_batch(x, passed[x.workload]) if x.workload in passed else x for x in design.pools
        ],
        constraints=[*rows.values(), *others],
        warnings=[*design.warnings, *(_of_bursts(x) for x in found.passed if is_bursty(x.running))],
        tails=Tails(workloads=replayed, searches=found.searches, for_the_mean=for_the_mean),
    )


def _with_batch(pool: Pool, passed: Passed) -> Pool:
    """Where the busiest period has this pool."""
    chosen = (each for group in passed.running.deployments for each in group.pools)
    for choice, own in zip(chosen, passed.replay.pools, strict=True):
        is_same = (own.server, own.role, choice.layout) == (pool.server, pool.role, pool.layout)
        if is_same and pool.mean_concurrency:
            return replace(pool, mean_concurrency=own.mean_requests * (1 - own.discount))
    return pool


def _of_bursts(passed: Passed) -> str:
    return (
        f"The trace of {passed.replay.name} is so bursty that its tails depend on which bursts "
        f"coincide. The design passed {len(BURSTY_SEEDS)} replays with different seeds, but "
        "another may miss. For a margin, state a higher load."
    )


def _measured(performance: Performance, passed: Passed) -> Performance:
    ttft, tpot = passed.replay.ttft_ms, passed.replay.tpot_ms
    percentiles = {
        f"{name}_{figure}": ms
        for name, latency in (("ttft", ttft), ("tpot", tpot))
        for figure, ms in asdict(latency).items()
        if figure != "mean" and ms is not None
    }
    return replace(
        performance,
        ttft_ms=ttft.mean,
        tpot_ms=tpot.mean or performance.tpot_ms,
        ttft_p99_ms=ttft.p99,
        tpot_p99_ms=tpot.p99,
        percentiles_ms=percentiles,
        cache=performance.cache and _hits(performance.cache, passed),
    )


def _hits(cache: Cache, passed: Passed) -> Cache:
    """Luck can give one replay more hits than the traffic has."""
    job, found = passed.running.job, {x.name: x.hit_share for x in passed.replay.cache.tiers}
    shares, given = [found.get(each.name, 0.0) for each in cache.tiers], job.service.prefix_hit_rate
    scale = min(job.workload.traffic.prefix_reuse * (1 - given) / (sum(shares) or 1), 1 - 1e-12)
    tiers = [replace(x, hit_share=n * scale) for x, n in zip(cache.tiers, shares, strict=True)]
    return Cache(hit_rate=given + sum(each.hit_share for each in tiers), tiers=tiers)


def _constraints(passed: Passed, is_one_of_several: bool) -> Iterator[Constraint]:
    for each in passed.replay.slo:
        name, value = f"{passed.replay.name}." * is_one_of_several + each.key, each.value_ms or 0
        binding = value > BINDING_SHARE * each.limit_ms
        yield Constraint(name=name, value=value, limit=each.limit_ms, binding=binding, unit="ms")


def _replayed(passed: Passed) -> Replayed:
    tightest = min(passed.running.pools, key=lambda each: each.corrected)
    return Replayed(
        name=passed.replay.name,
        requests_per_s=passed.replay.requests_per_s,
        slo=passed.replay.slo,
        correction=tightest.corrected / tightest.by_formula,
    )
