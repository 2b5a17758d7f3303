"""A serving workload, as the solver sees it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fabricopt.deadline import check_time
from fabricopt.fleet.job import Figures, Job, Supplies
from fabricopt.fleet.pools import Deployment, PoolChoice
from fabricopt.instance.instance import Instance
from fabricopt.serving import rows
from fabricopt.serving.causes import serving_cause
from fabricopt.serving.context import runs_somewhere
from fabricopt.serving.corrections import Corrections
from fabricopt.serving.demand import corrections_of, demand_of, has_queues
from fabricopt.serving.figures import ServingFigures
from fabricopt.serving.layouts import launchable_layouts
from fabricopt.serving.menu import LayoutMenu
from fabricopt.serving.offload import offload_of
from fabricopt.serving.pools import best_points, launching_engines, pool_tokens_per_s, replica_of
from fabricopt.serving.spread import throughput_spread
from fabricopt.serving.supply import PoolSupply
from fabricopt.serving.workload import Serving
from fabricopt_models.arrays import Floats
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.layout import (
    Footprint,
    Layout,
    Layouts,
    Role,
    footprint,
    slots_on_a_node,
)
from fabricopt_models.serving.offload import Offload
from fabricopt_models.serving.service import Service
from fabricopt_models.site.storage import bytes_to_restore
from fabricopt_models.tails.demand import Demand

if TYPE_CHECKING:
    from fabricopt.fleet.rows import Replicas
    from fabricopt.problem import Problem
    from fabricopt.program.model import Model

SHARED: tuple[Role, ...] = ("colocated",)
SEPARATE: tuple[Role, ...] = ("prefill", "decode")
SMALL_POOL_MARGIN = 0.4  # of its load, that a pool of one rank is spared beside a large one


@dataclass(frozen=True, eq=False, kw_only=True)
class ServingJob(Job):
    kind = "serving"
    has_replicas = True
    why_idle = "replicas come whole"

    workload: Serving
    poolings: tuple[tuple[Role, ...], ...]
    service: Service
    tpot_s: float
    ttft_s: float
    survives_a_node: bool = False
    corrections: Corrections | None = None  # where queueing formulas give its capacities
    offload: Offload | None = None

    @classmethod
    def of(cls, instance: Instance, workload: Serving, number: int) -> ServingJob:
        """The default context limit gives way where the user's keys leave it room on no server."""
        speculative, slo = workload.speculative, workload.slo
        service = Service(
            llm=workload.llm,
            constants=instance.calibration.serving,
            dtype=workload.dtype,
            trtllm=workload.searched_engines == ("trtllm",),
            kv_dtype=workload.kv_dtype,
            input_tokens=workload.input_tokens,
            output_tokens=workload.output_tokens,
            max_context=workload.max_context,
            memory_fraction=workload.memory_fraction,
            prefix_hit_rate=instance.storage.kv_cache_hit_rate,
            draft_tokens=speculative.draft_tokens if speculative else 0,
            acceptance=speculative.acceptance if speculative else 0,
            backend_is_known=True,
            precedents=instance.calibration.precedents,
        )
        poolings = {None: (SHARED, SEPARATE), False: (SHARED,), True: (SEPARATE,)}
        corrections = corrections_of(instance, workload) if has_queues(workload) else None
        stored = corrections.stored if corrections else None
        offload = offload_of(instance, workload, stored)
        job = cls(
            workload=workload,
            number=number,
            poolings=poolings[workload.disaggregated],
            has_slo=bool(slo.limits_s),
            weight_bytes=service.weight_bytes,
            calibration=instance.calibration,
            deviations=instance.deviations,
            restored_bytes_per_token=bytes_to_restore(service, offload) / service.output_tokens,
            restore_link_bytes_per_s=offload.stored.link_bytes_per_s if offload else 0,
            shares_servers=sum(isinstance(x, Serving) and bool(x.load) for x in instance.workloads)
            > 1,
            service=service,
            tpot_s=slo.tpot_s or math.inf,
            ttft_s=slo.ttft_s or math.inf,
            survives_a_node=instance.network.survive == "server",
            corrections=corrections,
            offload=offload,
        )
        has_room = workload.context_is_given or runs_somewhere(instance, job)
        return job if has_room else job.with_least_context()

    def with_least_context(self) -> ServingJob:
        """With no room kept for a request beyond the stated lengths, or the trace's longest."""
        traffic = self.workload.traffic.shortest()
        service = replace(self.service, max_context=traffic.longest_tokens)
        return replace(self, workload=replace(self.workload, traffic=traffic), service=service)

    @cached_property
    def demand(self) -> Demand | None:
        own = self.corrections
        return demand_of(self.workload, own, self.offload) if own else None

    def with_tighter_slos(self, factor: float) -> ServingJob:
        own = self.corrections
        own = own and replace(own, tightening=own.tightening * factor)
        return replace(
            self, tpot_s=self.tpot_s / factor, ttft_s=self.ttft_s / factor, corrections=own
        )

    def off_peak_replicas(self, needed: int, at_peak: int) -> int:
        """A smaller pool queues worse, so it keeps a margin that goes as the root of its size."""
        spare = math.ceil(math.sqrt(needed)) if self.demand else 0
        return max(min(needed + spare, at_peak), needed)

    def load_shares(self, groups: Sequence[Deployment]) -> list[float]:
        """For the same reason, a small group gets less than its part of the capacity."""
        if not self.demand:
            return super().load_shares(groups)
        ranks = (min(pool.replicas * pool.layout.dp for pool in each.pools) for each in groups)
        both = zip(groups, ranks, strict=True)
        weights = [each.tokens_per_s * (1 - SMALL_POOL_MARGIN / math.sqrt(n)) for each, n in both]
        return [each / sum(weights) for each in weights]

    def footprint(self, pool: PoolChoice, server: Server) -> Footprint:
        return footprint(pool.layout, self.packed_as(pool.role), server.gpus)

    def standby(self, slot: int, server: Server) -> int:
        """The replicas that a pool needs beyond those for its load: all that one node can stop."""
        return slots_on_a_node(slot, server.gpus, server.node_gpus) if self.survives_a_node else 0

    def packed_as(self, role: Role) -> Role:
        """Beside other workloads, a shared pool takes slots as one of two pools does."""
        return "decode" if self.shares_servers else role

    def counted_share(self, server: Server, pool: PoolChoice) -> float:
        return self._share_at(self.deviations, server, pool)

    def _share_at(self, deviations: float, server: Server, pool: PoolChoice) -> float:
        return math.exp(deviations and -deviations * _spread(self, server, pool.role, pool.layout))

    def counted_shares(self, server: Server, role: Role, layouts: Layouts) -> Floats:
        """As `counted_share`, for many layouts. No batch or fabric changes them."""
        if not (self.deviations and len(layouts.dp)):
            return np.ones_like(layouts.dp)
        return np.exp(-self.deviations * throughput_spread(self, server, role, layouts))

    def tokens_per_s(self, links: Links, pools: Sequence[PoolChoice], deviations: float) -> float:
        if not launching_engines(self, links.server, pools):
            return 0.0
        return min(
            pool_tokens_per_s(self, links, pool) * self._share_at(deviations, links.server, pool)
            for pool in pools
        )

    def retuned_tokens_per_s(self, links: Links, pools: Sequence[PoolChoice]) -> float:
        replicas = (replica_of(self, links, [pool.layout], pool.role) for pool in pools)
        rates = (float(best_points(self, each)[1][0]) for each in replicas)
        return min(rate * pool.replicas for rate, pool in zip(rates, pools, strict=True))

    def best_tokens_per_s_per_gpu(self, links: Links, gpus: int, most_gpus: int) -> float:
        def per_gpu(role: Role) -> float:
            check_time()
            launchable = launchable_layouts(self, role, links.server)
            layouts = [each for each in launchable if each.gpus <= (gpus or most_gpus)]
            replica = replica_of(self, links, layouts, role)
            return float((best_points(self, replica)[1] / replica.layouts.gpus).max(initial=0))

        rates = [list(map(per_gpu, pooling)) for pooling in self.poolings]
        return max((1 / sum(1 / rate for rate in each) for each in rates if all(each)), default=0.0)

    def supplies(self, links: Links, sizes: range, *, screen: bool) -> Supplies:
        menu = cache(lambda role: LayoutMenu(self, links, role, sizes[-1]))
        return lambda profile, pooling: PoolSupply(
            [menu(role).timed_on(profile, screen=screen) for role in pooling], links.server.gpus
        )

    def add_rows(self, model: Model, links: Links, layouts: Sequence[Replicas]) -> None:
        if self.demand:  # every bound is in a replica's capacity
            super().add_rows(model, links, layouts)
        rows.add_serving(model, self, links, layouts)

    def figures(self, problem: Problem, deployment: Deployment, usd_per_s: float) -> Figures:
        return ServingFigures(problem, self, deployment)

    def why_no_layout(self, problem: Problem, most_gpus: Mapping[Server, int]) -> str | None:
        return serving_cause(problem, self, most_gpus)


@lru_cache(maxsize=1024)  # a fleet has the same replicas in many periods
def _spread(job: ServingJob, server: Server, role: Role, layout: Layout) -> float:
    return float(throughput_spread(job, server, role, Layouts.of([layout], server.gpus))[0])
