"""Replays one workload of a winner, and corrects its capacities by what that shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fabricopt.replay.result import WorkloadReplay
from fabricopt.replay.trials import (
    REQUESTS,
    SEARCH_REQUESTS,
    highest_met,
    load_trials,
)
from fabricopt.serving.corrections import Corrections
from fabricopt.tails.running import FAR_BELOW, Running
from fabricopt_models.serving.layout import Role

MARGIN = 0.02  # below the highest load of one seed, for the sake of all others
PRECISION, ROUGH_PRECISION = 0.03, 0.06  # of that load: in short replays, and in long ones
CLOSE = 0.85, 1.12  # a highest load between these multiples of a capacity bears it out
# A fleet's search takes far longer, so it is spared a second one by a wider margin and band.
FLEET_MARGIN, CLOSE_IN_FLEET = 0.04, (1.03, 1.2)
BURSTY = 20  # times the variance of Poisson arrivals, over a minute: then seeds differ widely
SEEDS, BURSTY_SEEDS = (1,), tuple(range(1, 11))
LEAST_TIGHTENING = 1.02
SMALL_SHARE = 0.25  # of a workload's requests
MORE_STORAGE = 1.15  # than a replay read, since full storage has turned some restores away
RESIZED = 1.5  # a pool that differs by this factor from the one that was measured is a new one
LIKELY_FACTORS = 0.3, 1.5  # beyond these, a correction says little about other layouts


class Trial(NamedTuple):
    running: Running
    requests_per_s: float
    requests: int
    seed: int


class Passed(NamedTuple):
    running: Running  # in its busiest period
    replay: WorkloadReplay  # at the rate that it promises


@dataclass
class Measurer:
    """Of one workload, through all the searches of a solve."""

    buys_storage: bool  # where a replay runs short of it
    _measured: dict[object, int] = field(default_factory=dict)  # replicas, by their layouts

    def measured(self, peak: Running) -> Corrections | None:
        """Up or down, to the highest load of these pools. None if they carry about what they
        should, or others like them were measured."""
        layouts = tuple((x.server, x.pool.role, x.pool.layout) for x in peak.pools)
        sizes = peak.pools[-1].pool.replicas, self._measured.get(layouts, 0)
        if max(sizes) < RESIZED * min(sizes):
            return None
        peak = peak.unhindered()
        close = CLOSE_IN_FLEET if peak.problem.is_fleet else CLOSE
        low, high = (share * peak.full_per_s for share in close)
        known = [peak.replay(max(low, peak.promised_per_s), SEARCH_REQUESTS, SEEDS[0])]
        if self.buys_storage and (more := _with_more_storage(peak, known[0])):
            return more
        self._measured[layouts] = sizes[0]
        if known[0].slo_met:
            if high > peak.ceiling_per_s:
                return None
            known.append(peak.replay(high, SEARCH_REQUESTS, SEEDS[0]))
            if not known[-1].slo_met:
                return None
        workload, rate = peak.job.workload, known[-1].requests_per_s
        trials = load_trials(
            workload, peak.groups, rate, seed=SEEDS[0], known=known, precision=PRECISION
        )
        return _corrected(peak, trials, only_down=False)


def _with_more_storage(running: Running, replay: WorkloadReplay) -> Corrections | None:
    """Where a miss read more from storage than that was built for. GPUs would cost far more."""
    before = running.job.corrections
    read = sum(each.hit_share for each in replay.cache.tiers if each.name == "storage")
    if replay.slo_met or not (before and before.stored):
        return None
    if read <= before.stored.hit_share * MORE_STORAGE:
        return None
    share = min(read * MORE_STORAGE, running.job.workload.traffic.prefix_reuse)
    return replace(before, stored=before.stored._replace(hit_share=share))


def checked(periods: Sequence[Running]) -> Passed | Corrections:
    """The replay that misses by the most sets the correction."""
    replays = [(each, each.running.replay(*each[1:])) for each in _required(periods)]
    shown = replays[0][1]  # so it gets no tolerance
    missed = [x for x in replays if not x[1].slo_met or (x[1] is shown and _worst_share(shown) > 1)]
    if not missed:
        return Passed(periods[0], shown)
    (running, rate, count, seed), found = max(missed, key=lambda each: _worst_share(each[1]))
    trials = load_trials(
        running.job.workload,
        running.groups,
        rate,
        count=count,
        seed=seed,
        known=[replace(found, slo_met=False)],
        precision=ROUGH_PRECISION,
    )
    return _corrected(running, trials, only_down=True)


def is_bursty(running: Running) -> bool:
    assert running.job.demand
    return bool(running.job.demand.burstiness_over(60.0) > BURSTY)


def _required(periods: Sequence[Running]) -> Iterator[Trial]:
    peak, *others = periods
    simulated, bursty = peak.load_per_s or peak.promised_per_s, is_bursty(peak)
    is_near = simulated > FAR_BELOW * peak.promised_per_s
    count = REQUESTS if is_near and not bursty else SEARCH_REQUESTS
    for seed in BURSTY_SEEDS if bursty else SEEDS:
        yield Trial(peak, peak.promised_per_s, count, seed)
    if is_near or bursty:  # the very replay of `simulate`
        yield Trial(peak, simulated, REQUESTS, 0)
    seen = {(_pools_of(peak), peak.counted_per_s)}
    for each in others:
        key = _pools_of(each), each.counted_per_s
        if key not in seen and not _follows(each, peak):
            seen.add(key)
            yield Trial(each, each.counted_per_s, SEARCH_REQUESTS, SEEDS[0])


def _follows(period: Running, peak: Running) -> bool:
    """Whether a period passes if the peak does. A small group of its own is quick to replay."""
    return all(
        group.is_no_harder_than(peak)
        or (share < SMALL_SHARE and _alone(group, share, period.counted_per_s).slo_met)
        for group, share in period.each_group()
    )


def _corrected(running: Running, trials: list[WorkloadReplay], *, only_down: bool) -> Corrections:
    """The pool that gave way is set to what it carried. The other has carried at least that."""
    before = running.job.corrections
    assert before
    highest = highest_met(trials)
    first_miss = min(trials, key=lambda each: (each.slo_met, each.requests_per_s))
    by_role, by_layout = dict(before.by_role), dict(before.by_layout)
    margin, main = FLEET_MARGIN if running.problem.is_fleet else MARGIN, running.pools[-1].server
    failed = _failed_server(running, first_miss)
    blamed = _blamed(first_miss, failed)
    for server, pool, by_formula, corrected, _ in running.pools:
        factor = (1 - margin) * highest / by_formula
        if server != failed:
            continue
        if pool.role not in ("colocated", blamed):
            if only_down or factor * by_formula <= corrected:
                continue
        elif only_down:
            factor = min(factor, corrected / by_formula)
        by_layout[server, pool.role, pool.layout] = factor
        if highest and server == main:  # a small group says little about other layouts
            likely = sorted([factor, *LIKELY_FACTORS])[1]
            by_role[pool.role] = min(likely, by_role.get(pool.role, 1)) if only_down else likely
    tightening = 1 if highest else max(_worst_share(first_miss), LEAST_TIGHTENING)
    tightening *= before.tightening
    return replace(before, tightening=tightening, by_role=by_role, by_layout=by_layout)


def _failed_server(running: Running, missed: WorkloadReplay) -> str:
    """Of the group that does worst on its own."""
    if len(running.groups) == 1:
        return running.pools[0].server

    def badness(pair: tuple[Running, float]) -> tuple[bool, float]:
        replay = _alone(*pair, missed.requests_per_s)
        return replay.overloaded, _worst_share(replay)

    return max(running.each_group(), key=badness)[0].pools[0].server


def _alone(group: Running, share: float, requests_per_s: float) -> WorkloadReplay:
    return group.replay(requests_per_s * share, math.ceil(SEARCH_REQUESTS * share), SEEDS[0])


def _blamed(missed: WorkloadReplay, server: str) -> Role:
    """Of two pools."""
    pools = [each for each in missed.pools if each.server == server] or missed.pools
    if any((x.value_ms or 0) > x.limit_ms and x.key.startswith("tpot") for x in missed.slo):
        return "decode"
    prefill_ms, decode_ms = (
        sum(each.wait_ms for each in pools if each.role == role) for role in ("prefill", "decode")
    )
    is_full = any(
        each.role == "decode"
        and (each.peak_memory_share > 0.95 or each.mean_requests > 0.8 * (each.most_requests or 0))
        for each in pools
    )
    return "decode" if is_full and decode_ms > prefill_ms else "prefill"


def _worst_share(replay: WorkloadReplay) -> float:
    return max(((each.value_ms or 0) / each.limit_ms for each in replay.slo), default=0)


def _pools_of(running: Running) -> object:
    return tuple(
        (each.cluster.server.id, each.cluster.profile, each.pools) for each in running.deployments
    )
