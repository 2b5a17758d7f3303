"""How far a design's predicted performance can be trusted."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fabricopt.calibration.constants import LEAST_ROWS, Calibration, Evidence, shipped
from fabricopt.calibration.serving.classes import (
    UNSEEN,
    classes_of,
    family_of,
    mechanisms_of,
    setup_of,
    traits_of,
    unseen_setups_of,
)
from fabricopt.fleet.pools import PoolChoice
from fabricopt.instance.hints import either
from fabricopt.serving.running import RunningPool
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.network.congestion import Pattern
from fabricopt_models.serving.layout import Role
from fabricopt_models.serving.precedent import ANY_RUN, missing_share, untried
from fabricopt_models.serving.service import Service

MARGIN = 1.25  # a figure within this factor of the measured range counts as inside it
CONGESTED = 1.1  # a smaller slowdown of its traffic is lost in the expected error
# Per GPU, in the shipped runs that cross a fabric. The H20 alone has half of it.
MEASURED_GBPS = 400
SPREAD_PER_ERROR = 1.25  # of a normal distribution, over its mean absolute error
PREFILL_ERROR = 1.5  # against decode, as an estimate: engines differ more there
LEAST_ERROR = 0.04  # an estimate of how far two runs of one deployment differ


def expected_error(
    calibration: Calibration, service: Service, links: Links, pool: PoolChoice
) -> float:
    """Mean absolute error, under cross-validation, of the measured runs like this pool, or of
    those with one of its mechanisms if that is more.

    A user's calibration speaks for pools like its own runs, and the shipped one for the rest.
    """
    classes = classes_of(service, links.server, pool.layout, pool.role)
    own = (calibration.own_evidence("serving") or Evidence()).errors.get(classes[0])
    error = shipped().evidence["serving"].error(classes)
    assert error is not None
    known = shipped().evidence["serving"].errors
    used = mechanisms_of(service, links.server, pool.layout)
    error = max([error, *(known.get(name, known[UNSEEN]).error for name in used)])
    if not own:
        return error
    # A few runs can agree by luck, so they may raise the expected error but not lower it.
    return own.error if own.rows >= LEAST_ROWS else max(own.error, error)


def time_spread(calibration: Calibration, service: Service, server: Server, role: Role) -> float:
    """The standard deviation of the logarithm of a replica's real times, whatever its layout.

    It starts from the misses on setups that the fit never saw, and each gap in what was measured
    adds as much variance again. A user's own runs of this model on this GPU stand in for all that.
    """
    evidence = [each.evidence["serving"] for each in (shipped(), calibration)]
    error = evidence[0].errors[unseen_setups_of(service.llm)].error
    own = (calibration.own_evidence("serving") or Evidence()).errors.get(setup_of(service, server))
    is_known = any(f"gpu {server.gpu.id}" in each.errors for each in evidence)
    longest = max(x.ranges["input tokens"][1] for x in evidence if "input tokens" in x.ranges)
    gaps = max(math.log2(service.input_tokens / longest), 0) + (server.box is not server)
    if own and own.rows >= LEAST_ROWS:
        error = max(own.error, LEAST_ERROR)
    else:  # a few runs can agree by luck
        error = max(error, own.error if own else 0)
        gaps += 2 * missing_share(ANY_RUN, service, server) + 2 * (not is_known)
        gaps += bool(service.draft_tokens) / 2  # the runs do not say how many drafts were kept
    error *= PREFILL_ERROR if role == "prefill" else 1
    return SPREAD_PER_ERROR * error * math.sqrt(1 + gaps)


def unmeasured(
    calibration: Calibration, service: Service, links: Links, pool: PoolChoice
) -> list[str]:
    """Each way in which the pool lies outside what was measured."""
    evidence = [each.evidence["serving"] for each in (shipped(), calibration)]
    server, llm, profile = links.server, service.llm, links.profile
    gaps = []
    if not any(f"gpu {server.gpu.id}" in each.errors for each in evidence):
        gaps.append(f"the {server.gpu.id}")
    elif not any(
        f"{family_of(service, pool.layout)}, {server.gpu.id}" in each.errors for each in evidence
    ):
        gaps.append(
            f"{'an MoE split this way' if llm.experts else 'a dense model'} on the {server.gpu.id}"
        )
    for name, value in traits_of(service, pool.layout, pool.concurrency).items():
        most = max(each.ranges[name][1] for each in evidence if name in each.ranges)
        if value > most * MARGIN:
            gaps.append(f"{value:,.0f} {name} (the most is {most:,.0f})")
    if server.box is not server:
        gaps.append("this scale-up fabric")
    if profile and pool.layout.gpus > server.gpus:
        servers = np.array([pool.layout.gpus / server.gpus])
        pattern: Pattern = "all-to-all" if pool.layout.all_to_all else "ring"
        if profile.slowdown(pattern, np.ceil(servers))[0] > CONGESTED:
            gaps.append("a replica on congested uplinks")
        if not MEASURED_GBPS / 2 <= profile.gbps_per_gpu <= MEASURED_GBPS:
            gaps.append(f"a replica across servers at {profile.gbps_per_gpu:g} Gb/s a GPU")
    used = mechanisms_of(service, server, pool.layout)
    return gaps + [name for name in used if not any(name in each.errors for each in evidence)]


def gap_warnings(gaps: list[str], role: str, in_fleet: bool) -> Iterator[str]:
    """In a fleet each gap is a warning, so that the many pools which share it give only one."""
    if in_fleet:
        for gap in gaps:
            yield f"No measured run has {gap}, so the error may be larger. Benchmark it."
    elif gaps:
        yield (
            f"The {role} pool is an extrapolation: no measured run has {either(gaps)}. "
            "Benchmark it, and fit to the result with `fabricopt calibrate`."
        )


def discount_warnings(pools: Sequence[RunningPool]) -> Iterator[str]:
    replicas = [pool.replica for pool in pools if pool.discount]
    techniques = [
        name for x in replicas for name in untried(x.service, x.links.server, x.role, x.layouts)
    ]
    if techniques:
        effect = (
            "as the replay counts it too"
            if pools[0].state
            else "which also leaves room under the SLOs"
        )
        yield (
            f"The throughput is discounted by up to {max(x.discount for x in pools):.0%}, "
            f"{effect}: no measured run has "
            f"{either(dict.fromkeys(techniques))} for such a model on such GPUs. A calibration to "
            "your own benchmark lifts that."
        )
