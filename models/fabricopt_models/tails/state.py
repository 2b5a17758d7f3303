"""An attention rank in its steady state, and the highest rate at which that keeps every bound."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.tails.demand import Bound
from fabricopt_models.tails.waits import Latency

# The rates that are tried, for one rank: 2 ** LEVELS of them, about 0.45% apart.
LOWEST_PER_S, HIGHEST_PER_S, LEVELS = 1e-4, 1e4, 12
POINTS_AT_ONCE = 400  # about as quick to work out as one, since NumPy has a cost per call


@dataclass(frozen=True, kw_only=True)
class State:
    is_stable: Bools
    latencies: dict[str, Latency]  # those that its pool has a part in
    batch: Floats  # the mean, of the requests that decode
    stall_s: Floats  # the part of the mean TPOT that is spent behind prefill
    hits: dict[str, Floats] = field(default_factory=dict)  # shares of the prompt tokens, by tier

    def keeps(self, bounds: tuple[Bound, ...]) -> Bools:
        keeps = self.is_stable
        for name, share, limit_s in bounds:
            if not (latency := self.latencies.get(name)):
                continue
            if share is None:
                keeps = keeps & (latency.mean_s <= limit_s)
            else:
                keeps = keeps & (latency.share_over(limit_s) <= 1 - share)
        return keeps


class Queue(Protocol):
    bounds: tuple[Bound, ...]

    def at(self, rate: Floats) -> State:
        """For requests a second to each rank, in rows with an entry for each layout."""


def highest_rate(queue: Queue, layouts: int) -> Floats:
    """For each rank of each layout, or zero. It bisects one fixed list of rates, so a layout gets
    the same result in any company, and a faster fabric never gets a lower one."""
    depth = next(each for each in (4, 3, 2, 1) if each == 1 or layouts << each <= POINTS_AT_ONCE)
    every, allowed = np.arange(layouts), np.zeros(layouts)
    for level in range(LEVELS - depth, -1, -depth):
        # All that the next few halvings could ask about.
        tried = allowed + (np.arange(1, 1 << depth) << level)[:, None]
        keeps, passed = queue.at(_rate(tried)).keeps(queue.bounds), np.zeros(layouts, int)
        for half in reversed(range(depth)):
            passed += keeps[passed + (1 << half) - 1, every].astype(int) << half
        allowed = allowed + (passed << level)
    return np.where(allowed, _rate(allowed), 0)


def _rate(number: Floats) -> Floats:
    return np.asarray(LOWEST_PER_S * (HIGHEST_PER_S / LOWEST_PER_S) ** (number / 2**LEVELS))
