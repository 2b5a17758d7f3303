"""The first page: what to buy, what it gives, and how far to trust that."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fabricopt.design import Design
from fabricopt.design.groups import by_group, runs_side_by_side
from fabricopt.design.proof import Constraint
from fabricopt.design.ranking import FLOORS, demand_tokens_per_s, goal, ranked_by, seeks_profit
from fabricopt.fleet.range_text import (
    HOLDS,
    between,
    confidence_of,
    margin_facts,
    nearest_runs,
    time_range,
    widest,
)
from fabricopt.fleet.result import Performance
from fabricopt.network.result import Network
from fabricopt.network.text import link_name
from fabricopt.text import count, joined, number, percent, signed_usd, usd_short

_PREDICTED = {  # the requirements that rest on the performance model
    "tpot": "Time per output token (TPOT)",
    "ttft": "Time to first token (TTFT)",
    **{
        f"{name}_p{n}": f"{name.upper()}, {n}th percentile"
        for name in ("tpot", "ttft")
        for n in (50, 90, 95, 99)
    },
    "step_time": "Time per training step",
    "time_to_train": "Time to train",
    "demand": "Demand",
}
_COUNTED = {
    "budget": "Budget",
    "power": "Power limit",
    "max_gpus": "GPU limit",
    "model_load_time": "Time to load the model",
    "checkpoint_time": "Time to save a checkpoint",
    "storage_capacity": "Storage capacity",
}


class Tile(NamedTuple):
    label: str
    key: str  # in design.json
    text: str
    note: str


class LimitBar(NamedTuple):
    label: str
    value: str
    bound: str
    share: float  # the value divided by the bound
    likely: list[float]  # the ends of its range, likewise divided. Empty if it has none
    at_risk: bool  # that range reaches past its bound


class Decision:
    def __init__(self, design: Design) -> None:
        self.purchase = _purchase(design)
        self.result = _result(design)
        self.figures = list(_figures(design))
        self.use = _use(design)  # a note, if two of the figures assume different utilization
        self.limits = list(_limits(design))
        self.trust = list(_trust(design))
        self.margin = dict(margin_facts(design)).get("Margin")
        self.nearest_runs = nearest_runs(design)


def _purchase(design: Design) -> str:
    return " ".join([*map(_group, by_group(design)), *_retired(design)])


def _group(group: Design) -> str:
    compute, network = group.compute, group.network
    assert compute and network
    kind = "server" if compute.nodes == compute.servers else "rack"
    owned, noun = sum(each.owned for each in compute.groups), f"{compute.server} {kind}"
    verb, gpus = "Buy" if group.orderable else "On paper, build", count(compute.gpus, "GPU")
    if not owned:
        servers = f"{verb} {count(compute.servers, noun)} ({gpus})"
    elif more := compute.servers - owned:
        servers = f"Keep {count(owned, noun)} and buy {more:,} more ({gpus} in all)"
    else:
        servers = f"Keep {count(owned, noun)} ({gpus})"
    if not network.switches:
        between = f" between {kind}s" * (compute.servers > 1)
        return f"{servers}, with no GPU fabric{between}."
    bandwidth = f"{number(group.gbps_per_gpu or 0)}\N{NO-BREAK SPACE}Gb/s for each GPU"
    return f"{servers}, joined by {_fabric(network)} at {bandwidth}."


def _retired(design: Design) -> list[str]:
    parts = design.reuse.parts if design.reuse else []
    idle = [f"{x.idle:,} x {x.part}" for x in parts if x.kind == "server" and x.idle]
    return [f"Retire {joined(idle)}."] if idle else []


def _fabric(network: Network) -> str:
    models = network.switches_by_model.items()
    switches = " and ".join(count(n, f"{name} switch", f"{name} switches") for name, n in models)
    topology = "Clos" if network.topology == "clos" else network.topology
    return f"a {topology} {link_name(network)} fabric of {switches}"


def _result(design: Design) -> str:
    cost, performance = design.cost, design.performance
    assert cost and performance
    purchase = "nothing" if design.buys_nothing else usd_short(cost.capex_usd)
    price = (
        f"It costs {purchase} to buy, and {usd_short(cost.tco_usd)} in all over "
        f"{cost.years:g}\N{NO-BREAK SPACE}year{'s' * (cost.years != 1)}."
    )
    if seeks_profit(design):
        profit_usd = design.objective.value or 0
        outcome = "make a profit of" if profit_usd >= 0 else "lose"
        return f"{price} It is predicted to {outcome} {usd_short(abs(profit_usd))} in that time."
    if runs_side_by_side(design):
        return f"{price} It is predicted to carry {_loads(design)}."
    if design.workloads:
        return f"{price} It is shared by {count(len(design.workloads), 'workload')}."
    if performance.days_to_train:
        days = number(performance.days_to_train)
        likely = _likely(time_range(performance, performance.days_to_train), " ({})")
        return f"{price} It is predicted to finish the training run in about {days} days{likely}."
    if performance.tokens_per_s:
        verb = "train on" if performance.step_time_s else "serve"
        rate = number(float(f"{performance.tokens_per_s:.3g}"))
        likely = _likely(performance.tokens_per_s_range, " ({})")
        return f"{price} It is predicted to {verb} about {rate} tokens a second{likely}."
    return f"{price} No workload was given, so no performance is predicted."


def _likely(ends: list[float] | None, form: str = "; {}") -> str:
    return form.format(f"{between(ends)}, {HOLDS}") if ends else ""


def _loads(design: Design) -> str:
    assert design.performance
    multiple, workloads = design.performance.load_multiple or 0, len(design.workloads)
    loads = (
        f"the loads of {workloads} workloads side by side" if workloads > 1 else "the day's load"
    )
    loads += confidence_of(design)
    return loads if multiple > 1 - 1e-6 else f"only {percent(multiple)} of {loads}"


def _figures(design: Design) -> Iterator[Tile]:
    cost, performance = design.cost, design.performance
    assert cost and performance
    use = f"at {percent(cost.utilization)} use"
    tokens = "trained tokens" if performance.step_time_s else "output tokens"
    has_loads = runs_side_by_side(design)
    if design.workloads and not has_loads:
        tokens, use = "all workloads, averaged over time", f"{use}, all workloads"
    demand = None if has_loads else demand_tokens_per_s(design)
    counted = f"{use}, for the demand of {number(demand)} tokens/s" if demand else use
    running = f"with {usd_short(cost.opex_usd_per_year)} a year to run"
    fabric = f"{percent(cost.network_usd / (cost.capex_usd or 1))} of the purchase"
    has_fabric = any(each.network and each.network.switches for each in by_group(design))
    if design.reuse and not cost.network_usd:
        fabric = "all of it is owned"
    bought = "all that is not owned" if design.reuse else "everything in the bill"
    tokens += _likely(performance.tokens_per_s_range)
    days = "predicted; with downtime" + _likely(
        time_range(performance, performance.days_to_train or 0)
    )
    run = "predicted; at 100% use, with no idle time"
    wanted: list[tuple[str, str, Callable[[float], str], str]] = [
        ("Purchase price", "cost.capex_usd", usd_short, bought),
        (f"{cost.years:g}-year cost (TCO)", "cost.tco_usd", usd_short, running),
        ("GPU fabric", "cost.network_usd", usd_short, fabric if has_fabric else "none is bought"),
        ("Tokens per second", "performance.tokens_per_s", number, f"predicted; {tokens}"),
        ("Per million tokens", "cost.usd_per_million_tokens", usd_short, f"predicted; {counted}"),
        ("Power", "cost.power_kw", lambda kw: f"{number(kw)} kW", "at the meter, with cooling"),
        ("Days to train", "performance.days_to_train", number, days),
        ("Cost of the run", "performance.usd_to_train", usd_short, run),
        ("GPU compute in use (MFU)", "performance.mfu", percent, "predicted"),
    ]
    if has_loads:  # the table of workloads has each one's tokens and their cost
        wanted = [each for each in wanted if "tokens" not in each[1]]
        note = f"predicted; how far all the loads could rise together{confidence_of(design)}"
        wanted.append(("Multiple of the loads", "performance.load_multiple", _times, note))
    if seeks_profit(design):
        wanted.append(("Revenue a year", "cost.revenue_usd_per_year", usd_short, use))
        wanted.append(("Profit", "objective.value", signed_usd, f"predicted; {ranked_by(design)}"))
    if design.reuse:
        wanted.append(("Reused", "reuse.saved_usd", usd_short, "what it would cost to buy"))
    if not performance.tokens_per_s:
        wanted.append(("Per GPU-hour", "cost.usd_per_gpu_hour", usd_short, use))
        wanted.append(("Switches", "network.switches", "{:,}".format, "in the GPU fabric"))
    for label, key, write, note in wanted:
        section, name = key.split(".")
        if (value := getattr(getattr(design, section), name)) is not None:
            yield Tile(label, key, write(value), note)


def _times(multiple: float) -> str:
    return f"{multiple:,.2f}\N{MULTIPLICATION SIGN}"


def _use(design: Design) -> str:
    cost, performance = design.cost, design.performance
    assert cost and performance
    if not performance.usd_to_train or cost.utilization == 1:
        return ""
    return (
        "The cost of the run pays only for its own days, as if the cluster were never idle. The "
        f"cost per million tokens also pays for standing idle {percent(1 - cost.utilization)} of "
        f"the time. On those terms the run costs "
        f"{usd_short(performance.usd_to_train / cost.utilization)}."
    )


def _limits(design: Design) -> Iterator[LimitBar]:
    assert design.performance
    for constraint in design.constraints:
        owner, _, name = constraint.name.rpartition(".")
        if not (label := (_PREDICTED | _COUNTED).get(name)):
            continue
        if name == "demand" and runs_side_by_side(design):
            label = "The loads' peaks, added up"
        own = (each.performance for each in design.workloads if each.name == owner)
        ends = _ends(name, constraint.value, next(own, design.performance))
        likely, floor = [each / constraint.limit for each in ends], name in FLOORS
        at_risk = any(each < 1 - 1e-6 if floor else each > 1 + 1e-6 for each in likely)
        label += confidence_of(design) * (name == "demand")
        yield LimitBar(
            f"{owner}: {label}" if owner else label,
            _quantity(constraint, constraint.value),
            f"{'at least' if floor else 'at most'} {_quantity(constraint, constraint.limit)}",
            constraint.value / constraint.limit,
            likely,
            at_risk,
        )


def _ends(name: str, value: float, performance: Performance) -> list[float]:
    """Of a requirement's range. TPOT has only its mean error, and TTFT has neither."""
    if name == "demand":
        return performance.assured_range or []
    if name == "tpot" and (error := performance.expected_error):
        return [value * (1 - error), value * (1 + error)]
    return time_range(performance, value) if name in ("step_time", "time_to_train") else []


