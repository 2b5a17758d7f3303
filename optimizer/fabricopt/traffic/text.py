"""A trace's figures in words."""

from fabricopt.text import Facts, count, labelled, number, paragraphs
from fabricopt.traffic.summary import MINUTE_S, LengthFigures
from fabricopt.traffic.trace import Trace

_UNITS_S = {"days": 86_400, "hours": 3600}


def trace_text(trace: Trace, width: int) -> str:
    return paragraphs([labelled([("Trace", trace.file), *trace_facts(trace)], width)])


def trace_facts(trace: Trace) -> Facts:
    summary = trace.summary
    rate, peak = summary.requests_per_s, summary.peak_requests_per_s
    if rate and peak:
        yield "Requests", f"{summary.requests:,} in {duration(summary.seconds)}"
        busiest = f", and {number(peak)} in the busiest minute" * (summary.seconds > MINUTE_S)
        yield "Rate", f"{number(rate)} requests/s{busiest}"
    else:
        yield "Requests", f"{summary.requests:,} at one time, so there is no rate"
    yield "Input", _lengths(summary.input_tokens)
    yield "Output", _lengths(summary.output_tokens)
    yield "Longest", f"{count(trace.longest_tokens, 'token')}, input plus output"
    if summary.prefix_reuse is None:
        yield "Prefix reuse", "not recorded"
    else:
        hits = f"{summary.prefix_reuse:.1%} of the input tokens"
        yield "Prefix reuse", f"{hits} would hit an unlimited cache"
    if (load := trace.sustained_requests_per_s) and load != rate:
        yield "As a load", f"{number(load)} requests/s, which it sustains at its busiest"


def duration(seconds: float) -> str:
    unit = next((name for name, size in _UNITS_S.items() if seconds >= 2 * size), "s")
    return f"{number(seconds / _UNITS_S.get(unit, 1))} {unit}"


def _lengths(tokens: LengthFigures) -> str:
    return f"mean {number(tokens.mean)} tokens, p50 {tokens.p50:,.0f}, p99 {tokens.p99:,.0f}"
