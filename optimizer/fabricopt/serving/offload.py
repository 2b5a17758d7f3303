"""A workload's prefix cache beyond GPU memory: what it may use, and what a pool then has."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fabricopt.catalog.catalog import Catalog
from fabricopt.fleet.result import KvOffload
from fabricopt.instance.instance import Instance
from fabricopt.serving.workload import Serving
from fabricopt.site.storage import storage_node
from fabricopt_models.serving.cache import whole_cache_bytes
from fabricopt_models.serving.offload import (
    HOST_CACHE_SHARE,
    MOST_STORAGE_LOAD,
    STORAGE_CACHE_SHARE,
    Offload,
    StoredCache,
)

if TYPE_CHECKING:
    from fabricopt.serving.job import ServingJob
    from fabricopt.serving.running import RunningPool

LEAST_HIT_SHARE = 0.001  # a tier that adds less is not set up


def offload_of(instance: Instance, workload: Serving, stored: StoredCache | None) -> Offload | None:
    """Every prompt that is new is written to storage, whether or not it comes back."""
    reuse = workload.traffic.prefix_reuse
    if workload.kv_offload == ("none",):
        return None
    if not (stored and stored.hit_share):
        return Offload(stored=StoredCache())
    node, read_bytes_per_s, write_bytes_per_s = storage_node(instance.catalog)
    return Offload(
        stored=stored,
        reads=stored.hit_share / MOST_STORAGE_LOAD,
        writes=(1 - reuse) * read_bytes_per_s / write_bytes_per_s,
        seconds_to_read_all=STORAGE_CACHE_SHARE * node.capacity_bytes / read_bytes_per_s,
    )


def kv_offload(job: ServingJob, pool: RunningPool, catalog: Catalog) -> KvOffload | None:
    """Of the pool that reads the prompts. Its reads have the speed of one storage node at least."""
    offload, server, hits = job.offload, pool.replica.links.server, pool.hit_shares
    if not offload or max(hits.get("host", 0), hits.get("storage", 0)) < LEAST_HIT_SHARE:
        return None
    host_gb = HOST_CACHE_SHARE * server.host_memory_bytes / 1e9
    if hits.get("storage", 0) < LEAST_HIT_SHARE:
        return KvOffload(host_gb_per_gpu=host_gb)
    service = job.service
    requests_per_s = pool.tokens_per_s * pool.choice.replicas / service.output_tokens
    prompt_bytes = whole_cache_bytes(service, server.gpu, service.input_tokens)
    bytes_per_s = requests_per_s * prompt_bytes * offload.storage_share
    _, node_bytes_per_s, _ = storage_node(catalog)
    reading = offload.reads / offload.storage_share
    return KvOffload(
        host_gb_per_gpu=host_gb,
        storage_gb=bytes_per_s * offload.seconds_to_read_all / 1e9,
        storage_read_gb_s=max(bytes_per_s, node_bytes_per_s) * reading / 1e9,
        link_gb_s_per_gpu=offload.stored.link_bytes_per_s / 1e9,
    )
