"""The page on a replay, and its charts of latency against load."""

from collections.abc import Iterator
from itertools import zip_longest

from fabricopt.design import Design
from fabricopt.replay import text
from fabricopt.replay.result import Bound, LoadCurve, LoadPoint, Replay
from fabricopt.report.charts import (
    ChartAxis,
    Mark,
    Plot,
    Series,
    compact,
    fitting_axis,
    linear_axis,
)
from fabricopt.report.rendering import render
from fabricopt.text import joined, number

LABEL_PERCENT = 9  # of a chart's height
_TITLES = {"ttft": "Time to the first token", "tpot": "Time per output token"}
_FIGURES = ("p50", "p99", "mean", "p90", "p95")  # the first two always, the others if bound


def replay_html(replay: Replay, design: Design) -> str:
    charts = {x.name: load_charts(x.by_load, x.slo) if x.by_load else [] for x in replay.workloads}
    return render("replay.html", design, replay=replay, charts=charts, text=text)


def load_charts(curve: LoadCurve, bounds: list[Bound]) -> list[Plot]:
    """An overloaded pool has no steady latency, so those loads are not drawn."""
    points = [each for each in curve.points if not each.overloaded]
    highest = curve.highest_requests_per_s
    x = linear_axis("Requests per second", (each.requests_per_s for each in points), compact)
    plots = []
    for name, title in _TITLES.items():
        keys = {each.key.partition("_")[2] or "mean": each for each in bounds if name in each.key}
        figures = [each for each in _FIGURES if each in (*_FIGURES[:2], *keys)]
        series = [each for figure in figures if (each := _series(points, name, figure)).marks]
        limits = {figure: each.limit_ms for figure, each in keys.items()}
        if series:
            values = [mark.y for each in series for mark in each.marks]
            y = fitting_axis("ms", [*values, *limits.values()], compact)
            levels = list(_levels(limits, y))
            edge = (highest, f"holds up to {number(highest)}") if highest else None
            plots.append(Plot(f"{title}, ms", x, y, series, bound=edge, levels=levels))
    return plots


def _series(points: list[LoadPoint], name: str, figure: str) -> Series:
    pairs = ((x.requests_per_s, getattr(getattr(x, f"{name}_ms"), figure)) for x in points)
    marks = [
        Mark(rate, ms, f"{figure}: {number(ms)} ms at {number(rate)} requests/s")
        for rate, ms in pairs
        if ms is not None
    ]
    return Series(figure, marks)


def _levels(limits_ms: dict[str, float], axis: ChartAxis) -> Iterator[tuple[float, str]]:
    """Limits that lie too close for a label each share one, on the highest of them."""
    rising, names = sorted(limits_ms.items(), key=lambda each: each[1]), []
    for (name, ms), above in zip_longest(rising, rising[1:]):
        names.append(name)
        if above and axis.at(above[1]) - axis.at(ms) < LABEL_PERCENT:
            yield ms, ""
        else:
            yield ms, f"limit on the {joined(names)}"
            names = []
