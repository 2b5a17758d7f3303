"""A workload's pools on one group of servers, as a replay takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fabricopt.fleet.pools import PoolChoice
from fabricopt.fleet.result import KvOffload
from fabricopt.serving.job import ServingJob
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.replay.pools import Deployment, Tier
from fabricopt_models.replay.step_times import deployment_of, replica_pool
from fabricopt_models.serving.cache import kv_bytes_per_request, whole_cache_bytes
from fabricopt_models.serving.layout import Layout, Layouts


class Group(NamedTuple):
    server: str
    deployment: Deployment
    share: float  # of the workload's requests


def group_of(
    job: ServingJob,
    links: Links,
    pools: Sequence[PoolChoice],
    *,
    share: float = 1.0,
    discounts: Sequence[float] = (0.0, 0.0),
    offload: KvOffload | None = None,
) -> Group:
    """`pools` are a shared pool, or a prefill pool and then its decode pool. A pool's
    `concurrency` is the limit on its batch, and its standby replicas take no part."""
    front, *decode = (
        replace(
            replica_pool(job.service, links, each.role, each.layout, each.concurrency),
            replicas=each.replicas,
            discount=discount,
        )
        for each, discount in zip(pools, discounts, strict=False)
    )
    deployment = deployment_of(job.service, links, front, decode[0] if decode else None)
    tiers = tuple(_tiers(job, links.server, pools[0].layout, offload)) if offload else ()
    return Group(links.server.box.id, replace(deployment, tiers=tiers), share)


def _tiers(job: ServingJob, server: Server, layout: Layout, offload: KvOffload) -> Iterator[Tier]:
    service, layouts = job.service, Layouts.of([layout], server.gpus)
    on_a_gpu = kv_bytes_per_request(service, server.gpu, layouts, service.input_tokens)
    # TP may give several GPUs the same part of a cache, and each keeps its own copy on the host.
    parts = whole_cache_bytes(service, server.gpu, service.input_tokens) / float(on_a_gpu[0])
    yield Tier(
        name="host",
        size_bytes=offload.host_gb_per_gpu * 1e9 * parts,
        link_bytes_per_s=server.host_bytes_per_s * parts,
    )
    if offload.storage_gb:
        yield Tier(
            name="storage",
            size_bytes=offload.storage_gb * 1e9,
            link_bytes_per_s=offload.link_gb_s_per_gpu * 1e9 * layout.tp * layout.pp,
            shared_bytes_per_s=offload.storage_read_gb_s * 1e9,
        )
