"""A workload's pools on one group of servers, as a replay takes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fabricopt.fleet.pools import PoolChoice
from fabricopt.serving.job import ServingJob
from fabricopt_models.network.collectives import Links
from fabricopt_models.replay.pools import Deployment, Tier
from fabricopt_models.replay.step_times import deployment_of, replica_pool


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
    tiers: Sequence[Tier] = (),
) -> Group:
    """`pools` are a shared pool, or a prefill pool and then its decode pool. A pool's
    `concurrency` is the limit on its batch, and its standby replicas take no part."""
    front, *decode = (
        replace(
            replica_pool(job.service, links, each.role, each.layout, each.concurrency),
            replicas=each.replicas,
        )
        for each in pools
    )
    deployment = deployment_of(job.service, links, front, decode[0] if decode else None)
    return Group(links.server.box.id, replace(deployment, tiers=tuple(tiers)), share)
