"""Why not the others: the best design of each other kind, and by how much it loses."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fabricopt.design import Design, ranking
from fabricopt.design.groups import runs_side_by_side
from fabricopt.design.proof import Alternative
from fabricopt.fleet.range_text import with_range
from fabricopt.money.against import SAME_RATE
from fabricopt.text import capitalized, link_speed, usd_short
from fabricopt_models.hardware.parts import PROTOCOL_NAMES

if TYPE_CHECKING:
    from fabricopt.analysis.report_data import ReportData, Rival


NOTICEABLE = 0.001
SHORTEST_SCALE = 0.1  # so that a slight loss never gets a long bar


class AlternativeRow(NamedTuple):
    label: str
    summary: str
    change: str
    figures: str = ""  # its tokens/s and its cost
    loss: float = 0.0
    saving_usd: float = 0.0
    worse_on: str = ""  # what breaks a tie: cost or speed
    note: str = ""
    unjoined: bool = False
    allowed: bool = False  # a solve of this instance could return this design
    chosen: bool = False

    @property
    def margin(self) -> str:
        return self.change.lstrip("+-")


class Alternatives:
    def __init__(self, design: Design, report_data: "ReportData | None") -> None:
        network, performance = design.network, design.performance
        assert network and performance
        self.measure, self.ranked_by = ranking.measure(design), ranking.ranked_by(design)
        figures = _figures(
            design, performance.assured_tokens_per_s, performance.assured_range, design.cost_usd
        )
        chosen = AlternativeRow("", "The chosen design", "chosen", figures, chosen=True)

        self.groups: dict[str, list[AlternativeRow]] = {}
        own = {"topology": network.topology, "protocol": network.protocol}
        for rival in report_data.rivals if report_data else ():
            first = chosen._replace(label=_label(own.get(rival.trait, network.link_gbps)))
            self.groups.setdefault(capitalized(rival.trait), [first]).append(_rival(design, rival))
        for rows in self.groups.values():
            rows.sort(key=lambda row: (not row.chosen, row.change == "none", _shortfall(row)))

        self.passed_over = None  # the row that would win, but no switch joins its rails
        shown, rest = {row.summary for rows in self.groups.values() for row in rows}, []
        for each in (each for each in design.alternatives if each.summary not in shown):
            row = _row(design, capitalized(", ".join(each.differs_in) or "layout"), each)
            if design.passed_over(each) and _shortfall(row) < (0, 0):
                note = "Not chosen, since `network.topology` does not name such a fabric."
                row = self.passed_over = row._replace(allowed=False, note=note)
            rest.append(row)
        if rest and self.groups:
            self.groups["Other differences"] = rest
        elif rest:
            self.groups["What differs"] = [chosen, *rest]

    @property
    def nearest(self) -> AlternativeRow | None:
        rows = (row for rows in self.groups.values() for row in rows if row.allowed)
        return min(rows, key=_shortfall, default=None)

    @property
    def best_ruled_out(self) -> AlternativeRow | None:
        """The best design that would win if the instance did not rule it out."""
        rows = (row for rows in self.groups.values() for row in rows if not row.allowed)
        better = (row for row in rows if row.loss < -NOTICEABLE and row is not self.passed_over)
        return min(better, key=_shortfall, default=None)

    def width(self, row: AlternativeRow) -> float:
        worst = max(each.loss for rows in self.groups.values() for each in rows)
        return 100 * row.loss / max(worst, SHORTEST_SCALE)


def _shortfall(row: AlternativeRow) -> tuple[float, float]:
    return round(row.loss, 9), -row.saving_usd


def _label(value: object) -> str:
    if isinstance(value, int | float):
        return link_speed(value)
    return "no fabric" if value in (None, "none") else PROTOCOL_NAMES.get(str(value), str(value))


def _rival(design: Design, rival: "Rival") -> AlternativeRow:
    label = _label(rival.value)
    if rival.best is None:
        cause = "No design meets the requirements" if rival.proved else "Not solved in time"
        return AlternativeRow(label, cause, "none")
    row = _row(design, label, rival.best)
    note = " ".join(filter(None, [*_caveats(rival), row.note]))
    return row._replace(note=note, allowed=not rival.ruled_out)


def _caveats(rival: "Rival") -> Iterator[str]:
    if rival.ruled_out:
        yield "The instance rules it out."
    if not rival.proved:
        yield "Its search stopped early, so a better one of its kind may exist."


def _row(design: Design, label: str, other: Alternative) -> AlternativeRow:
    best = design.objective.value or 0
    # A profit may be zero or less, so it is set against the revenue.
    whole = ranking.revenue_usd(design) if ranking.seeks_profit(design) else best
    gain = (other.objective - best) / whole if whole else 0.0
    saving_usd = round((design.cost_usd or 0) - other.cost_usd) if other.cost_usd else 0
    rate = design.performance and design.performance.assured_tokens_per_s
    slower = rate and other.tokens_per_s and other.tokens_per_s < rate * (1 - SAME_RATE)
    note = ""
    if other.same_layout:
        note = "It runs exactly as fast, so only prices part the two."
    elif other.too_close_to_call:
        note = "Too close to call: the difference is within the model's error."
    return AlternativeRow(
        label=label,
        summary=other.summary.removesuffix("."),
        change=ranking.objective_change(design, other.objective),
        figures=_figures(design, other.tokens_per_s, other.tokens_per_s_range, other.cost_usd),
        loss=gain if design.objective.name == "min-cost" else -gain,
        saving_usd=saving_usd,
        worse_on="cost" if saving_usd < 0 else "speed" if slower else "",
        note=note,
        unjoined=other.rails_joined is False,
        allowed=True,
    )


def _figures(
    design: Design, tokens_per_s: float | None, ends: list[float] | None, cost_usd: float | None
) -> str:
    """Any figure can be missing from the alternatives of a saved design."""
    when = " at the peaks" if runs_side_by_side(design) else " over time" * bool(design.workloads)
    figures = [
        tokens_per_s and with_range(tokens_per_s, ends) + when,
        cost_usd and f"{'price' if design.by_purchase else 'TCO'} {usd_short(cost_usd)}",
    ]
    return capitalized("; ".join(each for each in figures if each))
