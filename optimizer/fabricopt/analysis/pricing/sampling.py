"""Seeded draws of prices and of the model's error."""

import math
import zlib
from collections import Counter

import numpy as np

from fabricopt.analysis.pricing.market import Market
from fabricopt.chance import RANGE_DEVIATIONS
from fabricopt.plan import Plan, estimated, tokens_per_s_range
from fabricopt.problem import Problem
from fabricopt_models.arrays import Floats

GPU_SHARE = 0.9  # of the variance of the model's error: an assumption, not a fit


def draw_scales(market: Market, spread: float, per: str, samples: int, seed: int) -> Floats:
    """A row for each price, even from 1 - spread to 1 + spread. An estimate's draw is squared."""
    keys = market.names if per == "part" else market.groups
    draws = np.array([_stream(seed, key).uniform(-1, 1, samples) for key in keys])
    return np.asarray((1 + spread * draws) ** np.where(market.estimated, 2, 1)[:, None])


def draw_speed(problem: Problem, plan: Plan, samples: int, seed: int) -> Floats:
    """True throughput over the predicted, which lies within the plan's range 8 times in 10."""
    low, high = np.array(tokens_per_s_range(problem, plan)) / estimated(problem, plan).tokens_per_s
    normal = draw_error(plan, samples, seed)
    return np.asarray(np.where(normal < 0, low, high) ** (np.abs(normal) / RANGE_DEVIATIONS))


def draw_error(plan: Plan, samples: int, seed: int) -> Floats:
    """As a standard normal.

    Designs on one GPU share most of the error. The rest belongs to each pool's layout, in
    proportion to the pool's GPUs, so designs that are nearly alike are off by nearly as much.
    """
    gpus = [each.server.gpu.id for each in plan.clusters]
    by_gpu, by_layout = Counter[str](), Counter[str]()
    for pool in plan.pools:
        gpu, size = gpus[pool.group], pool.layout.gpus * pool.replicas
        by_gpu[gpu] += size
        by_layout[repr((gpu, pool.job, pool.role, pool.layout))] += size
    common, own = (_mixed_normal(sizes, samples, seed) for sizes in (by_gpu, by_layout))
    return math.sqrt(GPU_SHARE) * common + math.sqrt(1 - GPU_SHARE) * own


def _mixed_normal(sizes: Counter[str], samples: int, seed: int) -> Floats:
    """A standard normal, to which each name adds its own draws in proportion to its size."""
    weights = np.array(list(sizes.values()), dtype=float)
    draws = np.array([_stream(seed, key).standard_normal(samples) for key in sizes])
    return np.asarray(weights / np.linalg.norm(weights) @ draws)


def _stream(seed: int, key: str) -> np.random.Generator:
    """One for each name, so that another part in the catalog changes no other draw."""
    return np.random.default_rng([seed, zlib.crc32(key.encode())])
