"""What a pool is asked to carry, and within which bounds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.layout import Layouts
from fabricopt_models.serving.offload import Offload
from fabricopt_models.traffic.traffic import Traffic

WINDOWS_S = np.geomspace(0.1, 1000, 9)
HIGH_REQUESTS_PER_S = 1000.0  # where no rate is known. Bursts and pauses barely change beyond it


class Bound(NamedTuple):
    latency: str  # ttft or tpot
    share: float | None  # of the requests that must keep it. None bounds the mean
    limit_s: float


class PoolSize(NamedTuple):
    """Queues are shorter in a larger pool. Its load tells its size, or else its GPUs do."""

    requests_per_s: float = 0.0
    gpus: float = 0.0

    def ranks(self, layouts: Layouts, rate: Floats) -> Floats:
        """The attention ranks of a pool in which each takes `rate` requests a second."""
        wanted = self.requests_per_s / rate + self.gpus * layouts.dp / layouts.gpus
        return np.maximum(wanted, layouts.dp)


@dataclass(frozen=True)
class Demand:
    traffic: Traffic
    size: PoolSize
    bounds: tuple[Bound, ...]
    offload: Offload | None = None

    @property
    def requests_per_s(self) -> float:
        return self.size.requests_per_s or HIGH_REQUESTS_PER_S

    @cached_property
    def burstiness(self) -> Floats:
        """For each of `WINDOWS_S`, the variance of its work over that under Poisson arrivals."""
        prompts, rate = self.traffic.prompts, self.requests_per_s
        squares = prompts.weight @ (prompts.input_tokens**2 * (1 + prompts.input_spread**2))
        ratios = self.traffic.prompt_variance(WINDOWS_S, rate) / (rate * WINDOWS_S * squares)
        return np.maximum.accumulate(np.maximum(ratios.round(6), 1))

    def burstiness_over(self, window_s: Floats | float) -> Floats:
        return np.asarray(np.interp(np.log(window_s), np.log(WINDOWS_S), self.burstiness))

    def tightened(self, factor: float) -> "Demand":
        bounds = tuple(each._replace(limit_s=each.limit_s / factor) for each in self.bounds)
        return replace(self, bounds=bounds)
