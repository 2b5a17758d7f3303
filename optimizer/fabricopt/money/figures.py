"""The priced bill of materials and the cost figures."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from fabricopt.catalog.specification import specification
from fabricopt.fleet.accounts import Accounts
from fabricopt.fleet.figures import Workloads
from fabricopt.fleet.result import Pool
from fabricopt.money.bill import ordered
from fabricopt.money.bundles import INCLUDED
from fabricopt.money.result import FACILITY, BomLine, CashFlow, Cost
from fabricopt.plan import Plan
from fabricopt.problem import Problem
from fabricopt.site.keys import Facility
from fabricopt_models.hardware.parts import Allowance, Fibre, Part, Price, Server, Transceiver
from fabricopt_models.money.economics import HOURS_PER_YEAR, SECONDS_PER_YEAR, Economics, annuity
from fabricopt_models.money.items import Item

_NETWORKS = ("scale-up", "compute", None, "storage", "in-band", "out-of-band")


def bill_lines(problem: Problem, plan: Plan) -> list[tuple[Item, int, int]]:
    """Servers, then the GPUs' fabrics, then the rest. Each has its spares and what is owned."""
    both = zip(plan.bill.lines, plan.bill.owned, strict=True)
    lines = [(_as_ordered(problem, item), spares, owned) for (item, spares), owned in both]
    for cluster in plan.clusters:
        server = cluster.server
        if server.nic and server.nic.id.endswith(INCLUDED):  # so that no quote leaves them out
            nics = Item(server.nic, "nic", "compute", cluster.servers * server.nics)
            lines.append((nics, 0, min(problem.existing.of(server), cluster.servers) * server.nics))
    if usd_per_kw := problem.economics.facility_usd_per_kw:
        # A saved instance spells out the default, which must stay an estimate.
        given = usd_per_kw != Facility.model_fields["cost_per_kw"].default
        source = (
            "facility.cost_per_kw" if given else "Planning figure for power, cooling and space."
        )
        facility = Allowance(
            id=FACILITY,
            description="Power, cooling and space, per watt of IT load",
            price=Price(usd_per_kw / 1000, "user" if given else "estimate", source),
        )
        lines.append((Item(facility, "facility", None, plan.bill.it_power_w), 0, plan.bill.owned_w))
    return sorted(
        lines, key=lambda line: (line[0].category != "server", _NETWORKS.index(line[0].network))
    )


def _as_ordered(problem: Problem, item: Item) -> Item:
    """The instance gives a rack its height."""
    if item.part.id != "rack" or not isinstance(item.part, Allowance):
        return item
    return item._replace(part=replace(item.part, rack_units=problem.facility.rack_units))


def bom_line(item: Item, spares: int, owned: int = 0) -> BomLine:
    part = item.part
    return BomLine(
        part=part.id,
        part_number=part.part_number,
        category=item.category,
        network=item.network,
        quantity=int(item.quantity),
        spares=spares,
        owned=owned,
        unit_price_usd=float(part.price.usd),
        total_usd=float((item.quantity + spares - owned) * part.price.usd),
        price_basis=part.price.basis,
        description=part.description,
        price_source=part.price.source,
        price_date=part.price.date,
        specification=specification(part),
        connectors=_connectors(part),
    )


def with_host_memory(
    bom: list[BomLine], servers: Sequence[Server], pools: Sequence[Pool]
) -> list[BomLine]:
    """Where a pool offloads to its hosts, a server with less memory is not an equal part."""
    needed = {pool.server for pool in pools if pool.kv_offload or pool.offload}
    sizes_gb = {x.box.id: x.host_memory_bytes * x.node_gpus / 1e9 for x in servers}

    def specified(line: BomLine) -> BomLine:
        memory = f"at least {sizes_gb[line.part]:,.0f} GB of memory in each host"
        return replace(line, specification=f"{line.specification}; {memory}")

    return [specified(line) if line.part in needed else line for line in bom]


def _connectors(part: Part) -> list[str]:
    if isinstance(part, Fibre):
        return list(dict.fromkeys(part.ends))
    return [part.connector] if isinstance(part, Transceiver) else []


def near_breaks(plan: Plan) -> Iterator[str]:
    """The bill holds only what the design needs, even where a larger order would cost less."""
    prices = {item.part.id: item.part.price for item, _ in plan.bill.lines}
    for name, quantity in ordered(plan.bill.lines, plan.bill.owned).items():
        price = prices[name]
        larger = [(least * usd, least) for least, usd in price.breaks if least > quantity]
        total_usd, least = min(larger, default=(math.inf, 0))
        if (saved_usd := quantity * price.usd - total_usd) >= 1:
            yield (
                f"An order of {least:,} x {name} reaches a quantity break, and costs "
                f"${saved_usd:,.0f} less than the {quantity:,} on this bill."
            )


