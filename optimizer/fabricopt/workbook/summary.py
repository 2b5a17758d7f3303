"""The cost figures as formulas over the parts and the assumptions. docs/prices.md has them."""

from fabricopt.design import Design
from fabricopt.design.groups import runs_side_by_side
from fabricopt.design.ranking import ranked_by, seeks_profit
from fabricopt.fleet.range_text import HOLDS, margin_facts, run_in_full
from fabricopt.money.result import FACILITY, Cost
from fabricopt.text import capitalized
from fabricopt.workbook.parts import parts_column
from fabricopt.workbook.sheet import DECIMAL, DOLLARS, SHARE, SMALL_PRICE, Figure, Sheet
from fabricopt.workbook.workloads import REVENUE, workloads_column
from fabricopt_models.money.economics import (
    HOURS_PER_YEAR,
    MONTHS_PER_YEAR,
    SECONDS_PER_YEAR,
    annuity,
)

_NONE = "n/a"
_GPU_HOURS = f"gpus*{HOURS_PER_YEAR}*in_utilization"
_MILLION_TOKENS = f"tokens_per_s*{SECONDS_PER_YEAR}*in_utilization/1000000"


def summary_sheet(design: Design) -> Sheet:
    assert design.cost
    sheet = Sheet("Summary", (56, 26))
    sheet.add(design.name, style="title")
    sheet.add(design.summary, style="note")
    if not design.orderable:
        sheet.add(f"Not orderable: {design.why_not_orderable}.", style="note")
    sheets = f"Parts{', Workloads' * runs_side_by_side(design)} and Assumptions"
    sheet.add(
        f"These figures follow the shaded cells of {sheets}. The design does not: "
        "solve again to see whether it is still the best.",
        style="note",
    )
    _purchase(sheet, design, design.cost)
    _running(sheet, design, design.cost)
    _lifetime(sheet, design.cost)
    _returns(sheet, design, design.cost)
    _throughput(sheet, design)
    if design.exclusions:
        _section(sheet, "Not in the bill")
    for each in design.exclusions:
        sheet.add(f"{capitalized(each.name)}. {each.detail}", style="note")
    return sheet


def _section(sheet: Sheet, heading: str, unit: str | None = None) -> None:
    sheet.add()
    sheet.add(heading, unit, style="header")


def _total_where(design: Design, heading: str, value: str) -> str:
    return f'SUMIF({parts_column(design, heading)},"{value}",{parts_column(design, "Total (USD)")})'


def _purchase(sheet: Sheet, design: Design, cost: Cost) -> None:
    _section(sheet, "Purchase", "USD")
    for category, usd in cost.capex_usd_by_category.items():
        formula = _total_where(design, "Category", category)
        label = "NIC" if category == "nic" else category.capitalize()
        sheet.add(label, Figure(usd, DOLLARS, formula))
    capex = Figure(cost.capex_usd, DOLLARS, f"SUM({parts_column(design, 'Total (USD)')})", "capex")
    sheet.add("Total purchase price (CAPEX)", capex, style="total")
    fabric = _total_where(design, "Network", "compute")
    sheet.add("Of which the GPU fabric", Figure(cost.network_usd, DOLLARS, fabric))
    estimated = f"IF(capex>0,{_total_where(design, 'Price basis', 'estimate')}/capex,0)"
    sheet.add("Share at estimated prices", Figure(cost.estimated_share, SHARE, estimated))
    if design.reuse:
        saved = f"{_worth(design)}-capex"
        sheet.add("Saved by what is owned", Figure(design.reuse.saved_usd, DOLLARS, saved))


def _worth(design: Design, condition: str = "1") -> str:
    """Of the parts in use, whether they are owned or bought."""
    quantity, spares, price = (
        parts_column(design, each) for each in ("Quantity", "Spares", "Unit price (USD)")
    )
    return f"SUMPRODUCT(({condition})*({quantity}+{spares})*{price})"


