"""Replays of one workload on its pools. These need no Design, so a solve can run them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fabricopt.deadline import check_time
from fabricopt.replay.judging import judged
from fabricopt.replay.pools import Group
from fabricopt.replay.result import LoadCurve, LoadPoint, WorkloadReplay
from fabricopt.serving.workload import Serving
from fabricopt_models.replay.runs import replay_recorded, replay_steady
from fabricopt_models.traffic.prefixes import sessions
from fabricopt_models.traffic.requests import Requests

REQUESTS = 50_000
SEARCH_REQUESTS = 12_000  # for each load that is tried
PRECISION = 0.02  # of the highest load
FIRST_STEP, LONGEST_STEP = 1.06, 4.0  # factors on the load, until it is known to lie between two
LOWEST_SHARE = 0.02  # of the guess. Below that, a request has its replica to itself anyway
MOST_TRIALS = 20
CURVE_SHARES = (0.1, 0.3, 0.5, 0.7, 0.85)  # of the highest load


def replay_requests(
    workload: Serving, groups: Sequence[Group], requests: Requests, *, seed: int = 0
) -> WorkloadReplay:
    """These very requests, from an idle cluster. A conversation stays with one group."""
    places = np.zeros(len(requests), int)
    if len(groups) > 1:
        edges = np.cumsum([each.share for each in groups])
        draws = np.random.default_rng(seed).uniform(0, edges[-1], len(requests))
        places = np.searchsorted(edges, draws[sessions(requests)])
    samples = [
        replay_recorded(each.deployment, requests, seed, places == place)
        for place, each in enumerate(groups)
    ]
    return judged(workload, groups, samples)


def replay_load(
    workload: Serving,
    groups: Sequence[Group],
    requests_per_s: float,
    *,
    count: int = REQUESTS,
    seed: int = 0,
) -> WorkloadReplay:
    """The workload's traffic at this rate, in its steady state."""
    samples = [
        replay_steady(
            each.deployment,
            workload.traffic,
            requests_per_s * each.share,
            math.ceil(count * each.share),
            seed,
        )
        for each in groups
    ]
    return replace(judged(workload, groups, samples), requests_per_s=requests_per_s)


def highest_load(
    workload: Serving,
    groups: Sequence[Group],
    guess_per_s: float,
    *,
    count: int = SEARCH_REQUESTS,
    seed: int = 0,
    known: Sequence[WorkloadReplay] = (),
) -> LoadCurve:
    """The most requests/s at which the SLOs hold, with every load that was tried on the way."""
    tried = load_trials(workload, groups, guess_per_s, count=count, seed=seed, known=known)
    return curve_of(highest_met(tried), tried)


def load_trials(
    workload: Serving,
    groups: Sequence[Group],
    guess_per_s: float,
    *,
    count: int = SEARCH_REQUESTS,
    seed: int = 0,
    known: Sequence[WorkloadReplay] = (),
    precision: float = PRECISION,
) -> list[WorkloadReplay]:
    """Closes in on the highest load. All have one seed, so that chance moves them alike. `known`
    replays are not run again."""
    tried, step = list(known), FIRST_STEP
    while True:
        high = min((x.requests_per_s for x in tried if not x.slo_met), default=math.inf)
        low = highest_met(tried)
        is_hopeless = not low and high < LOWEST_SHARE * guess_per_s
        if high <= low * (1 + precision + 1e-9) or is_hopeless or len(tried) >= MOST_TRIALS:
            return tried
        if low and high < math.inf:
            rate = math.sqrt(low * high)
        else:
            rate = max(low * step, guess_per_s) if low else min(high / step, guess_per_s)
            step = min(step**2, LONGEST_STEP) if tried else step
        check_time()
        tried.append(replay_load(workload, groups, rate, count=count, seed=seed))


def highest_met(tried: Sequence[WorkloadReplay]) -> float:
    """The highest rate below all that missed, or zero."""
    high = min((x.requests_per_s for x in tried if not x.slo_met), default=math.inf)
    return max((x.requests_per_s for x in tried if x.requests_per_s < high), default=0.0)


def curve_of(highest_per_s: float, replays: Sequence[WorkloadReplay]) -> LoadCurve:
    return _curve(highest_per_s, list(map(_point, replays)))


def with_lighter_loads(
    workload: Serving,
    groups: Sequence[Group],
    curve: LoadCurve,
    *,
    count: int = SEARCH_REQUESTS,
    seed: int = 0,
) -> LoadCurve:
    """Adds the points that a chart needs below the highest load."""
    rates = [share * curve.highest_requests_per_s for share in CURVE_SHARES]
    more = (replay_load(workload, groups, x, count=count, seed=seed) for x in rates if x)
    return _curve(curve.highest_requests_per_s, [*curve.points, *map(_point, more)])


def _curve(highest_per_s: float, points: Sequence[LoadPoint]) -> LoadCurve:
    in_order = sorted(points, key=lambda each: each.requests_per_s)
    return LoadCurve(highest_requests_per_s=highest_per_s, points=in_order)


def _point(replay: WorkloadReplay) -> LoadPoint:
    return LoadPoint(
        requests_per_s=replay.requests_per_s,
        ttft_ms=replay.ttft_ms,
        tpot_ms=replay.tpot_ms,
        slo_met=replay.slo_met,
        overloaded=replay.overloaded,
    )
