"""A deployment under a benchmark's clients, each of which sends again as soon as it is answered.

By Little's law, the clients are the rate of requests times their TTFT and their decoding. The rate
settles where that holds, so of two pools the slower sets it, and the other is not full.
"""

from typing import NamedTuple

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.constants import ServingConstants
from fabricopt_models.serving.generation import Generation
from fabricopt_models.serving.menu import MAX_PREFILL_BATCH_TOKENS
from fabricopt_models.serving.prefill import Prefill

ROUNDS = 7  # TPOT moves far less than the batch does, so the two settle quickly
BATCH_SHARES = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])[:, None]  # of the largest prefill batch


class Load(NamedTuple):
    clients: Floats
    prefill_replicas: Floats
    decode_replicas: Floats
    room: Floats  # the requests that the decode pool's caches hold


class Settled(NamedTuple):
    tokens_per_s: Floats
    tpot_s: Floats
    ttft_s: Floats
    wave_s: Floats  # to prefill one prompt of every client, as when a benchmark starts


def settle_shared(pool: Generation, load: Load) -> Settled:
    running = np.minimum(load.clients, load.room)  # the rest wait for room in the cache
    busy_replicas = np.clip(running, 1, load.decode_replicas)
    timing = pool.timing(running / busy_replicas)
    rate = timing.tokens_per_s * busy_replicas
    waited_s = (load.clients - running) * pool.work.output_tokens / rate
    return Settled(
        rate, timing.tpot_s, timing.ttft_s + waited_s, pool.wave_s(running / busy_replicas)
    )


def settle_separate(
    prefill: Prefill, decode: Generation, load: Load, fit: ServingConstants
) -> Settled:
    work, clients = prefill.work, load.clients
    prompts = np.floor(BATCH_SHARES * MAX_PREFILL_BATCH_TOKENS / work.input_tokens)
    pace = prefill.pace(np.maximum(prompts * work.pp, 1) * work.dp)
    capacity = pace.requests_per_s * load.prefill_replicas
    wave_s = clients / capacity.max(axis=0)
    ahead_s = pace.idle_ttft_s + fit.wave_share * wave_s
    slot_wait = 1 + work.trtllm * fit.trtllm_slot_wait

    decoding = np.minimum(clients, load.room)
    for _ in range(ROUNDS):
        tpot_s = decode.tpot_s(decoding / load.decode_replicas)
        decode_s = work.output_tokens * tpot_s
        busy = _busy_share(clients, capacity, ahead_s + decode_s * slot_wait, pace.half_load_wait_s)
        decoding = np.minimum((busy * capacity).max(axis=0) * decode_s, load.room)
    ttft_s = decode_s * (clients / decoding - 1)
    return Settled(decoding / tpot_s, tpot_s, ttft_s, wave_s)


def _busy_share(clients: Floats, capacity: Floats, away_s: Floats, wait_s: Floats) -> Floats:
    """The load at which `clients = load x capacity x (away_s + wait_s x load / (1 - load))`."""
    middle = clients + capacity * away_s
    root = np.sqrt(middle**2 + 4 * clients * capacity * (wait_s - away_s))
    return np.asarray(2 * clients / (middle + root))
