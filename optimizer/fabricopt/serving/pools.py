"""Exact performance of pools of replicas."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fabricopt.fleet.pools import PoolChoice
from fabricopt.serving.layouts import pinned_concurrencies
from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.deepep import needs_joined_rails
from fabricopt_models.serving.engines import broken_rules, stopping_rules
from fabricopt_models.serving.generation import Timing
from fabricopt_models.serving.layout import Layout, Layouts, Role
from fabricopt_models.serving.menu import prefill_batch_sizes
from fabricopt_models.serving.replica import Replica
from fabricopt_models.serving.rules import ALL, Engine
from fabricopt_models.serving.setting import Setting, Side
from fabricopt_models.tails.capacity import capacity

if TYPE_CHECKING:
    from fabricopt.serving.job import ServingJob

POINTS_AT_ONCE = 2000  # about as quick to time as one point, since NumPy has a cost per call
MOST_PROBES = 32


def replica_of(job: ServingJob, links: Links, layouts: Iterable[Layout], role: Role) -> Replica:
    return Replica(job.service, Layouts.of(layouts, links.server.gpus), links, role)


def keeps_limits(job: ServingJob, replica: Replica, concurrency: Floats, timing: Timing) -> Bools:
    """Memory, the rails and both mean SLOs. A prefill replica meets TTFT by taking less load."""
    keeps = (concurrency <= replica.max_concurrency) & (timing.tpot_s <= job.tpot_s)
    if replica.role == "colocated":
        keeps &= timing.ttft_s <= job.ttft_s
    return keeps & _is_joined(replica)


def _is_joined(replica: Replica) -> Bools:
    layouts, profile = replica.layouts, replica.links.profile
    if profile is None:
        return np.asarray((layouts.gpus == layouts.piece) & (replica.role == "colocated"))
    if profile.rails_joined:
        return np.full(len(layouts.dp), True)
    return ~needs_joined_rails(replica.links.server.gpu.vendor == "NVIDIA", layouts, replica.role)


def replica_tokens_per_s(job: ServingJob, replica: Replica, concurrency: Floats) -> Floats:
    """Zero where a limit is broken."""
    # A hair under the bound, so that rounding never reports a TTFT above it.
    timing = replica.timing(concurrency, job.ttft_s * (1 - 1e-12))
    rate = np.minimum(timing.tokens_per_s, replica.kv_limit_tokens_per_s)
    return np.where(keeps_limits(job, replica, concurrency, timing), rate, 0)


def best_points(job: ServingJob, replica: Replica) -> tuple[Floats, Floats]:
    """For each layout, its best concurrency within the limits, and the tokens/s to plan on."""
    concurrency, rates, ceilings = uncorrected_points(job, replica)
    factors = corrections(job, replica.links.server, replica.role, replica.layouts)
    return concurrency, np.minimum(rates * factors, ceilings)


def corrections(job: ServingJob, server: Server, role: Role, layouts: Layouts) -> Floats:
    if not job.corrections:
        return np.ones_like(layouts.dp)
    return job.corrections.factors(server.id, role, layouts)


def uncorrected_points(job: ServingJob, replica: Replica) -> Floats:
    """Rows of the concurrency, the tokens/s, and the most that a replay may raise those to."""
    if job.demand:
        points = queued_points(job, replica, pinned_concurrencies(job, replica.role))
        points[1:] *= 1 - replica.discount
        return points
    concurrency, rates = _even_points(job, replica)
    return np.array([concurrency, rates, rates])


def queued_points(job: ServingJob, replica: Replica, limits: Sequence[int] | None) -> Floats:
    """The same rows under random arrivals, with no discount. The concurrency is a limit here."""
    assert job.demand
    ceilings = queued_ceilings(job, replica)
    return np.array([*capacity(replica, job.demand, ceilings, limits), ceilings])


def queued_ceilings(job: ServingJob, replica: Replica) -> Floats:
    """Only cache hits let a replica beat what it does with even requests, as benchmarks send them.
    This is far quicker to find than its capacity."""
    if gains_from_hits(job, replica.role):
        return np.where(_is_joined(replica), replica.kv_limit_tokens_per_s, 0)
    return predicted_best(job, replica)[1]


def gains_from_hits(job: ServingJob, role: Role) -> bool:
    return role != "decode" and job.workload.traffic.prefix_reuse > 0


def _even_points(job: ServingJob, replica: Replica) -> tuple[Floats, Floats]:
    if pinned := pinned_concurrencies(job, replica.role):
        table = np.outer(pinned, np.ones_like(replica.layouts.dp))
        concurrency, rates = _best_listed(job, replica, table)
        return concurrency, np.minimum(rates, trusted_tokens_per_s(job, replica))
    concurrency, rates = predicted_best(job, replica)
    return concurrency, rates * (1 - replica.discount)


def trusted_tokens_per_s(job: ServingJob, replica: Replica) -> Floats:
    """The most that an untried layout is loaded with, at any concurrency."""
    if not replica.discount.any():
        return np.full_like(replica.discount, np.inf)
    discounted = predicted_best(job, replica)[1] * (1 - replica.discount)
    return np.where(replica.discount > 0, discounted, np.inf)


def _best_listed(job: ServingJob, replica: Replica, table: Floats) -> tuple[Floats, Floats]:
    rates = replica_tokens_per_s(job, replica, table)
    best, every = rates.argmax(axis=0), np.arange(table.shape[1])
    return table[best, every], rates[best, every]


def predicted_best(job: ServingJob, replica: Replica) -> tuple[Floats, Floats]:
    """The concurrency with the most tokens/s and that rate, with no pin and no discount."""
    layouts, every = replica.layouts, np.arange(len(replica.layouts.dp))
    if replica.role == "prefill":
        batches = np.outer(prefill_batch_sizes(job.service), layouts.pp * layouts.dp)
        return _best_listed(job, replica, np.vstack([layouts.dp, batches]))

    # Latency and throughput both rise with the batch, so close in on the largest that is allowed.
    probes = min(max(POINTS_AT_ONCE // max(len(every), 1), 1), MOST_PROBES)
    shares = np.arange(1, probes + 1)[:, None] / (probes + 1)
    allowed, rate = np.zeros_like(layouts.dp), np.zeros_like(layouts.dp)
    refused = np.maximum(replica.max_concurrency / layouts.dp, 0) + 1
    while (refused - allowed > 1).any():
        tried = np.maximum(np.floor(allowed + (refused - allowed) * shares), allowed + 1)
        rates = replica_tokens_per_s(job, replica, tried * layouts.dp)
        passed = (rates > 0).sum(axis=0)
        rate = np.vstack([rate, rates])[passed, every]
        edges = np.vstack([allowed, tried, refused])
        allowed, refused = edges[passed, every], edges[passed + 1, every]
    return allowed * layouts.dp, rate


def pool_tokens_per_s(job: ServingJob, links: Links, pool: PoolChoice) -> float:
    return _of_one_replica(job, links, pool.role, pool.layout, pool.concurrency) * pool.replicas


@lru_cache(maxsize=1024)  # a fleet has the same replicas in many periods
def _of_one_replica(job: ServingJob, links: Links, role: Role, layout: Layout, batch: int) -> float:
    replica = replica_of(job, links, [layout], role)
    if job.demand:  # its limit follows from its layout
        return float(best_points(job, replica)[1][0])
    rate = replica_tokens_per_s(job, replica, np.array([float(batch)]))
    return float(np.minimum(rate, trusted_tokens_per_s(job, replica))[0])


def launching_engines(job: ServingJob, server: Server, pools: Sequence[PoolChoice]) -> list[Engine]:
    """Two pools must run one engine, to hand the KV cache from one to the other."""
    asked, layouts = job.workload, tuple((pool.role, pool.layout) for pool in pools)
    able = _launching(asked.setting(server), layouts)
    if job.offload and job.offload.stored.hit_share:
        able = [engine for engine in able if engine != "trtllm"]  # it shares no cache in storage
    if not set(able) & set(asked.searched_engines):
        return []
    return [engine for engine in able if engine in (asked.engines or able)]


@lru_cache(maxsize=4096)
def _launching(setting: Setting, pools: tuple[tuple[Role, Layout], ...]) -> list[Engine]:
    stopped = stopping_rules(ALL, broken_rules(setting, dict(pools)))
    return [engine for engine in ALL if engine not in stopped]


def side_of(layouts: Iterable[tuple[Layout, int]]) -> Side:
    """Of layouts with the bits of their engines."""
    rows = np.array([(engines, x.tp, x.pp, x.cp) for x, engines in layouts], dtype=float)
    engines, *degrees = rows.reshape(-1, len(Side._fields)).T
    return Side(engines.astype(np.int64), *degrees)
