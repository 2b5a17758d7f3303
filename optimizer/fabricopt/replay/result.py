"""What a replay shows."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Latency:
    """Over requests. None where there is none to measure, as for replies of one token."""

    mean: float | None = None
    p50: float | None = None
    p90: float | None = None
    p95: float | None = None
    p99: float | None = None


@dataclass(frozen=True, kw_only=True)
class Bound:
    key: str  # under `slo`
    limit_ms: float
    value_ms: float | None
    met: bool


@dataclass(frozen=True, kw_only=True)
class PoolReplay:
    role: str
    server: str
    replicas: int
    discount: float  # the share of them that the design does not count on
    replayed: int  # with their share of the load, in place of those that it counts on
    mean_requests: float  # that one replica works on
    most_requests: int | None  # its limit. A prefill pool has one on tokens instead
    wait_ms: float  # the mean, for a first chunk, or for the cache's transfer and a place to decode
    peak_memory_share: float  # of the room for the KV cache, on the fullest GPU


@dataclass(frozen=True, kw_only=True)
class TierHits:
    name: str
    hit_share: float  # of the prompt tokens


@dataclass(frozen=True, kw_only=True)
class CacheHits:
    hit_rate: float
    tiers: list[TierHits]


@dataclass(frozen=True, kw_only=True)
class LoadPoint:
    requests_per_s: float
    ttft_ms: Latency
    tpot_ms: Latency
    slo_met: bool
    overloaded: bool


@dataclass(frozen=True, kw_only=True)
class LoadCurve:
    highest_requests_per_s: float  # at which the SLOs held. Zero if they never did
    points: list[LoadPoint]  # by rising load


@dataclass(frozen=True, kw_only=True)
class WorkloadReplay:
    name: str
    requests: int  # that were sent
    requests_per_s: float
    tokens_per_s: float
    ttft_ms: Latency
    tpot_ms: Latency
    slo_met: bool
    overloaded: bool  # its queue grew all the time, so a longer run would show a longer TTFT
    slo: list[Bound]
    refused: int  # prompts that leave no room for a reply
    cut_short: int  # replies that reached the context limit
    seconds: float  # that were measured
    cache: CacheHits
    pools: list[PoolReplay]
    traffic: str = ""  # in words
    by_load: LoadCurve | None = None


@dataclass(frozen=True, kw_only=True)
class Replay:
    name: str
    load: float
    seed: int
    workloads: list[WorkloadReplay]
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `simulate --json` prints."""
        return asdict(self)
