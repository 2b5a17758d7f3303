"""Latency and throughput of one replica in each role, at a given number of requests in flight.

The search relies on two properties, which the tests check. Where tokens are generated, latency
and throughput never fall as concurrency rises. And a faster fabric never makes anything worse.
"""

from functools import cached_property

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.cache import kv_bytes_per_request
from fabricopt_models.serving.engines import MAX_REQUESTS_PER_RANK
from fabricopt_models.serving.generation import Generation, Timing
from fabricopt_models.serving.layout import Layouts, Role
from fabricopt_models.serving.memory import Memory
from fabricopt_models.serving.precedent import discount
from fabricopt_models.serving.prefill import Prefill, PrefillPace
from fabricopt_models.serving.service import Service
from fabricopt_models.serving.work import Work

MAX_PREFILL_LOAD = 0.9  # queues grow without limit as the load nears 1
MAX_NIC_LOAD = 0.8


class Replica:
    def __init__(self, service: Service, layouts: Layouts, links: Links, role: Role) -> None:
        self.service, self.layouts, self.links, self.role = service, layouts, links, role
        self.memory = Memory(service, links.server.gpu, layouts, role)
        work = Work(service, layouts, links, prefill=role == "prefill")
        beside = Work(service, layouts, links, prefill=True) if role == "colocated" else None
        self.phases = [work, beside] if beside else [work]
        self._pace: Prefill | Generation = (
            Prefill(work, service.constants)
            if role == "prefill"
            else Generation(work, beside, service.constants)
        )

    @cached_property
    def _cache_bytes(self) -> Floats:
        service, gpu = self.service, self.links.server.gpu
        return kv_bytes_per_request(service, gpu, self.layouts, service.input_tokens)

    @cached_property
    def discount(self) -> Floats:
        return discount(self.service, self.links.server, self.role, self.layouts)

    @property
    def max_concurrency(self) -> Floats:
        return np.minimum(self.memory.requests_per_rank, MAX_REQUESTS_PER_RANK) * self.layouts.dp

    @property
    def kv_limit_tokens_per_s(self) -> Floats:
        """The rate at which KV transfer, beside the model's own traffic, fills the NICs."""
        if self.role == "colocated" or self.links.profile is None:
            return np.full_like(self.layouts.tp, np.inf)
        (work,) = self.phases
        own_s = work.traffic[-1].fabric_s_per_unit * self._tokens_through(work)
        request_s = self._cache_bytes / self.links.spine_bytes_per_s + own_s
        return MAX_NIC_LOAD * self.layouts.dp * self.service.output_tokens / request_s

    @property
    def fabric_bytes_per_token(self) -> Floats:
        """The bytes through one GPU's NIC for each output token of the replica."""
        request_bytes = self._cache_bytes * (self.role != "colocated")
        for work in self.phases:
            request_bytes += work.traffic[-1].fabric_bytes_per_unit * self._tokens_through(work)
        return request_bytes / self.layouts.dp / self.service.output_tokens

    def timing(self, concurrency: Floats, ttft_limit_s: float = np.inf) -> Timing:
        """A prefill replica takes as much load as `ttft_limit_s` allows, or none."""
        if isinstance(self._pace, Generation):
            return self._pace.timing(concurrency)
        pace = self._pace.pace(concurrency)
        load = np.minimum(pace.load_within(ttft_limit_s), MAX_PREFILL_LOAD)
        rate, none = load * pace.requests_per_s * self.service.output_tokens, np.zeros_like(load)
        return Timing(rate, none, pace.ttft_s(load), pace.step, none)

    def prefill_pace(self, concurrency: Floats) -> PrefillPace:
        assert isinstance(self._pace, Prefill)
        return self._pace.pace(concurrency)

    def prefill_ttft_s(self, concurrency: Floats, tokens_per_s: Floats) -> Floats:
        pace = self.prefill_pace(concurrency)
        return pace.ttft_s(tokens_per_s / self.service.output_tokens / pace.requests_per_s)

    def _tokens_through(self, work: Work) -> Floats:
        """The tokens that one request puts through the model, divided among the pipeline stages."""
        steps = 1 if work.prefill else self.service.output_tokens / self.service.tokens_per_step
        return steps * work.tokens_per_request / self.layouts.pp
