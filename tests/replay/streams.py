"""Streams of requests, written by hand or drawn at random."""

import numpy as np

from fabricopt_models.traffic.requests import NO_PARENT, Requests


def stream(arrival_s, inputs, outputs, parent=NO_PARENT, shared=0):
    def each(values):
        return np.broadcast_to(values, len(arrival_s)).astype(np.int64)

    return Requests(
        arrival_s=np.asarray(arrival_s, float),
        input_tokens=each(inputs),
        output_tokens=each(outputs),
        parent=each(parent),
        shared_tokens=each(shared),
    )


def poisson(count, per_s, rng):
    """Scaled to the exact rate, since a queue magnifies the error of a sample's own."""
    times_s = np.cumsum(rng.exponential(size=count))
    return times_s * count / per_s / times_s[-1]


def branching(count, rng, gap_s=10.0):
    """Prompts that share any part of any earlier one. Also returns their tokens."""
    prompts, parent, shared = [], [], []
    for number in range(count):
        parent.append(int(rng.integers(max(number - 12, 0), number)) if number else NO_PARENT)
        start = prompts[parent[-1]][: rng.integers(40)] if number else []
        shared.append(len(start))
        prompts.append(start + [(number, n) for n in range(rng.integers(not start, 12))])
    lengths = list(map(len, prompts))
    return stream(gap_s * np.arange(count), lengths, 1, parent, shared), prompts
