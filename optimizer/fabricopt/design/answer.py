"""The one screen that `solve` prints."""

import math
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from fabricopt.design import Design
from fabricopt.design.facts import facts
from fabricopt.design.groups import runs_side_by_side
from fabricopt.design.proof import Alternative
from fabricopt.design.ranking import GOALS, demand_tokens_per_s, objective_change, seeks_profit
from fabricopt.fleet.day_text import day_table
from fabricopt.fleet.range_text import HOLDS, may_miss_demand
from fabricopt.grouping import grouped
from fabricopt.money.result import BomLine
from fabricopt.money.text import not_in_the_bill
from fabricopt.text import (
    WIDTH,
    change,
    labelled,
    paragraphs,
    percent,
    printable,
    table,
    unit_price,
    usd,
    usd_short,
    wrap,
)

SIDE_NETWORKS = ("storage", "in-band", "out-of-band")
_SUMMED = {"transceiver": "fabric optics", "cable": "fabric cables"}
_FOLDED = dict.fromkeys(("rack", "pdu"), "racks, with PDUs")
_FOLDED |= dict.fromkeys(("storage", "service"), "support nodes")
PREDICTION = "Performance is a model's prediction, not a measurement."
RANGED_PREDICTION = f"Performance is a model's prediction; a range holds {HOLDS}."
UNJOINED = "No switch joins its rails, so software must forward between them inside the servers."
LEAST_SHOWN = 0.01  # of a change in throughput


def answer(design: Design, width: int = WIDTH) -> str:
    opening = design.summary.removesuffix(".") + "."
    has_loads = runs_side_by_side(design)
    blocks = [
        [line for text in (opening, *_status(design)) for line in wrap(text, width)],
        _conflicts(design, width),
        labelled(facts(design, brief=has_loads), width),
        day_table(design, width) if has_loads else [],
        _bill(design) + (wrap(not_in_the_bill(design), width) if design.exclusions else []),
        _alternatives(design, width),
        wrap(" ".join(_caveats(design)), width),
    ]
    return paragraphs(blocks)


def _status(design: Design) -> list[str]:
    objective = design.objective
    goal = GOALS.get(objective.name, objective.name)
    gap = "no gap proved" if objective.gap is None else f"proved gap {_gap(objective.gap)}"
    took = f"{design.solver.seconds:.1f} s"
    status = {
        "optimal": f"Optimal for {goal}: {gap}, in {took}.",
        "feasible": f"Feasible, not proved best for {goal}: {gap} when stopped after {took}.",
        "infeasible": "Status: infeasible.",
        "stopped": f"Status: stopped after {took}. A longer search may find a design.",
    }[design.status]
    if design.orderable:
        return [status]
    return [status, f"NOT ORDERABLE: {design.why_not_orderable}."]


def _gap(gap: float) -> str:
    return percent(round(gap, 6) if gap > 0 else 0)


def _conflicts(design: Design, width: int) -> list[str]:
    lines = []
    for conflict in design.conflicts:
        lines += wrap(conflict.message, width, "- ")
        if conflict.achievable is not None:  # never wrapped, so that it can be pasted
            setting = shlex.quote(f"{conflict.key}={conflict.achievable}")
            lines.append(printable(f"    --set {setting}"))
    return lines


class _BillRow(NamedTuple):
    name: str
    kind: str = ""
    needed: str = ""
    to_buy: str = ""
    each: str = ""
    total: str = ""
    mark: str = ""


def _bill(design: Design) -> list[str]:
    if not design.bom or design.buys_nothing:
        return []
    rows = [_BillRow("Bill of materials", "", "Qty+spare", "To buy", "Each", "Total")]
    rows += [_bill_row(name, lines) for name, lines in grouped(design.bom, _group)]
    rows.append(_BillRow("  Total", total=usd(_total(design.bom))))
    if design.reuse:
        return table(rows, "<<>>>><")
    return table([(x.name, x.kind, x.needed, x.each, x.total, x.mark) for x in rows], "<<>>><")


