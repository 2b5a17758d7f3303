"""The figures of a whole trace."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from fabricopt.traffic.reading import TraceFile
from fabricopt_models.arrays import Ints
from fabricopt_models.traffic.busiest import most_within

MINUTE_S = 60


@dataclass(frozen=True)
class LengthFigures:
    mean: float
    p50: int
    p99: int

    @classmethod
    def of(cls, tokens: Ints) -> Self:
        p50, p99 = np.percentile(tokens, [50, 99], method="inverted_cdf").tolist()
        return cls(float(tokens.mean()), int(p50), int(p99))


@dataclass(frozen=True, kw_only=True)
class TraceSummary:
    requests: int
    seconds: float  # from the first arrival to the last
    requests_per_s: float | None = None  # None if all arrive at once
    peak_requests_per_s: float | None = None  # in the busiest minute
    input_tokens: LengthFigures
    output_tokens: LengthFigures
    prefix_reuse: float | None = None  # None if the trace records no prefixes

    @classmethod
    def of(cls, file: TraceFile) -> Self:
        requests = file.requests
        seconds = float(requests.arrival_s[-1])
        rate = len(requests) / seconds if seconds else None
        reuse = float(requests.shared_tokens.sum() / requests.input_tokens.sum())
        peak = most_within(requests.arrival_s, MINUTE_S) / MINUTE_S
        return cls(
            requests=len(requests),
            seconds=seconds,
            requests_per_s=rate,
            peak_requests_per_s=rate and max(rate, peak),
            input_tokens=LengthFigures.of(requests.input_tokens),
            output_tokens=LengthFigures.of(requests.output_tokens),
            prefix_reuse=reuse if file.has_prefixes else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
