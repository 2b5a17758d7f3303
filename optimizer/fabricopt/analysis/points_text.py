"""The tables that `compare`, `sweep` and `pareto` print."""

import shlex
from collections.abc import Iterable, Iterator

from fabricopt.analysis.choices import RULES, WAIVE
from fabricopt.analysis.pareto_text import front
from fabricopt.analysis.points import Point, Points, has_loads
from fabricopt.analysis.verdict import standing, too_close_to_call, verdict
from fabricopt.design import Design, ranking
from fabricopt.design.answer import PREDICTION
from fabricopt.design.groups import by_group
from fabricopt.design.rules_text import standing as rules_standing
from fabricopt.fleet.range_text import HOLDS, between, widest
from fabricopt.money.against import difference
from fabricopt.network.result import Network
from fabricopt.network.text import all_to_all
from fabricopt.text import (
    WIDTH,
    count,
    labelled,
    number,
    paragraphs,
    percent,
    signed_usd,
    table,
    usd_short,
    wrap,
    written,
)

MOST_NAMED = 6
_MARKS = {
    "*": "Rails are not joined: traffic between them must pass through the servers.",
    "!": "NOT ORDERABLE: this uses hardware that cannot be bought as designed.",
    "?": "Stopped early, so a better design may exist.",
    "~": "Too close to call against the best.",
}
_ROUTING_KEYS = {"network.protocol", "network.routing", "network.queue_pairs"}
_ONE_PATH = "none is needed, as there are no parallel paths"
_VS_BEST = "", "vs best"
_RANGE = "", "Range"


Cells = dict[tuple[str, str], str]  # by the two lines of each column's heading


def compare_table(result: Points, width: int = WIDTH) -> str:
    points = result.points
    (key,) = points[0].settings
    rows = [_network(point.design) | _figures(point.design) for point in points]
    if key == "network.link_speed":  # with other keys the table has no room for this column
        rows = [_bandwidth(point.design) | row for point, row in zip(points, rows, strict=True)]
    legend = [(point.label, " ".join(_long_description(point, points))) for point in points]
    finding = []
    if found := verdict(points):
        finding = [found.headline, *found.reasons]
        for row, point in zip(rows, points, strict=True):
            row[_VS_BEST] = _vs_best(point.design, found.best.design)
    return _page(points, f"for each {key}", rows, legend, width, finding)


def sweep_table(result: Points, width: int = WIDTH) -> str:
    """Each design has a letter. `A > B` marks a change from the row above along the last key."""
    points = result.points
    names, legend = _lettered(points)
    rows = []
    for n, (point, name) in enumerate(zip(points, names, strict=True)):
        others, others_above = ([*points[k].settings.values()][:-1] for k in (n, n - 1))
        above = names[n - 1] if n and others == others_above else name
        cell = name if above == name or "stopped" in (above, name) else f"{above} > {name}"
        rows.append(_bandwidth(point.design) | _figures(point.design) | {("", "Design"): cell})
    keys = " and ".join(points[0].settings)
    return _page(points, f"for each {keys}", rows, legend, width)


def pareto_table(result: Points, width: int = WIDTH) -> str:
    designs = front(result)
    points = designs.points or result.points
    axis, key = designs.axis, designs.axis.key
    names, legend = _lettered(points)
    rows = []
    for design, name in zip((each.design for each in designs.points), names, strict=False):
        shown = key != "size.power"  # which has its column already
        reached = {(axis.title, "reached"): axis.shown(design)} if shown else {}
        behind = {("vs", designs.baseline): designs.standing(design)}
        figures = _bandwidth(design) | _figures(design)
        rows.append(reached | figures | behind | {("", "Design"): name})
    return _page(points, f"under each limit on {key}", rows, legend, width, designs.sentences())


TABLES = {"compare": compare_table, "sweep": sweep_table, "pareto": pareto_table}


