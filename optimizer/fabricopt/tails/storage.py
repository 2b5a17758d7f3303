"""How much of a prefix cache to build the storage for.

What storage must restore depends on the layout, and the layout on what storage restores. So a
search is for one share of each workload's prompts, and its winner says which share to try next.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from statistics import fmean

from fabricopt.fleet.pools import OperatingPoint, PoolChoice
from fabricopt.instance.instance import Instance
from fabricopt.plan import Plan, deployments
from fabricopt.problem import Problem
from fabricopt.program.menu import Menu
from fabricopt.serving.job import ServingJob
from fabricopt.serving.pools import best_points, replica_of
from fabricopt.serving.running import running_pool
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.serving.cache import whole_cache_bytes
from fabricopt_models.serving.offload import MOST_STORAGE_LOAD, StoredCache

LINKS_BYTES_PER_S = (1e9, 2e9, 3e9, 4e9, 6e9, 11e9)  # for each GPU, as the side networks give them
FASTEST_SHARED = 6e9  # on the in-band network
LINK_LOAD = 0.5  # of reads, that a link is chosen for
SHARE_STEP = 0.01
SMALLER_PARTS = (2 / 3, 1 / 3)  # of that share
CLOSE = 0.2  # a share within this part of the one that was searched is not searched again
FIXED_STORAGE = (
    "This keeps the design's choice of storage for the prefix cache. Other prices may change that "
    "choice, so solve again at those."
)


class StorageChoice:
    """For the workloads that may keep prefixes in storage. An earlier solve's choice stands."""

    def __init__(self, instance: Instance) -> None:
        unsettled = {name for name, each in instance.corrections.items() if each.stored is None}
        jobs = (x for x in Problem.of(instance).jobs if unsettled and isinstance(x, ServingJob))
        workloads = (job.workload for job in jobs if job.offload)
        has_ports = "storage" in instance.network.side_networks
        fastest = FASTEST_SHARED if instance.storage.fabric == "shared" else LINKS_BYTES_PER_S[-1]
        most = {
            each.name: StoredCache(each.traffic.prefix_reuse, fastest)
            for each in workloads
            if each.name in unsettled and "storage" in each.kv_offload and has_ports
        }
        self._instance, self._most = instance, most
        unlimited = Problem.of(_storing(instance, most)).jobs if most else ()
        # As they would run if storage set them no limit.
        self._jobs = [x for x in unlimited if isinstance(x, ServingJob) and x.workload.name in most]

    def first(self) -> Instance:
        """For the layouts that give the most for a server's price with no storage."""
        if not self._jobs:
            return self._instance
        menu = Menu.of(Problem.of(self._instance))
        shares = dict(self._most)
        for job in self._jobs:
            if cheapest := _cheapest(menu, job.number):
                shares[job.workload.name] = _rounded(job, [_restored(job, *cheapest)], [1])
        weights = menu.problem.changed().known_references  # of workloads that take turns
        return _storing(replace(self._instance, references=weights), shares)

    def after(self, searched: Instance, problem: Problem, plan: Plan) -> Instance | None:
        """For a winner's layouts. None if that is close to what it was searched with."""
        shares = {}
        for job in self._jobs:
            by_period = deployments(problem, plan, problem.jobs[job.number])
            busiest = max(by_period, key=lambda own: sum(each.tokens_per_s for each in own))
            each = [
                _restored(job, problem.links(cluster.server, cluster.profile), pools[0])
                for cluster, pools, _ in busiest
            ]
            shares[job.workload.name] = _rounded(job, each, [x.tokens_per_s for x in busiest])
        is_close = all(
            math.isclose(each.hit_share, _share(searched, name), rel_tol=CLOSE)
            for name, each in shares.items()
        )
        return None if is_close else _storing(searched, shares)

    def with_less(self, searched: Instance) -> Iterator[Instance]:
        """With no storage for one of the workloads that have it, and with none for any.
        A single cluster is quick to search, and its last server may do the work of some storage."""
        having = {x: own for x, each in searched.corrections.items() if (own := each.stored)}
        having = {name: x for name, x in having.items() if name in self._most and x.hit_share}
        for part in SMALLER_PARTS if having and not searched.is_fleet else ():
            less = {name: x._replace(hit_share=part * x.hit_share) for name, x in having.items()}
            yield _storing(searched, less)
        free = (job.workload for job in self._jobs if not _is_pinned(job))
        names = [each.name for each in free if _share(searched, each.name)]
        for size in sorted({1, len(names)} - {0}):
            for without in combinations(names, size):
                yield _storing(searched, dict.fromkeys(without, StoredCache()))


