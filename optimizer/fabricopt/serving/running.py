"""How each pool runs at its workload's throughput, which the slower of two pools sets."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fabricopt.fleet.pools import PoolChoice
from fabricopt.serving.layouts import pinned_concurrencies
from fabricopt.serving.pools import corrections, pool_tokens_per_s, replica_of, replica_tokens_per_s
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.cache import kv_bytes_per_request
from fabricopt_models.serving.generation import Timing
from fabricopt_models.serving.memory import Memory
from fabricopt_models.serving.replica import MAX_NIC_LOAD, Replica
from fabricopt_models.tails.capacity import state_of
from fabricopt_models.tails.state import State

if TYPE_CHECKING:
    from fabricopt.serving.job import ServingJob


@dataclass(frozen=True)
class RunningPool:
    choice: PoolChoice
    replica: Replica
    concurrency: int
    tokens_per_s: float  # of one replica
    discount: float  # of its predicted throughput, if its layout is untried
    headroom: int = 0  # the requests that it could take beyond those that this needs
    state: State | None = None  # under random arrivals. Its concurrency is then only a limit

    @property
    def mean_concurrency(self) -> float | None:
        """Where that differs from its limit. A discounted replica holds so much less than one
        that is as fast as predicted, at the same latency."""
        if not self.state or self.choice.role == "prefill":
            return None
        return float(self.state.batch.item() * self.choice.layout.dp) * (1 - self.discount)

    @property
    def timed_batch(self) -> float:
        mean = self.mean_concurrency
        return max(mean / (1 - self.discount) if mean else self.concurrency, 1)

    @property
    def hit_shares(self) -> dict[str, float]:
        """Of the prompt tokens, by tier."""
        return {name: x.item() for name, x in self.state.hits.items()} if self.state else {}

    def timing(self, more_requests: int = 0) -> Timing:
        batch = self.timed_batch
        timing = self.replica.timing(np.array([float(batch + more_requests)]))
        if not (self.state and self.mean_concurrency):
            return timing
        tpot_s, stall_s = self.state.latencies["tpot"].mean_s[0], self.state.stall_s[0]
        return replace(timing, tokens_per_s=batch / tpot_s, tpot_s=tpot_s, stall_s=stall_s)

    @property
    def ttft_s(self) -> float:
        if self.state:
            return float(self.state.latencies["ttft"].mean_s.item())
        if self.choice.role != "prefill":
            return float(self.timing().ttft_s[0])
        batch, rate = np.array([float(self.concurrency)]), np.array([self.tokens_per_s])
        return float(self.replica.prefill_ttft_s(batch, rate)[0])

    @property
    def undiscounted_ttft_s(self) -> float:
        """A discount leaves a prefill replica with less load than its limit would allow."""
        return replace(self, tokens_per_s=self.tokens_per_s / (1 - self.discount)).ttft_s

    @property
    def transfer_s(self) -> float:
        """What the KV cache's way to the decode pool adds to a prefill replica's TTFT."""
        return float(self.replica.prefill_pace(np.array([float(self.concurrency)])).transfer_s[0])

    @property
    def kv_bytes_per_s(self) -> float:
        """That one GPU sends to the other pool, or receives from it."""
        if self.choice.role == "colocated":
            return 0.0
        service = self.replica.service
        size_bytes = kv_bytes_per_request(
            service, self.replica.links.server.gpu, self.replica.layouts, service.input_tokens
        )
        requests_per_s = self.tokens_per_s / service.output_tokens / self.choice.layout.dp
        return float(size_bytes[0] * requests_per_s)

    def memory_by_use(self, more_requests: int = 0) -> dict[str, float]:
        per_rank = np.ceil((self.concurrency + more_requests) / self.replica.layouts.dp)
        uses = self.replica.memory.bytes_by_use(per_rank)
        return {use: float(size[0]) for use, size in uses.items() if size[0]}

    def memory_bytes(self, more_requests: int = 0) -> float:
        return sum(self.memory_by_use(more_requests).values())

    def longest_request(self, most_tokens: int) -> int:
        """That fits in the pool's cache, up to this many tokens."""
        replica, gpu = self.replica, self.replica.links.server.gpu

        def overflows(tokens: int) -> bool:
            service = replace(replica.service, max_context=tokens)
            memory = Memory(service, gpu, replica.layouts, replica.role)
            return bool(memory.requests_per_rank * replica.layouts.dp < self.concurrency)

        return bisect_left(range(most_tokens + 1), True, key=overflows) - 1

    @property
    def nic_load(self) -> float:
        """Share of the time that KV transfer and the model's traffic keep a NIC busy."""
        return MAX_NIC_LOAD * self.tokens_per_s / float(self.replica.kv_limit_tokens_per_s[0])


def running_pool(
    job: ServingJob, links: Links, pool: PoolChoice, tokens_per_s: float
) -> RunningPool:
    replica = replica_of(job, links, [pool.layout], pool.role)
    rate, discount = tokens_per_s / pool.replicas, 0.0
    if job.demand:
        discount = float(replica.discount[0])
        # The formulas are asked at the same share of their own capacity.
        factor = corrections(job, links.server, pool.role, replica.layouts)[0] * (1 - discount)
        state = state_of(replica, job.demand, pool.concurrency, rate / float(factor or 1))
        return RunningPool(pool, replica, pool.concurrency, rate, discount, state=state)
    if replica.discount[0]:  # a pinned batch may be so small that it needs none
        predicted = replica_tokens_per_s(job, replica, np.array([float(pool.concurrency)]))[0]
        discount = round(
            1 - pool_tokens_per_s(job, links, pool) / pool.replicas / float(predicted), 12
        )
    # A discounted shared pool keeps a margin to its SLOs. Its memory needs none.
    keeps_margin = discount > 0 and pool.concurrency + pool.layout.dp <= replica.max_concurrency[0]
    adapts = pool.role == "decode" or (pool.role == "colocated" and keeps_margin)
    if not adapts or pinned_concurrencies(job, pool.role):
        return RunningPool(pool, replica, pool.concurrency, rate, discount)
    # It holds only as many requests as reach it.
    batches = [*range(pool.layout.dp, pool.concurrency, pool.layout.dp), pool.concurrency]
    rates = replica.timing(np.array(batches[:-1], dtype=float)).tokens_per_s.tolist()
    held, undiscounted = (
        batches[bisect_left(rates, each * (1 - 1e-12))] for each in (rate, rate / (1 - discount))
    )
    return RunningPool(pool, replica, held, rate, discount, headroom=undiscounted - held)
