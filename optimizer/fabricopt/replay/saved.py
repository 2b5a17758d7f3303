"""The serving workloads of a saved design, each in its busiest period."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fabricopt.design import Design
from fabricopt.design.file import domain_of
from fabricopt.design.groups import by_group
from fabricopt.errors import InputError
from fabricopt.fleet.pools import PoolChoice
from fabricopt.fleet.result import Pool
from fabricopt.instance.instance import Instance
from fabricopt.instance.loading import load
from fabricopt.replay.pools import Group, group_of
from fabricopt.serving.job import ServingJob
from fabricopt.serving.pools import replica_of
from fabricopt.serving.workload import Serving
from fabricopt_models.network.collectives import Links

# Any other key would change the design itself.
_TRIED_KEYS = r"(workload|workloads\..+)\.(slo|input_tokens|output_tokens|prefix_reuse)(\.\w+)?"
_ANOTHER = "Give a design that serves a model."


@dataclass(frozen=True, kw_only=True)
class Served:
    workload: Serving
    groups: list[Group]
    promised_per_s: float  # requests, as is the next
    load_per_s: float | None
    has_standby: bool
    retimed: float  # today's step time over the saved one, in the pool where they differ most


def served_by(design: Design, overrides: Mapping[str, Any]) -> list[Served]:
    """The pools are as they were saved, and only the SLOs and the requests follow `overrides`."""
    _check(design, overrides)
    instance = load(design.instance)
    asked = instance.changed(overrides) if overrides else instance
    found = []
    for number, (own, tried) in enumerate(zip(instance.workloads, asked.workloads, strict=True)):
        if isinstance(own, Serving) and isinstance(tried, Serving):
            job = ServingJob.of(instance, own, number)
            traffic = job.workload.traffic if tried.traffic == own.traffic else tried.traffic
            found.append(_served(design, instance, job, replace(tried, traffic=traffic)))
    return found


def _check(design: Design, overrides: Mapping[str, Any]) -> None:
    if not design.network:
        raise InputError(f"has no cluster, since its status is {design.status}. {_ANOTHER}")
    if not design.pools:
        raise InputError(f"is a network alone, with no requests to replay. {_ANOTHER}")
    if all(pool.role == "training" for pool in design.pools):
        raise InputError(f"only trains, so it has no requests to replay. {_ANOTHER}")
    for key in overrides:
        if not re.fullmatch(_TRIED_KEYS, key.strip().lower()):
            raise InputError(
                f"--set {key}: a replay can change only a workload's slo, input_tokens, "
                "output_tokens and prefix_reuse, as in workload.slo.ttft_p99=4s. For the rate, "
                "use --load. For anything else, solve again."
            )


def _served(design: Design, instance: Instance, job: ServingJob, workload: Serving) -> Served:
    loads = job.workload.load.tokens_per_s if job.workload.load else (0.0,)
    period = loads.index(max(loads))
    pools = [each for each in design.pools if each.workload == workload.name]
    own = next((x.performance for x in design.workloads if x.name == workload.name), None)
    whole = design.performance and design.performance.assured_tokens_per_s
    promised = own.assured_tokens_per_s if own else whole
    running = list(_running(design, instance, job, period))
    if not (running and promised and whole):
        raise InputError(f"{workload.name} has no pools that run. Solve its instance again.")
    # Workloads that take turns share one demand, at the pace that each has.
    load = loads[period] or (instance.size.demand_tokens_per_s or 0) * promised / whole
    return Served(
        workload=workload,
        groups=[group for group, _ in running],
        promised_per_s=promised / job.service.output_tokens,
        load_per_s=load / job.service.output_tokens or None,
        has_standby=any(each.standby for each in pools),
        retimed=max((x for _, own in running for x in own), key=lambda ratio: abs(ratio - 1)),
    )


def _running(
    design: Design, instance: Instance, job: ServingJob, period: int
) -> Iterator[tuple[Group, list[float]]]:
    """Each group of servers that takes some of its load, and how its pools are retimed."""

    def now(by_period: list[Any]) -> Any:
        return by_period[period % len(by_period)]

    def choice(pool: Pool) -> PoolChoice:
        replicas = now(pool.replicas_by_period) - pool.standby
        return PoolChoice(pool.role, pool.layout, pool.batch_limit, replicas)

    for view in by_group(design):
        own = (each for each in view.pools if each.workload == job.workload.name)
        running = (x for x in own if now(x.replicas_by_period) and now(x.load_share_by_period))
        if not (pools := sorted(running, key=lambda each: each.role == "decode")):
            continue
        assert view.network
        if not view.network.timed_as and (view.network.switches or pools[1:]):
            raise InputError("network.timed_as: is missing. Solve its instance again.")
        links = Links(domain_of(view), view.network.timed_as, instance.calibration.collectives)
        limit = pools[0].max_context or job.service.max_context
        launched = replace(job, service=replace(job.service, max_context=limit))
        group = group_of(
            launched,
            links,
            list(map(choice, pools)),
            share=now(pools[0].load_share_by_period),
            discounts=[each.discount for each in pools],
            offload=pools[0].kv_offload,
        )
        yield group, [_retimed(launched, links, each) for each in pools]


def _retimed(job: ServingJob, links: Links, pool: Pool) -> float:
    assert pool.role != "training"
    replica = replica_of(job, links, [pool.layout], pool.role)
    timing = replica.timing(np.array([float(pool.timed_batch or pool.concurrency or 1)]))
    if pool.timed_batch:  # its time behind prefill is from other formulas
        saved_ms = sum(pool.step_ms.values()) - pool.step_ms.get("waiting behind prefill", 0)
        return 1e3 * float(timing.step.total_s[0]) / saved_ms
    step_ms = 1e3 * float((timing.step.total_s + timing.stall_s * job.service.tokens_per_step)[0])
    return step_ms / (sum(pool.step_ms.values()) or step_ms)
