"""The page on a trace: its rate over time, its lengths, and what a cache would hit."""

import math

import numpy as np

from fabricopt.report.charts import Mark, Plot, Series, compact, fitting_axis, linear_axis
from fabricopt.report.rendering import render_page
from fabricopt.text import number, percent, printable
from fabricopt.traffic.reading import TraceFile
from fabricopt.traffic.text import duration, trace_facts
from fabricopt.traffic.trace import Trace
from fabricopt_models.arrays import Ints
from fabricopt_models.traffic.requests import Requests
from fabricopt_models.traffic.traced import TracedTraffic

MOST_BINS = 60
_BINS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 86_400)
_UNITS_S = {"Days": 86_400, "Hours": 3600, "Minutes": 60}
_PERCENTILES = (0, 1, *range(5, 100, 5), 99, 100)


def trace_pages(file: TraceFile) -> list[str]:
    """The figures and charts as HTML, and the charts alone as SVG."""
    trace, requests = Trace.of(file), file.requests
    charts = [
        _lengths("Prompt", requests.input_tokens),
        _lengths("Reply", requests.output_tokens),
    ]
    if trace.summary.seconds:
        charts.insert(0, _rate(requests))
        if trace.traffic.prefix_reuse:
            charts.insert(1, _hits(trace.traffic, len(requests)))
    name, facts = printable(file.name), list(trace_facts(trace))
    return [
        render_page(template, name=name, facts=facts, charts=charts, notes=file.notes)
        for template in ("trace.html", "trace.svg")
    ]


def _rate(requests: Requests) -> Plot:
    seconds = float(requests.arrival_s[-1])
    bin_s = next((x for x in _BINS_S if seconds / x <= MOST_BINS), seconds / MOST_BINS)
    bin_s = bin_s if seconds >= 5 else seconds / 5
    edges_s = np.append(np.arange(round(seconds / bin_s)) * bin_s, seconds)
    rates = np.histogram(requests.arrival_s, edges_s)[0] / np.diff(edges_s)
    unit = next((name for name, size in _UNITS_S.items() if seconds >= 3 * size), "Seconds")
    middles = (edges_s[:-1] + edges_s[1:]) / 2 / _UNITS_S.get(unit, 1)
    marks = [Mark(x, y, f"{number(y)} requests/s") for x, y in zip(middles, rates, strict=True)]
    return Plot(
        "Rate over time",
        linear_axis(f"{unit} from the first request", middles, compact),
        linear_axis("requests/s", rates, compact),
        [Series("", marks)],
        f"Each point is the mean over {duration(bin_s)}.",
    )


def _lengths(what: str, tokens: Ints) -> Plot:
    lengths = np.percentile(tokens, _PERCENTILES, method="inverted_cdf").tolist()
    marks = [
        Mark(length, each / 100, f"p{each}: {length:,.0f} tokens", ringed=each in (50, 99))
        for each, length in zip(_PERCENTILES, lengths, strict=True)
    ]
    return Plot(
        f"{what} lengths",
        fitting_axis("Tokens", lengths, compact),
        linear_axis("share of requests up to this long", [1], percent),
        [Series("", marks)],
        "The rings are p50 and p99.",
    )


def _hits(traffic: TracedTraffic, requests: int) -> Plot:
    rate = traffic.requests_per_s
    largest = float(traffic.reuse(rate).distance_tokens(rate).max())
    sizes = np.geomspace(10 ** math.floor(math.log10(traffic.input_tokens)), 2 * largest, 25)
    hits = traffic.hit_rate(sizes, rate)
    marks = [Mark(x, y, f"{y:.1%} with {x:,.0f} tokens") for x, y in zip(sizes, hits, strict=True)]
    whose = "the busiest stretch" if len(traffic.trace) < requests else "the trace"
    return Plot(
        "Hit rate against cache size",
        fitting_axis("Tokens in the cache", sizes.tolist(), compact),
        linear_axis("share of the input tokens", hits, percent),
        [Series("", marks)],
        f"Estimated for one LRU cache under {whose}, at {number(rate)} requests/s.",
    )
