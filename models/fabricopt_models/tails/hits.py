"""The share of the prompt tokens that each tier of a prefix cache hits."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.layout import Role
from fabricopt_models.tails.demand import Demand
from fabricopt_models.traffic.traffic import Traffic

# Against one cache of the same size, in the replay: a rank evicts whenever it is at its fullest,
# and the router sends some requests away from a busy rank that has their prefix.
USEFUL_SIZE_SHARE = 0.85
FOUND_SHARES = {"colocated": 0.85, "prefill": 0.97}
_SECONDS = np.geomspace(0.01, 1e5, 141)  # of traffic that a cache can hold


def hit_shares(
    demand: Demand, role: Role, tokens: Mapping[str, Floats], rate: Floats
) -> dict[str, Floats]:
    """For an attention rank that takes `rate` requests a second, and has room for so many `tokens`
    in each tier. The fastest tier comes first, and every prompt is written to all of them."""
    traffic = demand.traffic
    curve = _hit_rates(traffic, demand.requests_per_s)
    shares, so_far = {}, np.zeros_like(rate)
    for name, size in tokens.items():
        seconds = USEFUL_SIZE_SHARE * size / (rate * (traffic.input_tokens + traffic.output_tokens))
        hits = np.maximum(FOUND_SHARES[role] * np.interp(seconds, _SECONDS, curve), so_far)
        shares[name], so_far = hits - so_far, hits
    return shares


@lru_cache(maxsize=64)
def _hit_rates(traffic: Traffic, requests_per_s: float) -> Floats:
    tokens_per_s = requests_per_s * (traffic.input_tokens + traffic.output_tokens)
    return traffic.hit_rate(tokens_per_s * _SECONDS, requests_per_s)