def _quantity(constraint: Constraint, value: float) -> str:
    if constraint.unit == "USD":
        return usd_short(value)
    return f"{number(value)}{' ' * constraint.unit[:1].isalpha()}{constraint.unit}"


def _trust(design: Design) -> Iterator[Tile]:
    gap, cost, performance = design.objective.gap, design.cost, design.performance
    assert cost and performance
    if gap is None:
        note = "The search stopped early, so a much better design may exist."
        yield Tile("Proved gap", "objective.gap", "none", note)
    else:
        text = percent(round(gap, 6))
        margin = f" by more than {text}" if round(gap, 6) else ""
        stopped = "" if design.status == "optimal" else "The search stopped early. "
        note = (
            f"{stopped}Under this model and these prices, no design on the solver's menus "
            f"beats it{margin} for {goal(design)}."
        )
        yield Tile("Proved gap", "objective.gap", text, note)
    if design.pools:
        text, note = widest(performance), "Performance is predicted, not measured."
        if text:
            note += f" The real figure is this close {HOLDS}, so this is no worst case."
        yield Tile(
            "Range of the throughput", "performance.tokens_per_s_range", text or "unknown", note
        )
    note = (
        "This much of the purchase price rests on estimates. Get quotes before you commit."
        if cost.estimated_share
        else "Every price is your own, or is listed with its source."
    )
    if design.buys_nothing:
        note = "Nothing is bought. The cost of support still rests on the prices of the parts."
    yield Tile("Estimated prices", "cost.estimated_share", percent(cost.estimated_share), note)