def cost(problem: Problem, plan: Plan, bom: list[BomLine], workloads: Workloads) -> Cost:
    economics, bill, gpus, accounts = problem.economics, plan.bill, plan.gpus, workloads.accounts
    capex_usd = bill.outlay.capex_usd
    opex_usd = economics.opex_usd_per_year(bill.hardware_usd, bill.it_power_w, gpus)
    tco_usd, rate = accounts.tco_usd, accounts.counted_tokens_per_s
    token_usd = economics.usd_per_million_tokens(tco_usd, rate) if rate else None
    input_usd, output_usd = _input_and_output_usd(workloads, token_usd)
    hour_usd = economics.usd_per_gpu_hour(tco_usd, gpus)
    rental_usd = problem.economics_keys.rental_per_gpu_hour
    revenue_usd = _revenue_usd_per_year(problem, accounts, gpus)
    flow = _cash_flow(economics, capex_usd, opex_usd, revenue_usd)
    estimated_usd = sum(line.total_usd for line in bom if line.price_basis == "estimate")
    return Cost(
        capex_usd=capex_usd,
        capex_usd_by_category=_by_category(bom),
        network_usd=float(sum(line.total_usd for line in bom if line.network == "compute")),
        opex_usd_per_year=opex_usd,
        electricity_usd_per_year=economics.electricity_usd_per_year(bill.it_power_w),
        colocation_usd_per_year=economics.colocation_usd_per_year(bill.it_power_w),
        support_usd_per_year=economics.support_rate * bill.hardware_usd,
        licences_usd_per_year=economics.licences_usd_per_gpu_year * gpus,
        labour_usd_per_year=economics.labour_usd_per_gpu_year * gpus,
        tco_usd=tco_usd,
        years=economics.years,
        discount_rate=economics.discount_rate,
        utilization=economics.utilization,
        counted_tokens_per_s=rate or None,
        usd_per_million_tokens=token_usd,
        usd_per_million_input_tokens=input_usd,
        usd_per_million_output_tokens=output_usd,
        usd_per_gpu_hour=hour_usd,
        power_kw=bill.outlay.power_w / 1000,
        revenue_usd_per_year=revenue_usd or None,
        payback_years=capex_usd / (revenue_usd - opex_usd) if revenue_usd > opex_usd else None,
        payback_before_opex_years=capex_usd / revenue_usd if revenue_usd else None,
        net_present_value_usd=flow[-1].discounted_cumulative_usd if revenue_usd else None,
        rental_usd_per_gpu_hour=rental_usd,
        break_even_utilization=economics.utilization * hour_usd / rental_usd
        if rental_usd
        else None,
        cash_flow=flow,
        estimated_share=estimated_usd / capex_usd if capex_usd else 0.0,
    )


def _by_category(bom: list[BomLine]) -> dict[str, float]:
    totals_usd: defaultdict[str, float] = defaultdict(float)
    for line in bom:
        totals_usd[line.category] += line.total_usd
    return dict(sorted(totals_usd.items(), key=lambda total: -total[1]))


def _input_and_output_usd(
    workloads: Workloads, token_usd: float | None
) -> tuple[float | None, float | None]:
    """Per million."""
    if token_usd is None or len(workloads.each) > 1:
        return None, None
    return workloads.each[0].token_usd(token_usd) or (None, None)


def _revenue_usd_per_year(problem: Problem, accounts: Accounts, gpus: int) -> float:
    """The same hours cannot be sold twice, so a price per token takes precedence."""
    keys, used = problem.economics_keys, problem.economics.utilization
    if any(load.usd_per_million_tokens for load in problem.loads):
        return sum(accounts.revenue_usd_per_year(job.number) for job in problem.jobs)
    if (
        keys.revenue_per_million_tokens
        and not problem.loads
        and (tokens_per_s := accounts.counted_tokens_per_s)
    ):
        return keys.revenue_per_million_tokens * tokens_per_s / 1e6 * SECONDS_PER_YEAR * used
    return (keys.revenue_per_gpu_hour or 0) * gpus * HOURS_PER_YEAR * used


def _cash_flow(
    economics: Economics, capex_usd: float, opex_usd_per_year: float, revenue_usd_per_year: float
) -> list[CashFlow]:
    ends = [*map(float, range(math.ceil(economics.years - 1e-9))), economics.years]
    margin_usd = revenue_usd_per_year - opex_usd_per_year
    return [
        CashFlow(
            year=end,
            capex_usd=0.0 if end else capex_usd,
            opex_usd=opex_usd_per_year * (end - start),
            revenue_usd=revenue_usd_per_year * (end - start),
            cumulative_usd=margin_usd * end - capex_usd,
            discounted_cumulative_usd=margin_usd * annuity(end, economics.discount_rate)
            - capex_usd,
        )
        for start, end in pairwise([0.0, *ends])
    ]
