"""A rank that generates tokens, in a decode pool or between other requests' prefill."""

from typing import NamedTuple

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.chunks import CHUNK_TOKENS, RANK_CHUNK_TOKENS
from fabricopt_models.serving.forward import Forward
from fabricopt_models.serving.replica import Replica
from fabricopt_models.tails.demand import Bound, Demand
from fabricopt_models.tails.hits import own_share
from fabricopt_models.tails.kinds import in_flight
from fabricopt_models.tails.prefill_queue import Nic
from fabricopt_models.tails.prompts import PromptCosts
from fabricopt_models.tails.state import State
from fabricopt_models.tails.waits import Latency, Tpot, Ttft, burst_wait, queue_wait

MAX_LOAD = 0.95  # of what a rank delivers with every place in its batch taken
# A request sees a batch half a request above the mean, since batches are whole and it is in one.
_SEEN = np.append(1, 2.0 ** np.arange(11))[:, None, None]
_BATCHES = np.append(0, _SEEN[1:] - 0.5)[:, None, None]
ROUTING_VARIANCE = 0.3  # of a rank's batch around the pool's mean, under a router that evens them
# A decode pool may take this share of a bound on TTFT, from this share of those that may be late.
DECODE_TTFT_SHARE, DECODE_LATE_SHARE = 0.2, 0.25


class _Prefill(NamedTuple):
    """At each of `_BATCHES`."""

    stall_s: Floats  # of a step
    lockstep: Floats  # the passes that a rank waits through, for each that has a chunk of its own


