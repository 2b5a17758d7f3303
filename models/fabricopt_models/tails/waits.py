"""Waits in queues, and the latencies that they add up to.

An array's last two axes are the rates that are tried and the layouts. Kinds of request come before.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.tails.demand import WINDOWS_S

FULLEST = 0.999  # keeps the formulas finite at loads that are refused anyway
# A burst's backlog is skewed, so its p99 lies this many deviations up. That share of requests wait.
BURST_DEVIATIONS, BURST_CHANCE = 3.0, 0.3
NORMAL_AS_LOGISTIC = 1.7  # the logistic curve has the heavier tail, as latencies do


class Wait(NamedTuple):
    """A request waits with this chance, for an exponential time with this mean."""

    chance: Floats | float
    mean_s: Floats


def queue_wait(load: Floats, servers: Floats | float, residual_s: Floats) -> Wait:
    """In an M/G/c queue, by Sakasegawa's approximation. `residual_s` is E[S^2] / 2 E[S], for a
    service time S. With one server, the mean is that of Pollaczek and Khinchine."""
    load = np.minimum(load, FULLEST)
    return Wait(load ** (np.sqrt(2 * (servers + 1)) - 1), residual_s / (servers * (1 - load)))


def burst_wait(load: Floats, servers: Floats, residual_s: Floats, burstiness: Floats) -> Wait:
    """For the backlog that bursts add: the most by which any window's work outruns the pool."""
    windows_s, excess = WINDOWS_S[:, None, None], burstiness[:, None, None] - 1
    deviation_s = np.sqrt(excess * windows_s * (2 * load * residual_s / servers))
    p99_s = (BURST_DEVIATIONS * deviation_s - (1 - load) * windows_s).max(axis=0)
    return Wait(BURST_CHANCE, np.maximum(p99_s, 1e-12) / np.log(BURST_CHANCE / 0.01))


class Latency(Protocol):
    @property
    def mean_s(self) -> Floats: ...

    def share_over(self, limit_s: float) -> Floats:
        """Of the requests."""


@dataclass(frozen=True)
class Ttft:
    """Each kind takes a time of its own, spread evenly around `own_s`, and all wait alike."""

    weight: Floats
    own_s: Floats
    half_width_s: Floats
    waits: list[Wait]

    @property
    def mean_s(self) -> Floats:
        waits_s = sum(each.chance * each.mean_s for each in self.waits)
        return np.asarray((self.weight * self.own_s).sum(axis=0) + waits_s)

    def share_over(self, limit_s: float) -> Floats:
        width_s = 2 * self.half_width_s + 1e-12
        room_s = np.maximum(limit_s - self.own_s + self.half_width_s, 0)
        within = np.minimum(room_s / width_s, 1)
        spare_s = room_s - within * self.half_width_s
        late = sum(x.chance * np.exp(np.maximum(spare_s / -x.mean_s, -50)) for x in self.waits)
        return np.asarray((self.weight * (1 - within + within * np.minimum(late, 1))).sum(axis=0))


@dataclass(frozen=True)
class Tpot:
    """A reply's own mean lies around the pool's, and further the shorter the reply is."""

    weight: Floats
    mean_s: Floats
    deviation_s: Floats

    def share_over(self, limit_s: float) -> Floats:
        scores = NORMAL_AS_LOGISTIC * (limit_s - self.mean_s) / (self.deviation_s + 1e-12)
        return np.asarray((self.weight / (1 + np.exp(np.clip(scores, -50, 50)))).sum(axis=0))