def is_open(problem: Problem) -> bool:
    """Whether other prices might buy other storage for a prefix cache, or none."""
    serving = (job for job in problem.jobs if isinstance(job, ServingJob))
    may_store = (job.offload and "storage" in job.workload.kv_offload for job in serving)
    return "storage" in problem.network.side_networks and any(may_store)


def stores_alike(one: Instance, other: Instance) -> bool:
    return all(_share(one, name) == _share(other, name) for name in one.corrections)


def corrected_like(instance: Instance, replayed: Instance) -> Instance:
    """With what replays have shown of those workloads that have storage in both, or in neither."""
    alike = {
        name: replace(each, stored=instance.corrections[name].stored)
        for name, each in replayed.corrections.items()
        if bool(_share(instance, name)) == bool(_share(replayed, name))
    }
    return replace(instance, corrections={**instance.corrections, **alike})


def _is_pinned(job: ServingJob) -> bool:
    return job.workload.kv_offload == ("storage",)


def _share(instance: Instance, name: str) -> float:
    return (instance.corrections[name].stored or StoredCache()).hit_share


def _storing(instance: Instance, shares: Mapping[str, StoredCache]) -> Instance:
    own = {name: replace(instance.corrections[name], stored=x) for name, x in shares.items()}
    return replace(instance, corrections={**instance.corrections, **own})


def _cheapest(menu: Menu, number: int) -> tuple[Links, PoolChoice] | None:
    """The pool that reads the prompts, of the pools that cost least for a token."""

    def usd(pair: tuple[Server, tuple[OperatingPoint, ...]]) -> float:
        server, points = pair
        gpus = sum(math.prod(each.footprint) / each.tokens_per_s for each in points)
        return gpus * (server.box.price.usd or 1) / server.box.gpus

    job = menu.problem.jobs[number]
    every = [
        (each.server, points)
        for each in menu.servers
        if job.runs_on(each.server)
        for points in each.speeds.of(job, Profile.fastest_for(each.server), None).deployments()
    ]
    if not every:
        return None
    server, points = min(every, key=usd)
    return menu.problem.links(server, Profile.fastest_for(server)), points[0].pool


def _restored(job: ServingJob, links: Links, pool: PoolChoice) -> StoredCache:
    """At the pool's capacity. Its link also carries what is written."""
    service, replica = job.service, replica_of(job, links, [pool.layout], pool.role)
    tokens_per_s = float(best_points(job, replica)[1][0])
    running = running_pool(job, links, replace(pool, replicas=1), tokens_per_s)
    share = running.hit_shares["storage"]
    prompts_per_s = tokens_per_s / (1 - running.discount) / service.output_tokens
    prompt_bytes = whole_cache_bytes(service, links.server.gpu, service.input_tokens)
    assert job.offload
    carried = max(share / LINK_LOAD, share / MOST_STORAGE_LOAD + job.offload.writes)
    return StoredCache(share, carried * prompts_per_s * prompt_bytes / pool.layout.gpus)


def _rounded(job: ServingJob, by_group: list[StoredCache], weights: list[float]) -> StoredCache:
    steps = fmean([each.hit_share for each in by_group], weights) / SHARE_STEP
    if steps < 1 and not _is_pinned(job):
        return StoredCache()
    needed = max(each.link_bytes_per_s for each in by_group)
    assert job.offload
    fastest = job.offload.stored.link_bytes_per_s
    link = min(next((each for each in LINKS_BYTES_PER_S if each >= needed), fastest), fastest)
    return StoredCache(max(math.ceil(steps), 1) * SHARE_STEP, link)