class BatchQueue:
    """By Little's law, the mean batch is the rate times the stay that this very batch gives."""

    def __init__(
        self, replica: Replica, demand: Demand, costs: PromptCosts | None, concurrency: Floats
    ) -> None:
        service, layouts = replica.service, replica.layouts
        self._demand, self._costs, self._layouts, self._service = demand, costs, layouts, service
        self._steps = service.output_tokens / service.tokens_per_step
        held = in_flight(service, replica.links.server, demand.traffic)
        step = Forward(replica.phases[0], service.constants).time(np.maximum(_SEEN / layouts.pp, 1))
        # Attention ranks wait for the one whose contexts add up to the most.
        longest = 1 + held.spread * np.sqrt(np.log(layouts.dp) / _SEEN)
        self._step_s = step.total_s + step.attention_s * (held.attention * longest - 1)
        self._context_s = step.attention_s * held.attention * held.spread / np.sqrt(_SEEN)
        self._spread = held.spread
        # Requests of unlike sizes leave some memory unused.
        fitting = np.maximum(replica.memory.requests_per_rank / held.size - held.spread, 1)
        self._places = np.clip(np.ceil(concurrency / layouts.dp), 1, fitting)
        self.bounds = demand.bounds if costs else tuple(map(_for_decode, demand.bounds))
        if not costs:
            self._nic = Nic(replica, demand)
            return

        fit, tokens = service.constants, costs.tokens
        self._most = most = np.where(layouts.dp > 1, RANK_CHUNK_TOKENS, CHUNK_TOKENS)
        stretch = (1 + fit.prefill_straggle * (1 - 1 / (layouts.dp * layouts.pp))) / layouts.pp
        timed = np.clip(tokens, np.minimum(fit.prefill_pass_tokens, most), most)
        self._passes = np.ceil(tokens / most)
        self._stall_s, lone_s = (
            stretch * (tokens / timed * costs.pass_s(timed, alone=alone) + costs.attention_s)
            for alone in (False, True)
        )
        self._means = costs.means(
            stall=self._stall_s,
            lone=lone_s,
            attention=stretch * costs.attention_s,
            stall_squared=self._stall_s**2 * (1 + costs.spread**2),
            passes=self._passes,
            full_passes=tokens / most,
        )
        self._held_steps = (layouts.dp > 1) * service.trtllm * fit.trtllm_align_steps

    def at(self, rate: Floats) -> State:
        costs, demand, service = self._costs, self._demand, self._service
        hits = costs.hits.shares(rate) if costs else {}
        pass_s = self._step_s + np.zeros_like(rate)
        if costs:
            mean = self._means.at(warmth := costs.warmth(hits))
            prefill = self._prefill(mean)
            pass_s = pass_s + prefill.stall_s
        batch = self._batch(rate, pass_s)
        here, ranks = _Place(batch), demand.size.ranks(self._layouts, rate)
        now_s, step_s = here.of(pass_s), here.of(self._step_s)
        burstiness = demand.burstiness_over(self._steps * now_s)

        # The places in the pool's batches are the servers of a queue.
        stay_s = self._steps * _Place(self._places + 0 * rate).of(pass_s)
        load = rate * stay_s / self._places
        servers = ranks * self._places / (burstiness + self._spread**2)
        waits, is_stable = [queue_wait(load, servers, stay_s)], load <= MAX_LOAD

        # A fuller batch is slower, which fills it further.
        feedback = now_s / pass_s[0]
        swing = np.sqrt(batch * burstiness * feedback / ranks + ROUTING_VARIANCE)
        slow_s = _Place(np.minimum(batch + swing, self._places)).of(pass_s) - now_s
        variance = np.maximum(slow_s, 0) ** 2 + here.of(self._context_s) ** 2
        replies = demand.traffic.replies
        steps = np.maximum(replies.output_tokens[:, None, None] / service.tokens_per_step, 1)
        variance = variance + self._draft_variance * now_s**2 / steps
        ttft: Latency
        if costs:
            lockstep, arrivals = here.of(prefill.lockstep), batch / self._steps
            stall_variance = arrivals * lockstep * mean["stall_squared"] / steps
            chunk_s = mean["stall"] / mean["full_passes"]
            variance = variance + np.minimum(stall_variance, (chunk_s / 2) ** 2)
            # Each chunk takes a pass, which also decodes and waits for other ranks' chunks.
            others_s = (now_s - step_s) * (1 - 1 / lockstep)
            work_s = mean["stall"] + mean["full_passes"] * (step_s + others_s)
            residual_s = mean["stall_squared"] / mean["stall"] ** 2 * work_s / 2
            waits.append(queue_wait(rate * work_s, _choices(ranks, hits), residual_s))
            if demand.burstiness[-1] > 1:
                waits.append(burst_wait(rate * work_s, ranks, residual_s, demand.burstiness))
            is_stable &= arrivals * mean["full_passes"] <= MAX_LOAD
            own_s = self._passes * step_s + np.hypot(self._stall_s, self._passes * others_s)
            later_stages_s = (self._layouts.pp - 1) * self._stall_s / self._passes
            fixed_s = service.constants.admission_s + others_s + (1 + self._held_steps / 2) * step_s
            fixed_s = fixed_s + costs.hit_tokens * costs.hits.restore_s(hits, rate)
            half_width_s = np.sqrt(3) * costs.spread * own_s
            ttft = Ttft(costs.weight(warmth), own_s + later_stages_s + fixed_s, half_width_s, waits)
        else:
            none = np.zeros((1, 1, 1))
            ttft = Ttft(none + 1, none, none, [*waits, self._nic.wait(rate)])

        # More requests see the fuller batches, most of all in a small pool or in a burst.
        seen = batch + (0.5 + (burstiness - 1) * feedback) / ranks
        seen_s = _Place(np.minimum(seen, np.maximum(self._places, batch))).of(pass_s)
        per_step = service.tokens_per_step
        tpot = Tpot(replies.weight[:, None, None], seen_s / per_step, np.sqrt(variance) / per_step)
        return State(
            is_stable=is_stable,
            latencies={"ttft": ttft, "tpot": tpot},
            batch=np.minimum(batch, self._places),
            stall_s=(now_s - step_s) / per_step,
            hits=hits,
        )

    def _prefill(self, mean: dict[str, Floats]) -> _Prefill:
        """In each step, as many prompts arrive as replies end."""
        assert self._costs
        others, arrivals = self._layouts.dp - 1, _BATCHES / self._steps
        chunks = arrivals * mean["passes"] * (1 + self._held_steps)
        saturated = 1 / np.clip(arrivals * mean["full_passes"], 1e-12, 1)
        lockstep = np.minimum(1 + others / (1 + 0.6 * others * chunks), saturated)
        together = (self._layouts.dp / lockstep - 1) / np.maximum(others, 1)
        crowded_s = mean["stall"] + mean["attention"] * (self._costs.crowding - 1)
        prompt_s = (1 - together) * mean["lone"] + together * crowded_s
        return _Prefill(arrivals * lockstep * prompt_s, lockstep)

    def _batch(self, rate: Floats, pass_s: Floats) -> Floats:
        """The first at which as many requests end as arrive, or else the largest."""
        spare = _BATCHES - rate * self._steps * pass_s
        above = np.maximum((spare >= 0).argmax(axis=0), 1)[None]
        low, high = (np.take_along_axis(spare, each, axis=0)[0] for each in (above - 1, above))
        batches = _BATCHES.ravel()
        found = batches[above[0] - 1] + np.diff(batches)[above[0] - 1] * low / (low - high + 1e-300)
        return np.asarray(np.where(high >= 0, found, batches[-1]))

    @property
    def _draft_variance(self) -> float:
        """Of the tokens that a step yields, over their mean squared."""
        service = self._service
        squares = sum((2 * n + 1) * service.acceptance**n for n in range(service.draft_tokens + 1))
        return max(squares / service.tokens_per_step**2 - 1, 0)


class _Place:
    """A mean batch, between two of `_BATCHES`."""

    def __init__(self, batch: Floats) -> None:
        batches = _BATCHES.ravel()
        self._below = np.clip(np.searchsorted(batches, batch) - 1, 0, len(batches) - 2)
        self._share = (batch - batches[self._below]) / np.diff(batches)[self._below]

    def of(self, table: Floats) -> Floats:
        _, rates, layouts = table.shape
        rows, columns = np.arange(rates)[:, None], np.arange(layouts)
        low, high = table[self._below, rows, columns], table[self._below + 1, rows, columns]
        return np.asarray(low + self._share * (high - low))


def _choices(ranks: Floats, hits: dict[str, Floats]) -> Floats:
    """The ranks that a prompt in effect chooses from, since the router evens out batches too."""
    return np.asarray(1 + (1 - own_share(hits)) * np.log2(ranks))


def _for_decode(bound: Bound) -> Bound:
    if bound.latency != "ttft":
        return bound
    if bound.share is None:
        return bound._replace(limit_s=bound.limit_s * DECODE_TTFT_SHARE * DECODE_LATE_SHARE)
    share = 1 - (1 - bound.share) * DECODE_LATE_SHARE
    return Bound(bound.latency, share, bound.limit_s * DECODE_TTFT_SHARE)
