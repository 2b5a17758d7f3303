"""Reads the traces that an instance names, and takes the loads that it leaves to them."""

from collections.abc import Callable

from fabricopt.instance.document import Document
from fabricopt.instance.keys import AnyWorkload, InstanceKeys
from fabricopt.serving.keys import ServingKeys
from fabricopt.text import number
from fabricopt.traffic.trace import Trace

_LENGTHS = {"input_tokens": 4000, "output_tokens": 1000}  # each with an example


def with_traces(
    keys: InstanceKeys, trace_at: Callable[[str, str], Trace], document: Document
) -> InstanceKeys:
    """`trace_at` takes a workload's dotted key and its trace's path."""
    given = keys.every_workload
    # Workloads that take turns have no loads, and neither do those under one demand.
    gives_loads = not (keys.size.demand_tokens_per_s or any(x.share for x in given.values()))

    def resolved(key: str, each: AnyWorkload) -> AnyWorkload:
        if not isinstance(each, ServingKeys):
            return each
        _check_one_source(each, key, document)
        if each.trace is None:
            return each
        trace = trace_at(key, each.trace) if isinstance(each.trace, str) else each.trace
        document.notes.extend(note for note in trace.notes if note not in document.notes)
        rate = each.requests_per_s
        if gives_loads and not (rate or each.demand):
            rate = _own_rate(trace, key, keys.size.says_how_much, document)
        return each.model_copy(update={"trace": trace, "requests_per_s": rate})

    found = {key: resolved(key, each) for key, each in given.items()}
    several = keys.workloads and {place: found[f"workloads.{place}"] for place in keys.workloads}
    return keys.model_copy(update={"workload": found.get("workload"), "workloads": several})


def _check_one_source(keys: ServingKeys, key: str, document: Document) -> None:
    for name, example in _LENGTHS.items():
        if keys.trace is None and getattr(keys, name) is None:
            fix = f"Add it, like `{name}: {example}`, or give a `trace`."
            raise document.error(f"{key}.{name}", f"missing. {fix}")
    clashing = [name for name in (*_LENGTHS, "prefix_reuse") if getattr(keys, name) is not None]
    if keys.trace is not None and clashing:
        raise document.error(
            f"{key}.{clashing[0]}",
            "`trace` gives the lengths and the prefix reuse already. Remove the trace, or "
            f"{' and '.join(clashing)}.",
        )


def _own_rate(trace: Trace, key: str, has_size: bool, document: Document) -> float | None:
    rate, summary = trace.sustained_requests_per_s, trace.summary
    if rate is None and not has_size:
        cause = f"the requests of {trace.file} all have one time, so it has no rate."
        raise document.error(f"{key}.trace", f"{cause} Add `requests_per_s`.")
    if rate and (peak := summary.peak_requests_per_s):
        kind = "mean" if rate == summary.requests_per_s else "highest sustained"
        document.note(
            f"The load is the {kind} rate of {trace.file}, {number(rate)} requests/s. Its busiest "
            f"minute has {number(peak)}. For another load, set {key}.requests_per_s."
        )
    return rate