def warnings(result: Points) -> Iterator[str]:
    """Give each warning once, and name its points unless it applies to all of them."""
    solved = result.solved
    for warning, about in result.labels_by_warning().items():
        more = f" and {len(about) - MOST_NAMED:,} more" if len(about) > MOST_NAMED else ""
        named = ("; " if len(solved[0].settings) > 1 else ", ").join(about[:MOST_NAMED])
        yield f"{named}{more}: {warning}" if about else warning
    references = {
        tuple(each.reference_tokens_per_s_per_gpu for each in point.design.workloads)
        for point in solved
        if point.design.objective.name != "min-cost"
    }
    if len(references) > 1:
        yield (
            "The objectives of these points do not compare: each weighs a workload by the best "
            "tokens/s per GPU that is open to it there. Compare each workload's tokens/s instead."
        )
    if stopped := sum(point.design.status == "stopped" for point in result.points):
        yield f"{count(stopped, 'point')} of {len(result.points):,} stopped before any design."


def _page(
    points: list[Point],
    subject: str,
    rows: list[Cells],
    legend: list[tuple[str, str]],
    width: int,
    finding: Iterable[str] = (),
) -> str:
    designs = [point.design for point in points]
    goals = {ranking.goal(each) for each in [x for x in designs if x.cost] or designs}
    goal = f"design with the {goals.pop()}" if len(goals) == 1 else "best design"
    if max(map(len, _table(points, rows))) > width:  # a note gives the widest range
        rows = [{column: x for column, x in row.items() if column != _RANGE} for row in rows]
    blocks = [
        wrap(f"{designs[0].name}: the {goal} {subject}.", width),
        _table(points, rows),
        wrap(" ".join(finding), width),
        [line for text in _notes(designs, rows) for line in wrap(text, width)],
        labelled(legend, width),
    ]
    return paragraphs(blocks)


def _lettered(points: list[Point]) -> tuple[list[str], list[tuple[str, str]]]:
    """A name for each point's design, and the legend of those names."""
    letters: dict[str, str] = {}
    causes: dict[tuple[str, ...], tuple[str, str]] = {}
    legend = []
    for point in points:
        design = point.design
        if design.cost and design.summary not in letters:
            letters[design.summary] = _letter(len(letters))
            legend.append((letters[design.summary], _description(point)))
        elif design.status == "infeasible":
            cause = tuple(conflict.message for conflict in design.conflicts)
            causes.setdefault(cause, ("none", f"{point.label}: {_description(point)}"))
    names = [letters.get(point.design.summary) or _status_word(point.design) for point in points]
    return names, [*legend, *causes.values()]


