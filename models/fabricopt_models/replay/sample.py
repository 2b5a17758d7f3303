"""The requests of a replay that count, and what they show."""

from dataclasses import dataclass

import numpy as np

from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.replay.outcome import Outcome
from fabricopt_models.replay.pools import Deployment

PARTS_OF_RUN, LOOKS_PER_PART = 4, 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """Rates are those of the whole deployment, also where only a part of it was replayed."""

    replayed: Deployment
    requests: int  # that were sent, with those of the warm-up and those that were refused
    refused: int
    cut_short: int
    seconds: float  # over which the rest was measured
    requests_per_s: float  # that arrive
    tokens_per_s: float  # that are delivered
    ttft_s: Floats
    tpot_s: Floats
    is_overloaded: bool  # then its TTFT grows for as long as the run lasts
    hit_shares: list[float]  # of the prompt tokens: as given, in GPU memory, and in each tier
    held: list[float]  # for each pool, the mean requests that a replica is working on
    wait_s: list[float]  # the mean until its first chunk, or from its last until it decodes
    peak_memory: list[float]


def sample_of(
    replayed: Deployment,
    outcome: Outcome,
    window_s: tuple[float, float],
    *,
    counted: Bools | None = None,
    scale: float = 1.0,
) -> Sample:
    """TTFT is that of the requests that arrive within the window, and TPOT that of those that end
    within it. So neither has requests that saw an empty cluster, and long replies count in full."""
    start_s, end_s = window_s
    seconds = end_s - start_s or 1.0
    counts = np.full(len(outcome.number), True) if counted is None else counted[outcome.number]
    came = counts & (start_s <= outcome.arrival_s) & (outcome.arrival_s <= end_s)
    joined_s, left_s = outcome.first_token_s - outcome.delay_s, outcome.finished_s - outcome.delay_s
    ended = counts & (start_s <= left_s) & (left_s <= end_s)
    tpot_s = outcome.tpot_s[ended]

    def mean(values: Floats) -> float:
        return float(values[came].sum() / max(came.sum(), 1))

    def held(from_s: Floats, to_s: Floats, replicas: int) -> float:
        spans_s = np.clip(to_s, start_s, end_s) - np.clip(from_s, start_s, end_s)
        return float(np.nansum(spans_s) / seconds / replicas)

    front_s = np.fmin(outcome.started_s, joined_s), left_s
    if replayed.decode:
        front_s = outcome.started_s, outcome.prefilled_s
    in_pools = [held(*front_s, replayed.front.replicas)]
    in_pools += [held(joined_s, left_s, replayed.decode.replicas)] if replayed.decode else []
    waits_s = outcome.started_s - outcome.arrival_s, joined_s - outcome.prefilled_s
    hit_tokens = outcome.hit_tokens[came].sum(axis=0)
    return Sample(
        replayed=replayed,
        requests=int((outcome.arrival_s >= 0).sum()) + outcome.refused,
        refused=outcome.refused,
        cut_short=outcome.cut_short,
        seconds=seconds,
        requests_per_s=scale * float(came.sum()) / seconds,
        tokens_per_s=scale * float(outcome.output_tokens[ended].sum()) / seconds,
        ttft_s=outcome.ttft_s[came],
        tpot_s=tpot_s[~np.isnan(tpot_s)],
        is_overloaded=_is_overloaded(outcome.arrival_s, joined_s, start_s),
        hit_shares=(hit_tokens / max(outcome.input_tokens[came].sum(), 1)).tolist(),
        held=in_pools,
        wait_s=[mean(each) for each in waits_s[: len(in_pools)]],
        peak_memory=outcome.peak_memory,
    )


def _is_overloaded(arrival_s: Floats, joined_s: Floats, start_s: float) -> bool:
    """Whether the queue's lowest point rises through the run, and by more than chance would move
    it. A queue that a burst has built falls back in between."""
    was_sent = ~np.isnan(arrival_s)
    arrival_s, joined_s = np.sort(arrival_s[was_sent]), np.sort(joined_s[was_sent])
    if len(arrival_s) < LOOKS_PER_PART:
        return False
    times_s = np.linspace(start_s, arrival_s[-1], PARTS_OF_RUN * LOOKS_PER_PART)
    queue = np.searchsorted(arrival_s, times_s) - np.searchsorted(joined_s, times_s)
    lowest = queue.reshape(PARTS_OF_RUN, -1).min(axis=1)
    return bool((np.diff(lowest) > 0).all() and lowest[-1] - lowest[0] > np.sqrt(len(arrival_s)))
