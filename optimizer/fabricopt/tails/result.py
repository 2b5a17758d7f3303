"""What the replays of a solve showed."""

from dataclasses import dataclass

from fabricopt.design.proof import EvenChance
from fabricopt.replay.result import Bound


@dataclass(frozen=True, kw_only=True)
class Replayed:
    """One workload in its busiest period."""

    name: str
    requests_per_s: float  # that the design promises, and at which it passed
    slo: list[Bound]
    correction: float  # its capacity over that of the queueing formulas


@dataclass(frozen=True, kw_only=True)
class Tails:
    workloads: list[Replayed]
    searches: int  # one more after each correction
    for_the_mean: EvenChance | None = None  # the best design if each percentile were a mean
