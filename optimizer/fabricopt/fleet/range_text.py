"""How far to trust a throughput: its range, the nearest measured run, and the margin bought."""

import math
import re
from collections.abc import Sequence

from fabricopt.design import Design
from fabricopt.design.proof import EvenChance
from fabricopt.design.ranking import (
    cost_name,
    demand_tokens_per_s,
    measure,
    objective_change,
    seeks_profit,
)
from fabricopt.fleet.result import NearestRun, Performance
from fabricopt.text import Facts, number, percent, usd_short

HOLDS = "8 times in 10"


def between(ends: Sequence[float]) -> str:
    """To three digits, since more would claim too much."""
    low, high = (number(float(f"{each:.3g}")) for each in ends)
    return f"{low} to {high}"


def with_range(tokens_per_s: float, ends: Sequence[float] | None) -> str:
    """A saved design may have no range."""
    text = f"{number(tokens_per_s)} tokens/s"
    if not ends:
        return text
    return f"{text} ({'held there by the storage' if math.isclose(*ends) else between(ends)})"


def widest(*performances: Performance | None) -> str:
    """Their ranges against their estimates, as in "-20% to +25%". Empty if none has a range."""
    known = ((x.tokens_per_s or 1, x.tokens_per_s_range or []) for x in performances if x)
    changes = [end / rate - 1 for rate, ends in known for end in ends]
    return f"{min(changes):+.0%} to {max(changes):+.0%}" if changes else ""


def time_range(performance: Performance, estimate: float) -> list[float]:
    """Of a training run's days or step time, which fall as its throughput rises."""
    rate, ends = performance.tokens_per_s or 0, performance.tokens_per_s_range or []
    return [estimate * rate / each for each in reversed(ends)]


def run_in_brief(run: NearestRun) -> str:
    return f"{_rate(run)} for {_setup(run)}, {run.conditions} ({_publisher(run)})"


def run_in_few_words(run: NearestRun) -> str:
    return f"{_rate(run)} for {_setup(run)} ({_publisher(run)})"


def run_in_full(run: NearestRun) -> str:
    dated = f" ({run.date})" * bool(run.date)
    return f"{_rate(run)} for {_setup(run)}; {run.layout}; {run.conditions}{dated}: {run.source}"


def nearest_runs(design: Design) -> list[tuple[str, NearestRun]]:
    """Each with the name of its workload, if the design has several."""
    if design.workloads[1:]:
        return [(x.name, run) for x in design.workloads if (run := x.performance.nearest_run)]
    run = design.performance.nearest_run if design.performance else None
    return [("", run)] if run else []


def confidence_of(design: Design) -> str:
    """As words to follow a figure that is counted on, or nothing where no margin is bought."""
    return f" at {_chance(design.margin.confidence)} confidence" if design.margin else ""


def margin_facts(design: Design) -> Facts:
    if not (margin := design.margin):
        return
    shares = " to ".join(dict.fromkeys(map(percent, margin.counted_shares)))
    text = f"for {_chance(margin.confidence)} confidence, {shares} of the estimate is counted on"
    yield "Margin", "; ".join(filter(None, [text, _price(design)]))


def may_miss_demand(design: Design) -> bool:
    """Whether the range reaches below it, with no margin asked for."""
    ends = design.performance and design.performance.assured_range
    demand = demand_tokens_per_s(design)
    return bool(ends and demand and ends[0] < demand * (1 - 1e-6) and not design.margin)


def _price(design: Design) -> str:
    if not (design.margin and (even := design.margin.at_even_chance)):
        return ""
    return price_against(design, even, "that", "50%")


def price_against(design: Design, even: EvenChance, what: str, plain: str) -> str:
    """What a requirement costs, given the best design without it."""
    is_demand = demand_tokens_per_s(design) and not seeks_profit(design)
    if design.objective.name != "min-cost" and not is_demand:
        if (gain := objective_change(design, even.objective)) != "tie":
            way = f"at {plain}" if plain[0].isdigit() else plain
            return f"{way}, the best design would count {gain} {measure(design)}"
    elif (more_usd := (design.cost_usd or 0) - (even.cost_usd or 0)) >= 1:
        share = percent(more_usd / max(even.cost_usd or 0, 1))
        added = f"{usd_short(more_usd)} ({share}) to the {cost_name(design)}"
        return f"against {plain}, {what} adds {added}"
    return f"{what} costs nothing here"


def _chance(confidence: float) -> str:
    return f"{100 * confidence:.6g}%"


def _publisher(run: NearestRun) -> str:
    """A link to a file at a commit is wider than a screen, so only its home is named."""
    repository = re.match(r"https://(github\.com/[^/]+/[^/]+)|https?://([^/]+)", run.source)
    return repository[1] or repository[2] if repository else run.source


def _rate(run: NearestRun) -> str:
    return f"{number(run.tokens_per_s_per_gpu)} tokens/s a GPU"


def _setup(run: NearestRun) -> str:
    return f"{run.model} {run.dtype} on {run.gpus:,} x {run.gpu}"
