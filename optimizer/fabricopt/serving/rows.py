"""The program's rows for a serving workload. Each is one replica's rule, times the replicas."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from fabricopt.serving.layouts import launchable_layouts, pinned_concurrencies
from fabricopt.serving.pools import replica_of, side_of
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.engines import MAX_REQUESTS_PER_RANK, pair_bits
from fabricopt_models.serving.layout import Role
from fabricopt_models.serving.replica import Replica

if TYPE_CHECKING:
    from fabricopt.fleet.rows import Replicas
    from fabricopt.program.model import Model
    from fabricopt.serving.job import ServingJob

LOOSEST_KV_LIMIT = 1e4  # times a replica's throughput. A looser limit would put a row out of scale


def add_serving(model: Model, job: ServingJob, links: Links, layouts: Sequence[Replicas]) -> None:
    by_role: dict[Role, list[Replicas]] = defaultdict(list)
    for each in layouts:
        by_role[each.point.pool.role].append(each)
    for role, counted in () if job.demand else by_role.items():
        replica = replica_of(job, links, [each.point.pool.layout for each in counted], role)
        shares = job.counted_shares(links.server, role, replica.layouts).tolist()
        own = list(map(_by_estimate, counted, shares))
        (_add_prefill if role == "prefill" else _add_generation)(model, job, replica, own)
        for each, limit in zip(own, replica.kv_limit_tokens_per_s.tolist(), strict=True):
            if limit < LOOSEST_KV_LIMIT * each.point.tokens_per_s:
                most = limit * each.scale * each.replicas
                model.require("kv_transfer", each.key, each.throughput <= most)
        for each in compress(own, replica.discount):
            most = each.point.tokens_per_s * each.scale * each.replicas
            model.require("untried_layout", each.key, each.throughput <= most)
    if by_role.keys() - {"colocated"}:
        _add_pairs(model, job, links.server, by_role["prefill"], by_role["decode"])


def _by_estimate(each: Replicas, counted_share: float) -> Replicas:
    """A replica's rules are in estimated tokens/s, of which the program counts only a share."""
    point = each.point._replace(tokens_per_s=each.point.tokens_per_s / counted_share)
    return each._replace(point=point, scale=each.scale * counted_share)


def _add_generation(model: Model, job: ServingJob, replica: Replica, own: list[Replicas]) -> None:
    """The batch is the program's to choose, up to what the SLOs and the memory allow."""
    ranks = replica.layouts.dp
    best = np.array([each.point.pool.concurrency for each in own], dtype=float)
    timing = replica.timing(np.array([np.ones_like(best), best, best + ranks]))
    latencies = {"tpot": timing.tpot_s / job.tpot_s}
    if replica.role == "colocated":
        latencies["ttft"] = timing.ttft_s / job.ttft_s
    limits = {"memory": replica.memory.requests_per_rank * ranks}
    is_pinned = pinned_concurrencies(job, replica.role)
    limits["most_requests"] = best if is_pinned else MAX_REQUESTS_PER_RANK * ranks
    for k, each in enumerate(own):
        # Counted in batches of the best size, which keeps the rows in scale.
        batches, replicas = model.variable("batches_in_flight", each.key), each.replicas
        for name, shares in latencies.items():
            lightest, at_best, beyond = shares[:, k].tolist()
            if at_best:
                # If one more request breaks the SLO, the line leaves no room for part of one.
                end = 1.0 if beyond > 1 else at_best
                model.require(name, each.key, _chord(lightest, end, replicas, batches) <= replicas)
        for name, requests in limits.items():
            model.require(name, each.key, batches <= float(requests[k] / best[k]) * replicas)
        _, rate, next_rate = (timing.tokens_per_s[:, k] * each.scale).tolist()
        slope = min(max(next_rate - rate, 0) * float(best[k] / ranks[k]), rate)
        most = (rate - slope) * replicas + slope * batches
        model.require("littles_law", each.key, each.throughput <= most)


def _add_prefill(model: Model, job: ServingJob, replica: Replica, own: list[Replicas]) -> None:
    """The batch is fixed, and the program chooses the load. More of it means a longer queue."""
    batch = np.array([each.point.pool.concurrency for each in own], dtype=float)
    best = np.array([each.point.tokens_per_s for each in own])
    busiest = replica.timing(batch)
    shares = replica.prefill_ttft_s(batch, np.array([0 * best, best])) / job.ttft_s
    for k, each in enumerate(own):
        most = float(busiest.tokens_per_s[k]) * each.scale * each.replicas
        model.require("replica_throughput", each.key, each.throughput <= most)
        if math.isfinite(job.ttft_s):
            idle, at_best = shares[:, k].tolist()
            load = each.throughput / (each.point.tokens_per_s * each.scale)
            latency = _chord(idle, min(at_best, 1.0), each.replicas, load)
            model.require("ttft", each.key, latency <= each.replicas)


def _chord(lightest: float, end: float, replicas: Any, load: Any) -> Any:
    """A latency as a share of its SLO, on the line from no load to the best one. A tangent would
    be wrong, since an MoE's step time is concave in the batch."""
    start = min(lightest, 0.999 * end)
    return start * replicas + (end - start) * load


def _add_pairs(
    model: Model, job: ServingJob, server: Server, prefill: list[Replicas], decode: list[Replicas]
) -> None:
    """A decode pool needs a prefill pool that keeps up, and that one engine starts with it."""
    key = (prefill or decode)[0].key
    model.require(
        "both_pools", key, sum(x.chosen for x in prefill) == sum(x.chosen for x in decode)
    )
    supplied = sum(each.throughput for each in prefill)
    model.require("rate_matching", key, sum(each.throughput for each in decode) <= supplied)
    sides = []
    for role, own in ("prefill", prefill), ("decode", decode):
        engines = launchable_layouts(job, role, server)  # type: ignore[arg-type]
        sides.append(side_of((x.point.pool.layout, engines[x.point.pool.layout]) for x in own))
    senders = defaultdict(list)  # by the decode layouts that they can send to
    for each, suits in zip(prefill, pair_bits(job.workload.setting(server), *sides), strict=True):
        senders[tuple((suits > 0).tolist())].append(each)
    for suits, own in senders.items():
        if not all(suits):
            receivers = sum(each.chosen for each in compress(decode, suits))
            model.require("one_engine", own[0].key, sum(each.chosen for each in own) <= receivers)
