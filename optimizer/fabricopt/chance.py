"""The model's error: a real throughput is its estimate times exp(spread x a standard normal)."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

EVEN = 0.5  # the chance that a real throughput reaches its estimate
# Designs share much of their error. Where two GPUs measure this far apart, the order is predicted.
CLEAR_LEAD = 0.2


def deviations_for(confidence: float) -> float:
    """How many spreads below its estimate lies the throughput that is reached with this chance."""
    return NormalDist().inv_cdf(confidence)


RANGE_DEVIATIONS = deviations_for(0.9)  # on each side, so that a range holds 8 times in 10


def range_of(tokens_per_s: Callable[[float], float]) -> list[float]:
    """From the throughput at any number of deviations below the estimate."""
    return [tokens_per_s(RANGE_DEVIATIONS), tokens_per_s(-RANGE_DEVIATIONS)]


def mean_error(tokens_per_s_range: Sequence[float]) -> float:
    """The share by which a throughput with this range is off, on average."""
    low, high = tokens_per_s_range
    return math.log(high / low) / (2 * RANGE_DEVIATIONS) * math.sqrt(2 / math.pi)
