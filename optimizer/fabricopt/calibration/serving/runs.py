"""A measured serving run: one replica, or a whole deployment."""

from dataclasses import dataclass
from typing import NamedTuple

from fabricopt.calibration.kind import Measurement
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.layout import Layout, Role
from fabricopt_models.serving.service import Service

RATE = "tokens_per_s_per_gpu"


class MeasuredPool(NamedTuple):
    role: Role
    layouts: tuple[Layout, ...]  # several where the row leaves a choice, of which the best counts
    replicas: int
    room: float  # the requests whose caches fit in all its replicas

    @property
    def gpus(self) -> int:
        return self.layouts[0].gpus * self.replicas


@dataclass(frozen=True, kw_only=True)
class ServingMeasurement(Measurement):
    service: Service  # an acceptance of NaN stands for the usual one
    links: Links
    pools: tuple[MeasuredPool, ...]  # one, or a prefill pool and then its decode pool
    concurrency: float  # over all replicas

    @property
    def gpus(self) -> int:
        return sum(pool.gpus for pool in self.pools)
