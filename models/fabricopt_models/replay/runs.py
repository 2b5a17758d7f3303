"""The two ways to replay: requests as they were recorded, or a traffic in its steady state."""

import math
from dataclasses import replace
from statistics import fmean

import numpy as np

from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.replay.pools import Deployment, Pool
from fabricopt_models.replay.sample import Sample, sample_of
from fabricopt_models.replay.simulation import Simulation
from fabricopt_models.traffic.requests import Requests
from fabricopt_models.traffic.traffic import Traffic

WARM_UP_SHARE = 0.25  # of a run, which is not measured
TURNOVERS = 4  # a run has at least so many requests for each that the pool holds
PAST_SHARE = 3  # the requests that fill the prefix cache, as a multiple of a run's
KEPT_MARGIN = 1.5  # on the time for which a cache keeps a prefix, since ranks fill unevenly
ROUNDS = 200


def replay_recorded(
    deployment: Deployment, requests: Requests, seed: int = 0, taken: Bools | None = None
) -> Sample:
    """From an idle cluster until the last reply. Every request counts."""
    front, decode = deployment.front, deployment.decode
    deployment = replace(
        deployment,
        front=_with(front, front.counted),
        decode=decode and _with(decode, decode.counted),
    )
    outcome = Simulation(deployment, requests, seed, taken).run()
    start_s = max(float(requests.arrival_s[0]), 0)
    last_s = float(requests.arrival_s[-1])
    sample = sample_of(deployment, outcome, (start_s, outcome.finished_s.max(initial=last_s)))
    return replace(sample, requests_per_s=sample.requests / (last_s - start_s or sample.seconds))


def replay_steady(
    deployment: Deployment, traffic: Traffic, requests_per_s: float, count: int, seed: int = 0
) -> Sample:
    """About `count` requests. Where those are too few to turn a pool over, only some of its
    replicas are replayed, with their share of the load."""
    kept_s = KEPT_MARGIN * _kept_s(deployment, traffic, requests_per_s)
    past_s = min(traffic.warm_up_s(requests_per_s), kept_s)
    needed = max(TURNOVERS * _most_held(deployment, traffic), requests_per_s * past_s / PAST_SHARE)
    part = _part_of(deployment, count / needed)
    front_share = part.front.replicas / deployment.front.counted
    back_share = part.back.replicas / deployment.back.counted
    rate, decoded_share = requests_per_s * front_share, back_share / front_share
    count = max(count, math.ceil(TURNOVERS * _most_held(part, traffic) / decoded_share))

    past = min(round(rate * past_s), 4 * PAST_SHARE * count)
    requests = traffic.requests(rate, count=past + count, seed=seed)
    # The prefill replicas that are left over by rounding work for decode replicas elsewhere.
    order = np.random.default_rng([seed, 2]).permutation(len(requests))
    decoded = order < decoded_share * len(requests)
    requests = replace(
        requests,
        arrival_s=_at_rate(requests.arrival_s - requests.arrival_s[past], rate),
        output_tokens=np.where(decoded, requests.output_tokens, 1),
    )
    simulation = Simulation(part, requests, seed)
    simulation.resume(_in_flight(part, simulation, rate))
    end_s = float(requests.arrival_s[-1])
    window_s = WARM_UP_SHARE * end_s, end_s
    return sample_of(part, simulation.run(), window_s, counted=decoded, scale=1 / back_share)


def _at_rate(arrival_s: Floats, requests_per_s: float) -> Floats:
    """Takes out the part of the rate that is the luck of one draw, since near a pool's limit a
    percent decides. A trace's busy spell is more than luck and stays, but a lull does not."""
    count = int((arrival_s >= 0).sum())
    stretch = count / requests_per_s / (arrival_s[-1] or 1)
    return arrival_s * min(float(stretch), 1 + 3 / math.sqrt(count))


def _kept_s(deployment: Deployment, traffic: Traffic, requests_per_s: float) -> float:
    """The time in which new tokens alone fill the largest tier. Nothing older can hit."""
    pool, prompt = deployment.front, np.array([round(traffic.input_tokens)])
    ranks = pool.counted * pool.ranks
    prompts = [ranks * pool.room_bytes / (float(pool.request_bytes(prompt)[0]) or 1)]
    for tier in deployment.tiers:
        size_bytes = tier.size_bytes * (1 if tier.shared_bytes_per_s else ranks)
        prompts.append(size_bytes / deployment.token_bytes / traffic.input_tokens)
    return max(*prompts, 0) / (requests_per_s * max(1 - traffic.prefix_reuse, 1e-9))


def _most_held(deployment: Deployment, traffic: Traffic) -> float:
    pool = deployment.back
    mean = np.array([round(traffic.input_tokens + traffic.output_tokens)])
    fitting = pool.room_bytes / (float(pool.request_bytes(mean)[0]) or 1)
    return pool.counted * pool.ranks * max(min(pool.batch, fitting), 1)


def _part_of(deployment: Deployment, share: float) -> Deployment:
    """At least this share of the replicas that each pool counts on, and no less of the prefill
    pool than of the other."""
    front, back = deployment.front, deployment.back
    kept = _whole(min(share, 1) * back.counted)
    front_kept = _whole(front.counted * kept / back.counted)
    share = front_kept / front.counted
    tiers = (
        replace(x, size_bytes=x.size_bytes * share, shared_bytes_per_s=x.shared_bytes_per_s * share)
        if x.shared_bytes_per_s
        else x
        for x in deployment.tiers
    )
    decode = deployment.decode and _with(back, kept)
    return replace(deployment, front=_with(front, front_kept), decode=decode, tiers=tuple(tiers))


def _with(pool: Pool, replicas: float) -> Pool:
    return replace(pool, replicas=_whole(replicas), discount=0.0)


def _whole(replicas: float) -> int:
    return math.ceil(replicas - 1e-9)


def _in_flight(deployment: Deployment, simulation: Simulation, requests_per_s: float) -> int:
    """A guess to start from, by Little's law. From empty, a pool takes many replies to settle."""
    pool, requests = deployment.back, simulation.requests
    if not (steps := sum(each.steps for each in requests)):
        return 0
    context = sum(each.steps * each.context for each in requests) / steps
    rate = requests_per_s / (pool.replicas * pool.ranks)
    unread, prompt = fmean(simulation.unread_tokens), fmean(x.input_tokens for x in requests)
    chunks = math.ceil(unread / pool.pass_tokens)
    batch = pass_s = 0.0
    for _ in range(ROUNDS):
        brought = min(rate * pass_s * chunks, pool.pass_tokens * chunks / unread)  # by a rank
        pass_s = pool.step_s(max(batch, 1), context)
        if brought and not deployment.decode:
            by_rank = min(brought, 1)
            by_any = max(1 - (1 - by_rank) ** pool.ranks, by_rank)
            stall_s = pool.stall_s(unread / chunks, prompt - unread / 2, by_rank / by_any)
            pass_s += by_any * max(brought, 1) * stall_s
        batch = min(rate * pass_s * steps / len(requests), pool.batch, len(requests))
    return round(batch * pool.replicas * pool.ranks)
