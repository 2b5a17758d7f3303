"""Seeded conversations, with the blocks of each prompt spelled out."""

import json
from collections import OrderedDict
from functools import cache
from itertools import count

import numpy as np

from fabricopt_models.traffic.prefixes import parents_from_blocks
from fabricopt_models.traffic.requests import NO_PARENT, Requests
from fabricopt_models.traffic.traced import TracedTraffic


@cache
def chats(sessions=150, block=512, seconds=600):
    """In Mooncake's form. Each turn keeps most of the one before, after one of two preambles."""
    rng, new, records = np.random.default_rng(1), count(10), []
    for _ in range(sessions):
        time_s, ids = seconds * rng.random() ** 1.3, [[0, 1], [0, 2, 3]][rng.integers(2)]
        for _ in range(rng.geometric(0.3)):
            ids = [*ids, *(next(new) for _ in range(rng.integers(1, 6)))]
            tokens = len(ids) * block - int(rng.integers(block))
            record = {"timestamp": round(1000 * time_s), "input_length": tokens}
            records.append(record | {"output_length": int(rng.integers(1, 9)), "hash_ids": ids})
            time_s, ids = time_s + rng.exponential(15), ids[: -rng.integers(1, 3)]
    return sorted(records, key=lambda each: each["timestamp"])


def jsonl(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def traced(records, block=512):
    def column(key):
        return np.array([each[key] for each in records])

    ids = np.concatenate([each["hash_ids"] for each in records])
    blocks = np.array([len(each["hash_ids"]) for each in records])
    inputs = column("input_length")
    parent, shared = parents_from_blocks(ids, np.cumsum(blocks) - blocks, blocks, block, inputs)
    requests = Requests(
        arrival_s=(column("timestamp") - records[0]["timestamp"]) / 1000,
        input_tokens=inputs,
        output_tokens=column("output_length"),
        parent=parent,
        shared_tokens=shared,
    )
    return TracedTraffic.of(requests)


def seen_before(prompts):
    """For each prompt, how many of its leading blocks are in the set of all earlier ones."""
    seen, counts = set(), []
    for ids in prompts:
        counts.append(next((n for n, each in enumerate(ids) if each not in seen), len(ids)))
        seen.update(ids)
    return counts


def spelled_out(requests):
    """Each prompt as a list of ids, one for each token."""
    new, prompts = count(), []
    rows = zip(requests.parent, requests.shared_tokens, requests.input_tokens, strict=True)
    for parent, shared, tokens in rows:
        start = [] if parent == NO_PARENT else prompts[parent][:shared]
        assert len(start) == shared
        prompts.append(start + [next(new) for _ in range(tokens - shared)])
    return prompts


def lru_hit_rate(requests, cache_tokens, from_s):
    """Token by token. A prompt's end is evicted before its start, as in the engines."""
    cache, hits, tokens, replies = OrderedDict(), 0, 0, count(-1, -1)
    rows = zip(spelled_out(requests), requests.output_tokens, requests.arrival_s, strict=True)
    for prompt, output, time_s in rows:
        if time_s >= from_s:
            hits += next((n for n, each in enumerate(prompt) if each not in cache), len(prompt))
            tokens += len(prompt)
        for each in reversed(prompt + [next(replies) for _ in range(output)]):
            cache[each] = None
            cache.move_to_end(each)
        while len(cache) > cache_tokens:
            cache.popitem(last=False)
    return hits / tokens
