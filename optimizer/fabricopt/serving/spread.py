"""How widely a layout's real throughput may lie around its estimate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fabricopt.calibration.serving.classes import WIDE_GPUS
from fabricopt.chance import RANGE_DEVIATIONS
from fabricopt.serving.accuracy import time_spread
from fabricopt.serving.pools import predicted_best, queued_points
from fabricopt_models.arrays import Floats
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.serving.layout import Layouts, Role
from fabricopt_models.serving.replica import Replica

if TYPE_CHECKING:
    from fabricopt.serving.job import ServingJob

MOST_LEVERAGE = 6  # for a limit so tight that a slower replica could not keep it at all


def throughput_spread(job: ServingJob, server: Server, role: Role, layouts: Layouts) -> Floats:
    """The standard deviation of the logarithm of each layout's real throughput.

    A slower replica must also take fewer requests to keep its SLOs, so its throughput moves by
    more than its times do, and most where a limit is tight.
    """
    links = Links(server, Profile.fastest_for(server), job.calibration.collectives)
    replica = Replica(job.service, layouts, links, role)
    of_times = time_spread(job.calibration, job.service, server, role)
    slowdown = float(np.exp(RANGE_DEVIATIONS * of_times))
    fast, slow = (_best_if_slower(job, replica, each) for each in (1 / slowdown, slowdown))
    ratio = np.divide(fast, slow, out=np.full_like(fast, np.inf), where=slow > 0)
    leverage = np.clip(np.log(ratio) / np.log(slowdown**2), 1, MOST_LEVERAGE)
    # Wide replicas depend on tuning the most: two teams' runs of one differ severalfold.
    width = np.sqrt(1 + (layouts.gpus >= WIDE_GPUS) / 2 + (layouts.gpus > layouts.piece))
    # The range reaches up to what was predicted before the discount.
    undiscounted = np.log(1 - replica.discount) / RANGE_DEVIATIONS
    return np.asarray(np.hypot(width * leverage * of_times, undiscounted))


def _best_if_slower(job: ServingJob, replica: Replica, slowdown: float) -> Floats:
    """To take longer within the SLOs is as hard as to keep tighter ones."""
    tighter = job.with_tighter_slos(slowdown)
    if tighter.demand:
        return np.asarray(queued_points(tighter, replica, None)[1:].min(axis=0) / slowdown)
    batch, rate = predicted_best(tighter, replica)
    if replica.role == "prefill":
        return rate / slowdown
    # Part of one more request counts too, so that the spread does not jump with the limits.
    batches = np.array([np.maximum(batch, 1), batch + replica.layouts.dp])
    timing = replica.timing(batches)
    part = np.where((rate > 0) & (batches[1] <= replica.max_concurrency), 1.0, 0.0)
    latencies = (timing.tpot_s, tighter.tpot_s), (timing.ttft_s, tighter.ttft_s)
    for (now_s, next_s), limit_s in latencies:
        part = np.clip((limit_s - now_s) / np.maximum(next_s - now_s, 1e-12), 0, part)
    next_rate = np.minimum(timing.tokens_per_s[1], replica.kv_limit_tokens_per_s)
    return np.asarray((rate + part * (next_rate - rate)) / slowdown)
