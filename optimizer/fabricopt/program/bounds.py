"""Optimistic scores of sets of designs: the most throughput against the least outlay.

A result has a row for each set of prices, and a column for each set of designs. A score is zero
where no design of the set keeps the limits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fabricopt.fleet.throughput import Throughput
from fabricopt.goal import Goal
from fabricopt.network.cost_bounds import CostBounds
from fabricopt.network.options import FabricOptions, Lines
from fabricopt_models.arrays import Floats, Ints

FEW_SIZES = 24  # that are quicker to bound one by one than to split


class Reach(NamedTuple):
    scores: Floats
    fewest_servers: Floats
    most_servers: Floats


class Bounds(NamedTuple):
    """For the clusters of one server model whose fabrics allow at most this throughput."""

    goal: Goal
    costs: CostBounds
    throughput: Throughput

    def of_any_fabric(self) -> Floats:
        free, sizes = self.costs.nothing[:, None], self.costs.sizes
        return self.of_lines(Lines(free, free, math.inf), sizes, sizes.start).scores

    def of_templates(self, templates: Sequence[FabricOptions]) -> Floats:
        sizes = self.costs.sizes
        fewest = self.throughput.fewest_servers(self.goal, sizes)
        both = zip(*(each.any_lines(fewest) for each in templates), strict=True)
        stacked = (Lines(*(np.array(x).T for x in zip(*lines, strict=True))) for lines in both)
        scores = np.minimum(*(self.of_lines(lines, sizes, fewest).scores for lines in stacked))
        for column, each in enumerate(templates):
            if each.offered is not True:
                scores[:, column] *= each.offered
        return np.asarray(scores)

    def of_options(self, options: FabricOptions, which: Ints, sizes: range) -> Floats:
        """With whole switches, at the least of these sizes."""
        outlays, valid = options.least_outlays(which, sizes)
        # The sizes are known to reach the floor, and beyond it a rate counts for nothing.
        most = math.inf if self.goal.seeks == "cost" else self.throughput.most(sizes[-1])
        scores = self.of_outlays(most, outlays)
        if len(sizes) == 1:
            return np.where(valid, scores, 0)
        if self.goal.seeks == "ratio" and len(sizes) <= FEW_SIZES:
            # Replicas and side networks come whole, so most sizes fall short of a line's bound.
            rates = np.array([self.throughput.most(servers) for servers in sizes])
            by_size = self.of_outlays(rates, options.least_by_size(which, sizes))
            return np.asarray(np.minimum(scores, by_size.max(axis=-1)))
        return scores

    def of_outlays(self, tokens_per_s: Floats | float, outlays: Floats) -> Floats:
        return self.goal.score_within(tokens_per_s, self.costs.prices.cost_within_limits(outlays))

    def of_lines(self, lines: Lines, sizes: range, lines_hold_from: int) -> Reach:
        goal, costs, throughput = self
        by_field = costs.prices.by_field
        fewest = max(sizes.start, throughput.fewest_servers(goal, costs.sizes))
        if goal.seeks == "cost" and not costs.problem.restores:  # `fewest` says all that matters
            rates, added = np.array([1e100]), costs.nothing[:, None]
        else:
            rates, added = costs.storage.per_server(throughput, sizes, fewest, lines_hold_from)
        # From here on, the last two axes are the speeds of storage and the lines.
        rates = np.maximum(rates, 1e-100)[:, None]
        fixed = by_field((lines.fixed + costs.hosts_beyond_rate(sizes)[:, None])[:, None])
        per_server = (lines.per_server + costs.hosts_per_server[:, None])[:, None]
        per_server = by_field(per_server + added[..., None])
        room = by_field(costs.prices.limits)[..., None, None] - fixed
        affordable = (room / np.maximum(per_server, 1e-12)).min(axis=0)
        high = np.floor(np.minimum(np.minimum(lines.most_servers, affordable), sizes[-1]))
        low = np.maximum(np.ceil(goal.least_tokens_per_s / rates - 1e-9), fewest)
        low = np.broadcast_to(low, high.shape)
        if not (possible := low <= high).any():
            return Reach(np.zeros_like(high[:, 0]), low[:, 0], high[:, 0])
        size = low if goal.seeks == "cost" else np.maximum(high, low)
        scores = goal.score(rates * size, fixed[0] + per_server[0] * size)
        if goal.seeks != "cost":  # in whole replicas, which is slow for a large training run
            most = np.array(throughput.most(int(high[possible].max())))
            scores = np.minimum(scores, goal.score(most, fixed[0] + per_server[0] * low))
        return Reach(
            np.where(possible, scores, 0).max(axis=1),
            np.where(possible, low, math.inf).min(axis=1),
            np.where(possible, high, 0).max(axis=1),
        )
