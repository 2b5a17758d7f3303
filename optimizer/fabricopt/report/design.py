"""The report on one design."""

from typing import TYPE_CHECKING

from fabricopt.design import Design
from fabricopt.design.facts import facts
from fabricopt.design.groups import runs_side_by_side
from fabricopt.fleet.reuse_text import in_order
from fabricopt.growth.text import premium_text
from fabricopt.report import spending
from fabricopt.report.alternatives import Alternatives
from fabricopt.report.charts import Plot
from fabricopt.report.day_chart import day_chart
from fabricopt.report.decision import Decision
from fabricopt.report.floor_plan import FloorPlan
from fabricopt.report.group_diagrams import group_diagrams
from fabricopt.report.growth import growth
from fabricopt.report.load_scale import LEGEND
from fabricopt.report.prices import PriceSection
from fabricopt.report.rendering import render
from fabricopt.report.replay import load_charts
from fabricopt.report.rules import rule_rows
from fabricopt.site.text import site_details
from fabricopt.wiring import racks

if TYPE_CHECKING:
    from fabricopt.analysis.report_data import ReportData


def _latency_charts(design: Design, report_data: "ReportData | None") -> dict[str, list[Plot]]:
    curves = report_data.curves if report_data else {}
    replayed = design.tails.workloads if design.tails else []
    return {x.name: load_charts(curves[x.name], x.slo) for x in replayed if x.name in curves}


def report_html(design: Design, report_data: "ReportData | None" = None) -> str:
    """Without `report_data`, the sections that need further solves say that they are missing."""
    if design.network is None:
        return render("no_design.html", design)
    return render(
        "design.html",
        design,
        report_data=report_data,
        decision=Decision(design),
        facts=list(facts(design)),
        side_by_side=runs_side_by_side(design),
        day=day_chart(design),
        latency=_latency_charts(design, report_data),
        owned=in_order(design.reuse.parts) if design.reuse else [],
        groups=group_diagrams(design),
        load_legend=LEGEND,
        money=list(spending.money(design)),
        running=list(spending.time_and_memory(design)),
        alternatives=Alternatives(design, report_data),
        prices=PriceSection(report_data.prices) if report_data and report_data.prices else None,
        floor=FloorPlan(design, found) if (found := racks(design)) else None,
        rules=rule_rows(design),
        site=list(site_details(design)),
        growth=growth(design),
        premium=premium_text(design.growth_premium),
        cash=spending.cash_flow(design),
    )
