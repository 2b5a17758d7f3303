"""The stretch of a long trace that a design must carry."""

import numpy as np

from fabricopt_models.arrays import Floats, ceil_div
from fabricopt_models.traffic.prefixes import picked
from fabricopt_models.traffic.requests import Requests

HOUR_S = 3600
FEWEST_REQUESTS = 3_000  # for a p99 to rest on 30 of them
MOST_REQUESTS = 20_000  # which take about 150 kB in a saved design


def most_within(arrival_s: Floats, window_s: float) -> int:
    """The most requests in any window of this length."""
    return int((np.searchsorted(arrival_s, arrival_s + window_s) - np.arange(len(arrival_s))).max())


def busiest_stretch(trace: Requests) -> Requests:
    """As many requests in a row as the busiest hour has, within bounds, where work comes fastest.
    Prompts and replies each count for half of the work."""
    times_s = trace.arrival_s
    in_hour = most_within(times_s, HOUR_S) if times_s[-1] > 1.05 * HOUR_S else len(trace)
    count = min(max(in_hour, FEWEST_REQUESTS), MOST_REQUESTS)
    if count >= len(trace):
        return trace
    shares = (each / each.sum() for each in (trace.input_tokens, trace.output_tokens))
    work = np.append(0, np.cumsum(sum(shares)))
    seconds = times_s[count - 1 :] - times_s[: 1 - count]
    rates = (work[count:] - work[:-count]) / np.where(seconds > 0, seconds, np.inf)
    rows = rates.argmax() + np.arange(count)
    return picked(trace, rows, 0 * rows, times_s[rows] - times_s[rows[0]])


def sustained_requests_per_s(trace: Requests, stretch: Requests) -> float:
    """That of the stretch, or of the busiest hour if the stretch is longer and has quiet ones."""
    seconds = float(stretch.arrival_s[-1])
    in_hour = most_within(trace.arrival_s, HOUR_S) if seconds > HOUR_S else 0
    return max(len(stretch) / seconds, in_hour / HOUR_S)


def with_random_times(trace: Requests) -> Requests:
    """Poisson arrivals, about one a second. A short trace is repeated, with new prefixes."""
    count = ceil_div(FEWEST_REQUESTS, len(trace)) * len(trace)
    copy, rows = np.divmod(np.arange(count), len(trace))
    times_s = np.cumsum(np.random.default_rng(0).exponential(size=count))
    return picked(trace, rows, copy, times_s - times_s[0])
