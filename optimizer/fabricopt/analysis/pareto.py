"""The efficient designs along one limit, by the epsilon-constraint method.

A solve under limit L whose design reaches a <= L settles every limit from a to L, and one with
no design settles all below L. The next limit goes into the widest interval that is still open.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from fabricopt.analysis.pareto_axes import LimitAxis, axis_of
from fabricopt.analysis.point_designs import solve_point, with_weights_of
from fabricopt.analysis.points import Point, Points
from fabricopt.analysis.settings import check_instance, read_values
from fabricopt.clock import interrupted, stoppable
from fabricopt.design import Design
from fabricopt.design.ranking import score
from fabricopt.errors import InputError
from fabricopt.instance.instance import Instance
from fabricopt.scores import raised

MAX_POINTS = 1_000
SOLVES_PER_POINT = 4
RESOLUTION = 1e-3  # designs closer than this along the axis count as one
PATIENCE = 3  # solves with nothing new, before a step to just below a known design
TIE = 1e-9


@stoppable()
def pareto(
    instance: Instance,
    along: str,
    *,
    points: int = 10,
    gap: float = 0.001,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Points:
    """Up to `points` designs, none of which another beats in both the objective and `along`.

    `along` is tpot, ttft, a percentile like ttft_p99, step_time, time_to_train, budget or power,
    or that limit's dotted key.
    Write `KEY=A,B,C` to name the limits. The tightest comes first. If there is no design at all,
    the one point says so. `gap` and `time_limit` apply to each solve.
    """
    check_instance(instance, "pareto")
    if not 2 <= points <= MAX_POINTS:
        raise InputError(f"--points: {points} is out of range. Give 2 to {MAX_POINTS:,}.")
    typed, equals, names = along.partition("=")
    axis = axis_of(typed, instance)
    if axis.workload is not None:
        instance = with_weights_of(instance, instance.changed({axis.key: None}))
    tried: list[Point] = []

    def attempt(limit: Any) -> Design:
        if progress:
            found = len(efficient(tried, axis))
            progress(f"Solving {axis.key}={limit or 'no limit'} ({found} designs so far)")
        design = solve_point(instance.changed({axis.key: limit}), gap, time_limit)
        tried.append(Point({axis.key: limit}, design))
        return design

    own = instance.given(axis.key)
    if equals:
        limits = read_values("--along", axis.key, names)
        for limit in sorted(limits, key=axis.read, reverse=True):
            attempt(limit)
    else:
        loosest = attempt(own if axis.sizes_the_cluster else axis.none)
        if loosest.cost:
            _explore(axis, own, tried, attempt, points)
    return Points(efficient(tried, axis) or tried[:1], own)


def efficient(points: list[Point], axis: LimitAxis) -> list[Point]:
    """Keep each design whose objective beats all those under tighter limits."""
    kept: list[Point] = []
    solved = [point for point in points if point.design.cost]
    for point in sorted(solved, key=lambda each: _order(each, axis)):
        if not kept or score(point.design) > raised(score(kept[-1].design), TIE):
            kept.append(point)
    return kept


def _order(point: Point, axis: LimitAxis) -> tuple[float, float, float]:
    return axis.reached(point.design), -score(point.design), axis.read(point.settings[axis.key])


def _explore(
    axis: LimitAxis, own: Any, tried: list[Point], attempt: Callable[[Any], Design], wanted: int
) -> None:
    top = axis.reached(tried[0].design)
    if tried[0].settings[axis.key] == axis.none:
        # Replace "no limit" with a round limit that `--set` takes, and try the user's own too.
        if attempt(axis.write(top, top * 1.01)).cost:
            del tried[0]
        if own is not None and axis.read(own) < top:
            attempt(own)
    misses = 0
    while len(tried) < wanted * SOLVES_PER_POINT and not interrupted():
        known, intervals = len(efficient(tried, axis)), _open_intervals(tried, axis)
        if known >= wanted or not intervals:
            return
        low, high = max(intervals, key=lambda each: math.log(each[1] / each[0]) * each[2])[:2]
        if misses < PATIENCE:
            attempt(axis.write(low**0.6 * high**0.4, low**0.4 * high**0.6))
        else:
            attempt(axis.write(high * (1 - RESOLUTION / 2), high * (1 - RESOLUTION / 10)))
        # Never take two small steps in a row: each could find a barely different design.
        misses = misses + 1 if len(efficient(tried, axis)) == known and misses < PATIENCE else 0


def _open_intervals(tried: list[Point], axis: LimitAxis) -> list[tuple[float, float, float]]:
    """List (low, high, weight). The tightest weighs double, so that the front's end is found."""
    settled = sorted(
        (axis.reached(point.design) if point.design.cost else 0.0, axis.read(limit))
        for point in tried
        for limit in point.settings.values()
    )
    # Two limits with the same objective have nothing better between them.
    settled = sorted(settled + _plateaus(tried, axis))
    least = next((start for start, _ in settled if start), 0.0)
    if settled[0][0]:
        settled.insert(0, (0.0, max(least / 8, axis.least)))
    intervals, low = [], 0.0
    for (_, end), (high, _) in pairwise(settled):
        low = max(low, end)
        if high > low * (1 + RESOLUTION):
            intervals.append((low, high, 2.0 if high == least else 1.0))
    return intervals


def _plateaus(tried: list[Point], axis: LimitAxis) -> list[tuple[float, float]]:
    solved = sorted(_order(point, axis) for point in tried if point.design.cost)
    return [
        (start, limit)
        for (start, this_score, _), (_, next_score, limit) in pairwise(solved)
        if math.isclose(this_score, next_score, rel_tol=TIE)
    ]
