"""A design's hardware, layout, performance, cost and limits, in a labelled phrase each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from fabricopt.design import Design
from fabricopt.design.groups import by_group, runs_side_by_side
from fabricopt.design.proof import Constraint
from fabricopt.design.ranking import FLOORS
from fabricopt.design.rules_text import rule_facts
from fabricopt.fleet.congestion_text import congestion_facts
from fabricopt.fleet.day import pools_of
from fabricopt.fleet.range_text import (
    between,
    confidence_of,
    margin_facts,
    run_in_brief,
    time_range,
    with_range,
)
from fabricopt.fleet.result import Performance, Pool, ScaleUp, WorkloadResult
from fabricopt.fleet.reuse_text import reuse_facts
from fabricopt.fleet.text import cache_hits, latencies, pool_label, pool_layout, survival_facts
from fabricopt.grouping import grouped
from fabricopt.growth.text import growth_facts
from fabricopt.money.text import money_facts, profit_facts
from fabricopt.network.text import fabric_facts
from fabricopt.site.text import service_facts
from fabricopt.tails.text import tail_facts
from fabricopt.text import Facts, count, joined, number, percent, usd_short

NO_LOSS = 0.001
LEAST_SHOWN = 0.005  # of a step


def facts(design: Design, brief: bool = False) -> Facts:
    """With `brief`, a table of the day has the workloads, and several fabrics get a line each."""
    yield from _hardware(design, brief)
    yield from service_facts(design)
    yield from reuse_facts(design)
    if not brief:
        yield from _workloads(design)
    yield from survival_facts(design)
    yield from congestion_facts(design)
    if runs_side_by_side(design):
        yield "Loads", _headroom(design)
    yield from tail_facts(design)
    yield from margin_facts(design)
    if cost := design.cost:
        if runs_side_by_side(design) and design.workloads[1:]:  # each has its own cost per token
            cost = replace(cost, usd_per_million_tokens=None)
        yield from money_facts(cost)
        yield from profit_facts(design)
    yield from growth_facts(design)
    yield from rule_facts(design)
    if design.constraints:
        yield "Binding", "; ".join(_binding(design)) or "no constraint is at its limit"
    if design.performance and design.performance.bottleneck:
        yield "Bottleneck", design.performance.bottleneck


def _hardware(design: Design, brief: bool) -> Facts:
    indent = "  " * bool(design.fabrics)
    for group in by_group(design):
        if (compute := group.compute) and (scale_up := group.scale_up):
            owned = sum(each.owned for each in compute.groups)
            share = f" ({'all' if owned == compute.servers else f'{owned:,}'} owned)" * bool(owned)
            servers = f"{compute.servers:,} x {compute.server}{share}, {count(compute.gpus, 'GPU')}"
            yield "Servers", f"{servers}; {_scale_up(scale_up)}"
        if group.network:
            own = islice(fabric_facts(group.network), 1 if brief and design.fabrics else None)
            yield from ((indent + label, text) for label, text in own)


def _workloads(design: Design) -> Facts:
    for each in design.workloads:
        yield "Workload", _workload(each)
        own = _running(design, pools_of(design, each), each.performance)
        yield from (("  " + label, text) for label, text in own)
    if design.performance and not design.workloads:
        yield from _running(design, design.pools, design.performance)


def _headroom(design: Design) -> str:
    assert design.performance
    performance, sure = design.performance, confidence_of(design)
    multiple = performance.load_multiple or 0
    text = f"they could all rise by {percent(multiple - 1)} on these pools{sure}"
    if multiple < 1 - NO_LOSS:
        text = f"only {percent(multiple)} of them can be carried{sure}"
    elif multiple < 1 + NO_LOSS:
        text = f"they cannot all rise any further{sure}"
    peaks = sum(max(each.load_tokens_per_s) for each in design.workloads)
    ends = " to ".join(f"{end / peaks:,.2f}x" for end in performance.assured_range or ())
    return text + f" (range {ends})" * bool(ends)


def _binding(design: Design) -> Iterator[str]:
    """Side by side, the workloads that one limit binds are named together."""
    binding = [each for each in design.constraints if each.binding]
    if not runs_side_by_side(design):
        yield from map(_limit, binding)
        return
    for name, alike in grouped(binding, lambda each: each.name.rpartition(".")[2]):
        if name == "demand":
            yield "the loads"
        elif alike[1:]:
            yield f"{name} of {joined([each.name.rpartition('.')[0] for each in alike])}"
        else:
            yield _limit(alike[0])


def _workload(result: WorkloadResult) -> str:
    if result.load_tokens_per_s:
        return f"{result.name}, with a peak of {number(max(result.load_tokens_per_s))} tokens/s"
    text = f"{result.name}, {percent(result.share)} of the time"
    if result.loss is None:
        return text
    if result.loss < NO_LOSS:
        return f"{text}; it loses nothing against a cluster built for it alone"
    return f"{text}; it loses {percent(result.loss)} against its own best, {result.alone}"


def _running(design: Design, pools: list[Pool], performance: Performance) -> Facts:
    for pool in pools:
        yield pool_label(pool), pool_layout(design, pool)
        if pool.step_ms and pool.role == "training":
            total_ms = sum(pool.step_ms.values())
            parts = sorted(pool.step_ms.items(), key=lambda part: -part[1])
            shown = ((name, ms / total_ms) for name, ms in parts if ms / total_ms >= LEAST_SHOWN)
            yield "A step", ", ".join(f"{name} {share:.0%}" for name, share in shown)
    if predicted := _performance(performance):
        yield "Predicted", predicted
    if performance.nearest_run:
        yield "Nearest run", run_in_brief(performance.nearest_run)
    if performance.days_to_train and performance.usd_to_train is not None:
        losses = ", ".join(f"{name} {percent(x)}" for name, x in (performance.losses or {}).items())
        days, price = number(performance.days_to_train), usd_short(performance.usd_to_train)
        ends = time_range(performance, performance.days_to_train)
        days += f" days ({between(ends)})" if ends else " days"
        yield "The run", f"{days} and {price} at full use, with the time lost to {losses}"


def _scale_up(scale_up: ScaleUp) -> str:
    sides = "x".join(map(str, scale_up.dimensions)) if len(scale_up.dimensions) > 1 else ""
    kind = f"{sides} {scale_up.topology}".lstrip()
    return f"{kind} domains of {scale_up.domain} at {number(scale_up.gb_s)} GB/s"


def _performance(performance: Performance) -> str:
    rate, exposed = performance.tokens_per_s, performance.exposed_communication
    phrases = [
        "" if rate is None else with_range(rate, performance.tokens_per_s_range),
        latencies(performance),
        cache_hits(performance),
        "" if exposed is None else f"exposed communication {percent(exposed)}",
    ]
    return ", ".join(filter(None, phrases))


def _limit(constraint: Constraint) -> str:
    name, value, limit = constraint.name, constraint.value, constraint.limit
    sign = ">=" if name in FLOORS else "<="
    if constraint.unit.lower() in ("usd", "$"):
        return f"{name} {usd_short(value)} {sign} {usd_short(limit)}"
    if constraint.unit == ":1":
        return f"{name} {number(value)}:1 {sign} {number(limit)}:1"
    return f"{name} {number(value)} {sign} {number(limit)} {constraint.unit}".rstrip()