def _group(line: BomLine) -> str:
    """Name a line's row. All but the servers and the GPU fabric's main parts are summed, to fit
    one screen."""
    if line.network == "compute":
        return _SUMMED.get(line.category, line.part)
    return _FOLDED.get(
        line.category, "side networks" if line.network in SIDE_NETWORKS else line.part
    )


def _bill_row(name: str, lines: list[BomLine]) -> _BillRow:
    first, *others = lines
    counted = [each for each in lines if each.category != "pdu"] or lines
    quantity, spares = sum(each.quantity for each in counted), sum(each.spares for each in counted)
    count = f"{quantity:,}+{spares:,}" if spares else f"{quantity:,}"
    to_buy = f"{sum(each.to_buy for each in counted):,}"
    total = usd(_total(lines)), _estimate_mark(lines)
    if others:
        alike = len({_FOLDED.get(x.category, x.category) for x in lines}) == 1
        return _BillRow(
            f"  {name}", f"{len(lines)} lines", count * alike, to_buy * alike, "", *total
        )
    kind = "IT watts" if first.category == "facility" else first.category
    return _BillRow(
        f"  {first.part}", kind, count, to_buy, unit_price(first.unit_price_usd), *total
    )


def _total(lines: list[BomLine]) -> float:
    return sum(line.total_usd for line in lines)


def _estimate_mark(lines: list[BomLine]) -> str:
    return "*" if any(line.price_basis == "estimate" and line.to_buy for line in lines) else ""


def _alternatives(design: Design, width: int) -> list[str]:
    if not design.alternatives:
        return []
    measure = GOALS.get(design.objective.name, "best objective").partition(" ")[2]
    lines = [f"Next best, by {measure} [and what differs]"]
    changes = [objective_change(design, other.objective) for other in design.alternatives]
    room = max(8, *map(len, changes)) if seeks_profit(design) else 8
    for other, shown in zip(design.alternatives, changes, strict=True):
        remarks = "; ".join(filter(None, [", ".join(other.differs_in), *_trade(design, other)]))
        label = f"{shown:>{room}}{_mark(other)} "
        lines += wrap(
            other.summary.removesuffix(".") + f" [{remarks}]" * bool(remarks), width, label
        )
    return lines


def _mark(other: Alternative) -> str:
    if other.rails_joined is False:
        return "^"
    return "~" if other.too_close_to_call else "=" if other.same_layout else " "


def _trade(design: Design, other: Alternative) -> Iterator[str]:
    """Note a saving or a change of speed that the objective does not show."""
    saving_usd = (design.cost_usd or 0) - (other.cost_usd or math.inf)
    if design.passed_over(other) and saving_usd > 0:
        yield f"would save {usd_short(saving_usd)}"
    rate = design.performance and design.performance.assured_tokens_per_s
    has_demand = demand_tokens_per_s(design) is not None
    if design.objective.name != "min-cost" or has_demand or not (rate and other.tokens_per_s):
        return
    if abs(other.tokens_per_s / rate - 1) >= LEAST_SHOWN:
        yield f"{change(other.tokens_per_s, rate)} tokens/s"


def _caveats(design: Design) -> list[str]:
    caveats = []
    if (cost := design.cost) and cost.estimated_share:
        share = percent(cost.estimated_share)
        caveats.append(f"* Estimated prices: {share} of the purchase; give yours with --prices.")
    elif cost and not design.buys_nothing:
        caveats.append("No price is an estimate.")
    if design.pools and design.performance:
        caveats.append(RANGED_PREDICTION if design.performance.tokens_per_s_range else PREDICTION)
    if may_miss_demand(design):
        caveats.append("The demand may be missed: size.confidence buys a margin.")
    if design.tails and design.alternatives:
        caveats.append("Only the best design was replayed.")
    marks = set(map(_mark, design.alternatives))
    if any(map(design.passed_over, design.alternatives)):
        caveats.append(
            f"^ A saving not taken. {UNJOINED} To allow it, set network.topology to rail-only."
        )
    elif "^" in marks:
        caveats.append(f"^ {UNJOINED}")
    if "~" in marks:
        caveats.append("~ Too close to call within the model's error.")
    if "=" in marks:
        caveats.append("= Same layout and speed: only prices differ.")
    return caveats