def _letter(index: int) -> str:
    """A to Z, then AA."""
    return (_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _status_word(design: Design) -> str:
    return "stopped" if design.status == "stopped" else "none"


def _table(points: list[Point], rows: list[Cells]) -> list[str]:
    if not any(point.design.cost for point in points):
        return ["No value has a design."]
    columns = list(dict.fromkeys(c for row in sorted(rows, key=len, reverse=True) for c in row))
    keys = [key.rpartition(".") for key in points[0].settings]
    # One word names a lone key, which the title spells out.
    headings = [(group.rpartition(".")[2] * (len(keys) > 1), last) for group, _, last in keys]
    lines = [list(line) for line in zip(*headings, *columns, strict=True)]
    if len(keys) == 1:
        lines[1][0] = lines[1][0].removeprefix("max_")
    for point, row in zip(points, rows, strict=True):
        *values, last = map(written, point.settings.values())
        marked = f"{last} {_marks(point.design)}".rstrip()
        lines.append([*values, marked, *(row.get(column, "-") for column in columns)])
    return [line for line in table(lines, "<" * len(keys) + ">" * len(columns)) if line]


def _vs_best(design: Design, best: Design) -> str:
    if not design.cost:
        return _status_word(design)
    return standing(design, best) + "~" * too_close_to_call(design, best)


def _bandwidth(design: Design) -> Cells:
    if not design.network:
        return {}
    return {("Gb/s", "a GPU"): "+".join(number(x.gbps_per_gpu or 0) for x in by_group(design))}


def _network(design: Design) -> Cells:
    if not design.network:
        return {}
    optics = (x for x in design.bom if x.category == "transceiver" and x.network == "compute")
    return {
        ("", "Switches"): f"{sum(x.network.switches for x in by_group(design) if x.network):,}",
        ("", "Optics"): f"{sum(line.quantity for line in optics):,}",
    }


def _figures(design: Design) -> Cells:
    if not (cost := design.cost):
        return {}
    figures = {
        ("Power", "kW"): number(cost.power_kw),
        ("Network", "cost"): usd_short(cost.network_usd),
    }
    by_capex, cost_usd = design.by_purchase, design.cost_usd or 0
    rate = design.performance.assured_tokens_per_s if design.performance else None
    total = {("Cluster", "price" if by_capex else "TCO"): usd_short(cost_usd)}
    if rate is None:
        return figures | total
    if has_loads(design):
        return figures | total | _of_loads(design)
    # As in the objective, tokens beyond a demand count for nothing.
    counted = min(rate, ranking.demand_tokens_per_s(design) or rate)
    return figures | {
        ("", "Tokens/s"): number(rate),
        **_range(design),
        ("Tokens/s", "per $1M"): number(1e6 * counted / cost_usd) if cost_usd else "-",
    }


def _range(design: Design) -> Cells:
    return {_RANGE: text} if (text := widest(design.performance)) else {}


def _of_loads(design: Design) -> Cells:
    assert design.cost and design.performance
    value = design.objective.value or 0
    cells = {("Load", "multiple"): f"{design.performance.load_multiple:.3f}"}
    if not design.margin:  # which the multiple already allows for
        cells |= _range(design)
    if ranking.seeks_profit(design):
        return {("", "Profit"): signed_usd(value)}
    if design.objective.name == "tokens-per-dollar":
        return cells | {("Tokens/s", "per $1M"): number(1e6 * value)}
    return cells | {("$ per 1M", "tokens"): f"{design.cost.usd_per_million_tokens:#.3g}"}


def _marks(design: Design) -> str:
    unjoined, stopped = design.has_unjoined_rails, design.status == "feasible"
    return "*" * unjoined + "!" * (not design.orderable) + "?" * stopped


def _notes(designs: list[Design], rows: list[Cells]) -> Iterator[str]:
    used = "".join([*map(_marks, designs), *(row.get(_VS_BEST, "") for row in rows)])
    yield from (f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used)
    if any(design.cost and design.cost.estimated_share for design in designs):
        yield "Some prices are estimates; give yours with --prices."
    if any(design.pools for design in designs):
        yield PREDICTION
    if text := widest(*(design.performance for design in designs)):
        yield f"The range that holds a real throughput {HOLDS} is at most {text}."


def _long_description(point: Point, points: list[Point]) -> Iterator[str]:
    """A design, its range, its routing if that matters, and what it changes against the first."""
    yield _description(point)
    design = point.design
    if design.performance and (ends := design.performance.assured_range):
        yield f"Range: {between(ends)} tokens/s."
    routings = {_routing(each.design) for each in points if each.design.network} - {_ONE_PATH}
    if design.network and (len(routings) > 1 or point.settings.keys() & _ROUTING_KEYS):
        yield f"Routing: {_routing(design)}."
    if design.rules and point.settings.keys() & {RULES, WAIVE}:
        yield f"Rules: {rules_standing(design)}."
    first = next((each for each in points if each.design.cost), point)
    if design.cost and first is not point:
        yield f"Against {first.label}: {difference(design, first.design)}."


def _routing(design: Design) -> str:
    networks = filter(None, (each.network for each in by_group(design)))
    return "; ".join(dict.fromkeys(_spreading(x) for x in networks if x.routing)) or _ONE_PATH


def _spreading(network: Network) -> str:
    if (share := network.load_balancing_efficiency or 1) < 1:
        return f"{network.load_balancing}, at the stated {percent(share)} of link speed"
    if network.routing == "ecmp" and network.protocol == "infiniband":
        return "static routes"
    pairs = network.timed_as.queue_pairs if network.timed_as else 0
    return f"{network.load_balancing}" + f" with {count(pairs, 'queue pair')}" * bool(pairs)


def _description(point: Point) -> str:
    design = point.design
    if reasons := " ".join(conflict.message for conflict in design.conflicts):
        return f"No design: {reasons}"
    if design.status == "infeasible":
        flags = (shlex.quote(f"{key}={written(value)}") for key, value in point.settings.items())
        return f"No design. For the cause, solve with --set {' --set '.join(flags)}"
    summary, network = design.summary.removesuffix("."), design.network
    # A direct family can be cheap because it is thin, which no column of a network alone shows.
    if network and network.graph and not design.fabrics and network.all_to_all_share is not None:
        return f"{summary}; {all_to_all(network.all_to_all_share)}."
    return f"{summary}."
