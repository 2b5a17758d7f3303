"""The samples of a workload's groups as one set of figures, held against its SLOs."""

from collections.abc import Iterator, Sequence

import numpy as np

from fabricopt.replay.pools import Group
from fabricopt.replay.result import Bound, CacheHits, Latency, PoolReplay, TierHits, WorkloadReplay
from fabricopt.serving.workload import Serving
from fabricopt_models.arrays import Floats
from fabricopt_models.replay.sample import Sample

PERCENTS = (50, 90, 95, 99)
TOLERANCE = 0.005  # a design may sit exactly on a bound, and no replay is that precise
MOST_REFUSED = 0.01  # beyond that, not even a 99th percentile would be that of served requests


def judged(workload: Serving, groups: Sequence[Group], samples: Sequence[Sample]) -> WorkloadReplay:
    rates = [each.requests_per_s for each in samples]
    latencies = {
        "ttft": _latency([each.ttft_s for each in samples], rates),
        "tpot": _latency([each.tpot_s for each in samples], rates),
    }
    requests, refused = sum(x.requests for x in samples), sum(x.refused for x in samples)
    overloaded = any(each.is_overloaded for each in samples)
    bounds = [_bound(*limit, latencies, overloaded) for limit in workload.slo.limits_s.items()]
    serves_all = not overloaded and refused <= MOST_REFUSED * requests
    return WorkloadReplay(
        name=workload.name,
        requests=requests,
        requests_per_s=sum(rates),
        tokens_per_s=sum(each.tokens_per_s for each in samples),
        ttft_ms=latencies["ttft"],
        tpot_ms=latencies["tpot"],
        slo_met=serves_all and all(each.met for each in bounds),
        overloaded=overloaded,
        slo=bounds,
        refused=refused,
        cut_short=sum(each.cut_short for each in samples),
        seconds=min(each.seconds for each in samples),
        cache=_cache(samples),
        pools=[pool for pair in zip(groups, samples, strict=True) for pool in _pools(*pair)],
    )


def _latency(by_group: Sequence[Floats], rates: Sequence[float]) -> Latency:
    """Each group counts by its rate, however many of its requests were replayed."""
    times_ms = 1e3 * np.concatenate(by_group)
    counts = np.array([len(each) for each in by_group])
    weights = np.repeat(np.array(rates) / np.maximum(counts, 1), counts)
    if not weights.any():
        return Latency()
    order = np.argsort(times_ms)
    percents = 100 * (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    found = {f"p{n}": float(np.interp(n, percents, times_ms[order])) for n in PERCENTS}
    return Latency(mean=float(np.average(times_ms, weights=weights)), **found)


def _bound(key: str, limit_s: float, latencies: dict[str, Latency], overloaded: bool) -> Bound:
    name, _, figure = key.partition("_")
    value_ms, limit_ms = getattr(latencies[name], figure or "mean"), round(1e3 * limit_s, 9)
    met = value_ms is None or value_ms <= limit_ms * (1 + TOLERANCE)
    return Bound(
        key=key,
        limit_ms=limit_ms,
        value_ms=value_ms,
        met=met and not (overloaded and name == "ttft"),
    )


def _cache(samples: Sequence[Sample]) -> CacheHits:
    shares, total = dict[str, float](), sum(each.requests_per_s for each in samples) or 1
    for each in samples:
        names = "given", "gpu", *(tier.name for tier in each.replayed.tiers)
        for name, share in zip(names, each.hit_shares, strict=True):
            shares[name] = shares.get(name, 0) + share * each.requests_per_s / total
    tiers = [TierHits(name=name, hit_share=share) for name, share in shares.items() if share]
    return CacheHits(hit_rate=float(sum(shares.values())), tiers=tiers)


def _pools(group: Group, sample: Sample) -> Iterator[PoolReplay]:
    whole, part = group.deployment, sample.replayed
    roles = ("prefill", "decode") if whole.decode else ("colocated",)
    pools = (whole.front, part.front), (whole.back, part.back)
    for place, (role, (pool, replayed)) in enumerate(zip(roles, pools, strict=False)):
        yield PoolReplay(
            role=role,
            server=group.server,
            replicas=pool.replicas,
            discount=pool.discount,
            replayed=replayed.replicas,
            mean_requests=sample.held[place],
            most_requests=None if role == "prefill" else int(pool.batch * pool.ranks),
            wait_ms=1e3 * sample.wait_s[place],
            peak_memory_share=sample.peak_memory[place],
        )