def _running(sheet: Sheet, design: Design, cost: Cost) -> None:
    _section(sheet, "Running costs", "USD a year")
    first, hardware = sheet.next_row, f"(capex-{_total_where(design, 'Part', FACILITY)})"
    if design.reuse:  # support is paid on owned parts too
        hardware = _worth(design, f'{parts_column(design, "Part")}<>"{FACILITY}"')
    energy_kwh = f"it_kw*in_pue*{HOURS_PER_YEAR}"
    for label, usd, formula in (
        ("Electricity", cost.electricity_usd_per_year, f"{energy_kwh}*in_electricity"),
        ("Colocation", cost.colocation_usd_per_year, f"it_kw*{MONTHS_PER_YEAR}*in_colocation"),
        ("Support", cost.support_usd_per_year, f"in_support*{hardware}"),
        ("Licences", cost.licences_usd_per_year, "in_licences*gpus"),
        ("Labour", cost.labour_usd_per_year, "in_labour*gpus"),
    ):
        if usd or label != "Colocation":
            sheet.add(label, Figure(usd, DOLLARS, formula))
    opex = Figure(cost.opex_usd_per_year, DOLLARS, f"SUM(B{first}:B{len(sheet.rows)})", "opex")
    sheet.add("Total running costs (OPEX)", opex, style="total")


def _lifetime(sheet: Sheet, cost: Cost) -> None:
    _section(sheet, "Over the lifetime")
    years = annuity(cost.years, cost.discount_rate)
    sheet.add(
        "Present value of one dollar a year",
        Figure(years, DECIMAL, "PV(in_discount_rate,in_years,-1)", "annuity"),
    )
    tco = Figure(cost.tco_usd, DOLLARS, "capex+annuity*opex", "ownership")
    sheet.add("Total cost of ownership (TCO)", tco, style="total")
    per_hour = f"ownership/annuity/({_GPU_HOURS})"
    sheet.add("Per GPU-hour in use", _if("gpus>0", per_hour, cost.usd_per_gpu_hour, SMALL_PRICE))
    per_million = f"ownership/annuity/({_MILLION_TOKENS})"
    sheet.add(
        "Per million tokens",
        _if("tokens_per_s>0", per_million, cost.usd_per_million_tokens, SMALL_PRICE),
    )


def _returns(sheet: Sheet, design: Design, cost: Cost) -> None:
    _section(sheet, "Returns, given a revenue or rental price")
    by_token = f"in_revenue_per_million_tokens*{_MILLION_TOKENS}"
    if runs_side_by_side(design):
        by_token = f"SUM({workloads_column(design, REVENUE)})"
    revenue = f"IF({by_token}>0,{by_token},in_revenue_per_gpu_hour*{_GPU_HOURS})"
    sheet.add("Revenue a year", Figure(cost.revenue_usd_per_year or 0, DOLLARS, revenue, "revenue"))
    sheet.add(
        "Payback before running costs, years",
        _if("revenue>0", "capex/revenue", cost.payback_before_opex_years, DECIMAL),
    )
    sheet.add(
        "Payback after running costs, years",
        _if("revenue>opex", "capex/(revenue-opex)", cost.payback_years, DECIMAL),
    )
    sheet.add(
        "Net present value",
        _if("revenue>0", "annuity*revenue-ownership", cost.net_present_value_usd, DOLLARS),
    )
    if seeks_profit(design):
        profit = f"annuity*{by_token}-{'capex' if design.by_purchase else 'ownership'}"
        figure = Figure(design.objective.value, DOLLARS, profit)
        sheet.add(f"Profit: {ranked_by(design)}", figure, style="total")
    share = f"ownership/annuity/(gpus*{HOURS_PER_YEAR}*in_rental_per_gpu_hour)"
    sheet.add(
        "Utilization above which owning beats renting",
        _if("in_rental_per_gpu_hour>0", share, cost.break_even_utilization, SHARE),
    )


def _throughput(sheet: Sheet, design: Design) -> None:
    if not (design.performance and design.performance.tokens_per_s_range):
        return
    _section(sheet, "Predicted throughput", "Tokens/s")
    several = design.workloads if design.workloads[1:] else []
    named = [("All workloads" if several else "Estimate", design.performance)]
    for name, each in named + [(x.name, x.performance) for x in several]:
        sheet.add(name, Figure(each.tokens_per_s))
        for end, rate in zip(("Low", "High"), each.tokens_per_s_range or (), strict=False):
            sheet.add(f"  {end} end of its range", Figure(rate))
        if each.nearest_run:
            sheet.add(f"Nearest measured run: {run_in_full(each.nearest_run)}", style="note")
    sheet.add(f"The real throughput is within its range {HOLDS}.", style="note")
    for label, text in margin_facts(design):
        sheet.add(f"{label}: {text}.", style="note")


def _if(condition: str, formula: str, value: float | None, shown: str) -> Figure:
    return Figure(_NONE if value is None else value, shown, f'IF({condition},{formula},"{_NONE}")')
