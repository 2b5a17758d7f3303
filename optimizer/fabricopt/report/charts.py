"""The geometry of bar charts and plots.

Places are percentages of the width, so a chart fits any page while its text keeps one size.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

WIDE_RATIO = 5
MOST_TICKS = 8  # that a phone has room for


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    estimated: float = 0.0  # the part of `value` at estimated prices
    marked: bool = False
    aside: str = ""


@dataclass(frozen=True)
class Bars:
    title: str
    unit: str
    rows: Sequence[Bar]
    note: str = ""

    def width(self, value: float) -> float:
        longest = max(row.value for row in self.rows)
        return 100 * max(value, 0) / longest if longest > 0 else 0.0


@dataclass(frozen=True)
class ChartAxis:
    title: str
    ticks: list[tuple[float, str]]
    low: float
    high: float
    logarithmic: bool = False

    def at(self, value: float) -> float:
        if self.logarithmic:
            return 100 * math.log(value / self.low) / math.log(self.high / self.low)
        return 100 * (value - self.low) / (self.high - self.low)


def linear_axis(title: str, values: Iterable[float], write: Callable[[float], str]) -> ChartAxis:
    """An axis between two round numbers, which always includes zero."""
    ends = [0.0, *values]
    span = max(ends) - min(ends) or 1.0
    decade = 10.0 ** math.floor(math.log10(span / 5))
    step = next(decade * each for each in (1, 2, 5, 10) if decade * each * 5 >= span * (1 - 1e-9))
    first = math.floor(min(ends) / step + 1e-9)
    last = max(math.ceil(max(ends) / step - 1e-9), first + 1)
    ticks = [(n * step, write(n * step)) for n in range(first, last + 1)]
    return ChartAxis(title, ticks, first * step, last * step)


def fitting_axis(title: str, values: Sequence[float], write: Callable[[float], str]) -> ChartAxis:
    """A logarithmic axis if the values span a wide range, and otherwise a linear one."""
    least, most = min(values), max(values)
    if least <= 0 or most < WIDE_RATIO * least:
        return linear_axis(title, values, write)
    decades = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    marks = [each * 10.0**decade for decade in decades for each in (1, 2, 5)]
    low = max(each for each in marks if each <= least * (1 + 1e-9))
    high = min(each for each in marks if each >= most * (1 - 1e-9))
    ticks = [each for each in marks if low <= each <= high]
    if len(ticks) > MOST_TICKS:
        powers = [each for each in marks[::3] if low <= each <= high]
        ticks = powers[:: math.ceil(len(powers) / MOST_TICKS)]
    labelled = [(each, write(each)) for each in ticks]
    return ChartAxis(f"{title} (logarithmic scale)", labelled, low, high, logarithmic=True)


def category_axis(title: str, labels: Sequence[str]) -> ChartAxis:
    """Label i stands at i. Only as many are written as a phone has room for."""
    room = max(2, 36 // (max(map(len, labels)) + 2))
    ticks = list(enumerate(labels))[:: math.ceil(len(labels) / room)]
    return ChartAxis(title, [(float(n), label) for n, label in ticks], -0.5, len(labels) - 0.5)


def compact(value: float) -> str:
    """Write a tick's round number briefly, as in 20k."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def compact_usd(amount: float) -> str:
    return f"{'-' * (amount < 0)}${compact(abs(amount))}"


class Mark(NamedTuple):
    x: float
    y: float
    text: str
    ringed: bool = False


class Series(NamedTuple):
    label: str
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Plot:
    title: str
    x: ChartAxis
    y: ChartAxis
    series: Sequence[Series]
    note: str = ""
    bound: tuple[float, str] | None = None  # the place and label of a vertical line
    levels: Sequence[tuple[float, str]] = ()  # and of horizontal ones

    @cached_property
    def lines(self) -> list[str]:
        return [
            " ".join(f"{self.x.at(x):.2f},{100 - self.y.at(y):.2f}" for x, y, *_ in each.marks)
            for each in self.series
        ]


def indices_to_draw(count: int, most: int) -> list[int]:
    """Which of `count` things to draw: all of them, or the first few and the last."""
    return list(range(count)) if count <= most else [*range(max(most - 1, 1)), count - 1]
