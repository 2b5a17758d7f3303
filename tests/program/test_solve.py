"""Whole solves: the shipped instances, the arithmetic of an answer, and the search's options."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import pytest

import fabricopt
from fabricopt import Design
from fabricopt.catalog.catalog import load_catalog
from tests.paths import ROOT, SHARED, needs_shared

EXAMPLES = ROOT / "instances"
SERVING = ["moe-serving", "least-cost-serving"]
SHIPPED = [*SERVING, "network-only"]


@cache
def shipped(name: str) -> Design:
    return fabricopt.solve(fabricopt.load(name))


def solved(name: str, overrides: dict[str, Any], **options: Any) -> Design:
    return fabricopt.solve(fabricopt.load(name, overrides), **{"top": 0, **options})


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_instances_are_proved_within_a_thousandth(name: str) -> None:
    design = shipped(name)
    assert design.status == "optimal"
    assert design.objective.gap <= 0.001
    assert design.objective.bound == pytest.approx(design.objective.value, rel=0.001)
    assert design.orderable
    assert not design.conflicts


# What a warning may say of a shipped example. None of these doubts that its design works.
REMARKS = (
    r"Left out |stand idle|NIC slots of|gives? way to your",
    r"is an extrapolation|is discounted by|at its study's efficiencies",
    r"Third-party optics|is discontinued|at the end of its life",
    r"exists only in papers|assumed to have the NICs|bought only because it is asked for",
)


@pytest.mark.parametrize("name", [path.stem for path in sorted(EXAMPLES.glob("*.yaml"))])
def test_no_shipped_example_warns_that_its_design_may_not_work(name: str) -> None:
    design = shipped(name) if name in SHIPPED else solved(name, {})
    assert [text for text in design.warnings if not re.search("|".join(REMARKS), text)] == []
    assert design.network.rails_joined is not False
    assert all(line.specification for line in design.bom)
    plugged = (x for x in design.bom if x.category == "transceiver" or "fibre" in x.specification)
    assert all(line.connectors for line in plugged)


@needs_shared
@pytest.mark.parametrize("name", SHIPPED)
def test_the_public_examples_have_the_same_optimum(name: str) -> None:
    design = fabricopt.solve(fabricopt.load(SHARED / "examples" / f"{name}.yaml"), top=0)
    assert design.status == "optimal"
    assert design.objective.gap <= 0.001
    assert design.objective.value == pytest.approx(shipped(name).objective.value, rel=0.001)


def test_1024_ports_take_32_leaves_and_16_spines() -> None:
    design = shipped("network-only")
    network = design.network
    assert (network.leaves, network.spines, network.cores, network.switches) == (32, 16, 0, 48)
    assert (network.endpoint_links, network.fabric_links) == (1024, 1024)
    assert (network.topology, network.rails, network.oversubscription) == ("rail-optimized", 8, 1)
    assert design.pools == []
    assert design.performance.tokens_per_s is design.cost.usd_per_million_tokens is None


@pytest.mark.parametrize("name", SHIPPED)
def test_the_bill_sums_to_the_capex(name: str) -> None:
    design = shipped(name)
    for line in design.bom:
        assert line.quantity > 0
        assert line.unit_price_usd > 0
        assert line.total_usd == pytest.approx((line.quantity + line.spares) * line.unit_price_usd)
    assert sum(line.total_usd for line in design.bom) == pytest.approx(design.cost.capex_usd)
    fabric = {line.part: line for line in design.bom if line.network == "compute"}
    assert sum(each.total_usd for each in fabric.values()) == pytest.approx(design.cost.network_usd)
    switches = fabric[design.network.switch].quantity if design.network.switch else 0
    assert switches == design.network.switches
    estimated_usd = sum(line.total_usd for line in design.bom if line.price_basis == "estimate")
    assert design.cost.estimated_share == pytest.approx(estimated_usd / design.cost.capex_usd)


# Two servers in one rack and no network, so that every figure can be worked out by hand.
BY_HAND = {
    "objective": "tokens-per-dollar",
    "size": {"gpus": 16},
    "storage": None,
    "parts.box": {"like": "hgx-h200", "price": 200_000, "power": "10 kW"},
    "prices.rack": 5000,
    "hardware.server": "box",
    "network": {"topology": "none", "side_networks": [], "rules": "free"},
    "facility": {"pue": 1.5, "cost_per_kw": 2000},
    "economics": {
        "years": 3,
        "discount_rate": "10%",
        "electricity": "$0.20/kWh",
        "support": "4%",
        "labour": 100,
        "utilization": "50%",
        "revenue_per_gpu_hour": 4,
    },
}


@pytest.mark.parametrize("basis", ["tco", "capex"])
def test_costs_match_a_calculation_by_hand(basis: str) -> None:
    design = solved("least-cost-serving", BY_HAND | {"economics.basis": basis})
    cost, rate = design.cost, design.performance.tokens_per_s
    capex = 405_000 + 20 * 2000
    electricity, support, labour = 30 * 8760 * 0.20, 0.04 * 405_000, 16 * 100
    opex, years = electricity + support + labour, 1 / 1.1 + 1 / 1.1**2 + 1 / 1.1**3
    tco = capex + years * opex

    assert (cost.capex_usd, cost.network_usd, cost.power_kw) == pytest.approx((capex, 0, 30))
    assert cost.electricity_usd_per_year == pytest.approx(electricity)
    assert (cost.support_usd_per_year, cost.labour_usd_per_year) == pytest.approx((support, labour))
    assert (cost.opex_usd_per_year, cost.tco_usd) == pytest.approx((opex, tco))
    millions = rate * 0.5 * 8760 * 3600 * years / 1e6
    assert cost.usd_per_million_tokens == pytest.approx(tco / millions)
    assert cost.payback_years == pytest.approx(capex / (4 * 16 * 8760 * 0.5 - opex))
    assert design.objective.value == pytest.approx(rate / (tco if basis == "tco" else capex))


def test_tokens_beyond_the_demand_count_for_nothing() -> None:
    design = solved("least-cost-serving", BY_HAND | {"size.demand": 1000, "economics": None})
    assert design.performance.tokens_per_s > 2000
    assert design.objective.value == pytest.approx(1000 / design.cost.tco_usd)
    millions = 1000 * 0.7 * 5 * 8760 * 3600 / 1e6
    assert design.cost.usd_per_million_tokens == pytest.approx(design.cost.tco_usd / millions)


def test_spares_are_rounded_up_on_optics_and_cables_alone() -> None:
    for line in solved("network-only", {"economics.spares": "1%"}).bom:
        spared = line.category in ("transceiver", "cable")
        assert line.spares == (-(-line.quantity // 100) if spared else 0)


@pytest.mark.parametrize(
    ("name", "tpot_ms", "ttft_ms"), [("moe-serving", 40, 2000), ("least-cost-serving", 30, 1000)]
)
def test_the_slos_hold(name: str, tpot_ms: float, ttft_ms: float) -> None:
    performance = shipped(name).performance
    assert 0 < performance.tpot_ms <= tpot_ms
    assert 0 < performance.ttft_ms <= ttft_ms


def test_the_demand_is_met_with_no_server_to_spare() -> None:
    design = shipped("least-cost-serving")
    assert design.performance.tokens_per_s >= 200_000
    assert design.cost.power_kw <= 2000
    assert design.objective.value == pytest.approx(design.cost.tco_usd)
    smaller = {
        "objective": "max-throughput",
        "size": {"max_gpus": design.compute.gpus - design.scale_up.domain},
        "hardware.server": design.compute.server,
    }
    assert solved("least-cost-serving", smaller).performance.tokens_per_s < 200_000


@pytest.mark.parametrize("name", SERVING)
def test_the_pools_fit_the_gpus(name: str) -> None:
    design = shipped(name)
    assert design.compute.gpus == design.compute.servers * design.scale_up.domain
    assert sum(pool.gpus for pool in design.pools) <= design.compute.gpus
    gpu_gb = design.parts[design.compute.server]["gpu"]["memory_bytes"] / 1e9
    for pool in design.pools:
        assert pool.gpus == pool.replicas * pool.tp * pool.pp * pool.dp
        assert 0 < pool.memory_gb <= 0.9 * gpu_gb


@pytest.mark.parametrize("name", SHIPPED)
def test_every_reported_constraint_holds(name: str) -> None:
    constraints = shipped(name).constraints
    assert any(each.binding for each in constraints)
    for each in constraints:
        assert each.value >= each.limit if each.name == "demand" else each.value <= each.limit


@pytest.mark.parametrize("name", SHIPPED)
def test_alternatives_are_sorted_different_and_no_better(name: str) -> None:
    design = shipped(name)
    values = [design.objective.value, *(each.objective for each in design.alternatives)]
    assert values == sorted(values, reverse=design.objective.name != "min-cost")
    summaries = [design.summary, *(each.summary for each in design.alternatives)]
    assert len(set(summaries)) == len(summaries) == (5 if name in SERVING else 1)
    assert all(each.differs_in for each in design.alternatives)


def test_an_alternative_is_the_optimum_of_its_own_kind() -> None:
    design = solved("moe-serving", {"hardware.server": ["hgx-h200", "hgx-b200"]}, top=1, gap=0)
    (second,) = design.alternatives
    (other,) = {"hgx-h200", "hgx-b200"} - {design.compute.server}
    assert "server" in second.differs_in
    pinned = solved("moe-serving", {"hardware.server": other}, gap=0)
    assert second.objective == pytest.approx(pinned.objective.value)


def test_a_tie_in_throughput_goes_to_the_lower_cost() -> None:
    twins = {
        "objective": "max-throughput",
        "parts.dear": {"like": "box", "price": 200_001},
        "hardware.server": ["dear", "box"],
    }
    assert solved("least-cost-serving", BY_HAND | twins, gap=0).compute.server == "box"


def test_a_tie_in_cost_goes_to_more_throughput() -> None:
    cheapest = solved("least-cost-serving", BY_HAND | {"objective": "min-cost"}, gap=0)
    fastest = solved("least-cost-serving", BY_HAND | {"objective": "max-throughput"}, gap=0)
    assert cheapest.performance.tokens_per_s == pytest.approx(fastest.performance.tokens_per_s)


@pytest.mark.parametrize("topologies", [["clos", "rail-optimized"], ["rail-optimized", "clos"]])
def test_a_full_tie_goes_to_a_fixed_order(topologies: list[str]) -> None:
    # The two differ only in their cables and racks, which cost nothing here.
    free = {"prices": dict.fromkeys(load_catalog().parts, 0), "economics.basis": "capex"}
    free["facility.cost_per_kw"] = 0
    design = solved("network-only", free | {"network.topology": topologies})
    clos = solved("network-only", free | {"network.topology": "clos"})
    assert design.objective.value == pytest.approx(clos.objective.value)
    assert design.network.topology == "rail-optimized"


def test_the_same_input_gives_the_same_design() -> None:
    name = "least-cost-serving"
    first, second = shipped(name).to_dict(), fabricopt.solve(fabricopt.load(name)).to_dict()
    del first["solver"]["seconds"], second["solver"]["seconds"]
    assert first == second


@pytest.mark.parametrize("exhaustive", [False, True])
def test_no_time_gives_stopped_and_blames_no_requirement(exhaustive: bool) -> None:
    design = solved("network-only", {}, time_limit=0, exhaustive=exhaustive)
    assert design.status == "stopped"
    assert design.compute is design.objective.value is None
    assert not design.conflicts


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"gap": -0.1}, "--gap"),
        ({"gap": 1}, "--gap"),
        ({"time_limit": float("nan")}, "--time-limit"),
        ({"top": -1}, "--top"),
        ({"write_model": "model.mps"}, "--write-model"),
        ({"write_model": "model.lp", "exhaustive": True}, "--write-model"),
    ],
)
def test_bad_options_are_refused_by_name(
    options: dict[str, Any], flag: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fabricopt.InputError, match=flag):
        solved("network-only", {}, **options)


def test_a_tie_goes_to_the_faster_links() -> None:
    """Its splitter cables carry 100G and 200G alike, at one price."""
    assert solved("least-cost-serving", {"workload.disaggregated": True}).network.link_gbps == 200
