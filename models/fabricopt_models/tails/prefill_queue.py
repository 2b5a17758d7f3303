"""A rank of a pool that only prefills. Its ranks are the servers of one queue."""

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.chunks import prefill_pass_tokens
from fabricopt_models.serving.forward import Forward
from fabricopt_models.serving.replica import MAX_NIC_LOAD, MAX_PREFILL_LOAD, Replica
from fabricopt_models.tails.demand import Demand
from fabricopt_models.tails.hits import own_share
from fabricopt_models.tails.prompts import PromptCosts
from fabricopt_models.tails.state import State
from fabricopt_models.tails.waits import Ttft, Wait, burst_wait, queue_wait

SERVERS_FOR_A_HIT = 2  # it waits for the rank that has its prefix, unless that is far busier
# On the load, for a hit rate of 1: few misses swing more, and a queue makes later repeats miss too.
HIT_MARGIN = 0.06


class PrefillQueue:
    def __init__(
        self, replica: Replica, demand: Demand, costs: PromptCosts, concurrency: Floats
    ) -> None:
        self.bounds, self._demand, self._costs = demand.bounds, demand, costs
        self._layouts = layouts = replica.layouts
        service, (work,), tokens = replica.service, replica.phases, costs.tokens
        most = prefill_pass_tokens(service, np.ceil(concurrency / layouts.dp / layouts.pp))
        self._passes = passes = np.ceil(tokens / most)
        full_s, lone_s = costs.pass_s(most), costs.pass_s(most, alone=True)
        rest_s = costs.pass_s(tokens - (passes - 1) * most, alone=True)
        busy_s = (passes - 1) * lone_s + rest_s + costs.attention_s
        # In a pipeline, only the last chunk's way through the later stages adds to that.
        self._alone_s = busy_s * (1 + (layouts.pp - 1) / passes) / layouts.pp
        self._among_s = ((passes - 1) * full_s + rest_s + costs.attention_s) / layouts.pp
        # Under load, prompts share passes, and attention ranks wait for the longest context.
        work_s = (tokens / most * full_s + costs.attention_s * costs.crowding) / layouts.pp
        self._means = costs.means(
            work=work_s,
            lone_work=(tokens / most * lone_s + costs.attention_s) / layouts.pp,
            work_squared=work_s**2 * (1 + costs.spread**2),
            alone=busy_s / layouts.pp,
            full_passes=tokens / most,
            filled=tokens / most * np.minimum(tokens / most, 1),
        )
        fit = service.constants
        self._handover_s = fit.handover_steps * Forward(work, fit).fixed_s
        self._transfer_s = costs.length * work.transfer_s / fit.transfer_rate
        self._nic = Nic(replica, demand)

    def at(self, rate: Floats) -> State:
        costs, layouts, demand = self._costs, self._layouts, self._demand
        hits = costs.hits.shares(rate)
        mean = self._means.at(warmth := costs.warmth(hits))
        load, ranks = rate * mean["work"], demand.size.ranks(layouts, rate)
        residual_s = mean["work_squared"] / (2 * mean["work"])
        hit_rate = own_share(hits)
        servers = 1 / ((1 - hit_rate) / ranks + hit_rate / np.minimum(ranks, SERVERS_FOR_A_HIT))
        waits = [queue_wait(load, servers, residual_s), self._nic.wait(rate)]
        if demand.burstiness[-1] > 1:
            waits.append(burst_wait(load, ranks, residual_s, demand.burstiness))

        # A prompt that finds its replica at work waits for that pass, and shares its own passes.
        others = np.minimum(load, MAX_PREFILL_LOAD)
        fill = np.minimum(mean["filled"] / mean["full_passes"] / (1 - others), 1)
        work_s = (1 - others) * mean["lone_work"] + others * mean["work"]
        pass_s = fill * work_s / mean["full_passes"]
        busy = np.minimum(rate * mean["alone"], 1)
        in_company = np.where(layouts.dp > 1, 1 - (1 - busy) ** layouts.dp, busy * waits[0].chance)
        alone_s = (1 - others) * self._alone_s + others * np.maximum(self._alone_s, self._among_s)
        shared_s = np.maximum((self._passes + layouts.pp - 1) * pass_s - alone_s, 0)
        own_s = alone_s + self._transfer_s + in_company * shared_s
        half_width_s = np.sqrt(3) * costs.spread * own_s + in_company * pass_s / 2
        restore_s = costs.hit_tokens * costs.hits.restore_s(hits, rate)
        own_s = own_s + in_company * pass_s / 2 + self._handover_s + restore_s
        return State(
            is_stable=load <= MAX_PREFILL_LOAD - HIT_MARGIN * sum(hits.values()),
            latencies={"ttft": Ttft(costs.weight(warmth), own_s, half_width_s, waits)},
            batch=load,
            stall_s=np.zeros_like(load),
            hits=hits,
        )


class Nic:
    """Caches pass a rank's NICs one after another, beside the model's own traffic."""

    def __init__(self, replica: Replica, demand: Demand) -> None:
        service, prompts = replica.service, demand.traffic.prompts
        most_per_s = replica.kv_limit_tokens_per_s / service.output_tokens / replica.layouts.dp
        self._request_s = np.maximum(MAX_NIC_LOAD / most_per_s, 1e-12)
        self._squares = float(prompts.weight @ (prompts.input_tokens / service.input_tokens) ** 2)

    def wait(self, rate: Floats) -> Wait:
        return queue_wait(rate * self._request_s, 1, self._request_s * self._squares / 2)
