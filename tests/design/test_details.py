"""What `solve --details` and `--against` report, against the solver, the wiring and arithmetic."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

import fabricopt
from fabricopt import Design
from fabricopt.design.answer import answer
from fabricopt.design.details import details
from fabricopt.design.folder import save
from fabricopt.design.proof import Constraint
from fabricopt.money.against import against, saved_rival
from fabricopt.wiring import expand

SWITCH = {"kind": "switch", "protocol": "ethernet", "ports": 16, "port_speed": "400G", "price": 9e3}
FABRIC = {"switch": "small", "link_speed": "400G", "topology": "clos", "side_networks": []}
NETWORK = {"hardware": {"server": "hgx-b200"}, "parts": {"small": SWITCH}, "network": FABRIC}
LAYOUT = {"prefill": {"tp": 1, "pp": 1, "dp": 8}, "decode": {"tp": 1, "pp": 1, "dp": 16}}
MOE = {"model": "deepseek-v3", "input_tokens": 4000, "output_tokens": 1000, "layout": LAYOUT}
SERVING = NETWORK | {"size": {"gpus": 128}, "workload": MOE | {"slo": {"tpot": "40 ms"}}}


def solved(instance: dict[str, Any], changes: dict[str, Any]) -> Design:
    return fabricopt.solve(fabricopt.load(instance, changes), top=0, diagnose=False)


@cache
def serving() -> Design:
    return solved(SERVING, {})


def said(design: Design) -> str:
    text = details(design)
    assert all(len(line) <= 80 or line.lstrip().startswith("http") for line in text.splitlines())
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("changes", "most_gpus"),
    [
        ({"network.tiers": 1}, 16),
        ({"network.tiers": 1, "network.topology": "rail-only"}, 8 * 16),
        ({"network.tiers": 2}, 16**2 // 2),
        ({"network.tiers": 2, "network.reserved_ports": 2}, 16**2 // 2 - 8),
        ({"network.tiers": 2, "network.max_oversubscription": "3:1"}, 16 * 12),
        ({"network.tiers": 2, "network.topology": "rail-optimized", "network.rails": 8}, 128),
        ({"network.tiers": 3}, 16**3 // 4),
    ],
)
def test_the_tiers_reach_as_far_as_said_and_no_further(
    changes: dict[str, Any], most_gpus: int
) -> None:
    def at(gpus: int) -> Design:
        return solved(NETWORK | {"size": {"gpus": gpus}}, changes)

    assert f"enough for up to {most_gpus:,} GPUs" in said(at(most_gpus // 16 * 8))
    assert "tier_reach" in [each.name for each in at(most_gpus).constraints if each.binding]
    assert at(most_gpus + 8).status == "infeasible"


def test_kv_transfer_follows_from_the_model_and_the_link() -> None:
    design = serving()
    size_bytes = 4000 * 61 * (512 + 64) * 2  # tokens, layers, the latent and its rotary part, BF16
    transfer = design.performance.kv_transfer
    assert transfer.mb_per_request == pytest.approx(size_bytes / 1e6)
    at_line_rate_ms = size_bytes * 8 / 400e9 * 1000 * design.network.timed_as.transfer_slowdown
    assert at_line_rate_ms < transfer.added_ttft_ms < 2 * at_line_rate_ms
    total_gbps = design.performance.tokens_per_s / 1000 * size_bytes * 8 / 1e9
    assert [pool.kv_gbps_per_gpu * pool.gpus for pool in design.pools] == pytest.approx(
        [total_gbps] * 2
    )
    assert [pool.placement["ep"] for pool in design.pools] == ["scale-up", "spine"]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"network.oversubscription": "3:1"},
        {"network.max_oversubscription": "2.2:1", "size.gpus": 104},
        {"network.topology": "rail-optimized"},
        {"network.topology": "rail-only"},
        {"network.topology": "hyperx"},
    ],
)
def test_no_leaf_of_the_wiring_costs_more_than_said(changes: dict[str, Any]) -> None:
    design = solved(SERVING, changes)
    links, nodes_of = expand(design).links["endpoint"], defaultdict(set)
    for node, leaf in zip(links.a.tolist(), links.b.tolist(), strict=True):
        nodes_of[leaf].add(node)
    prefill, decode = design.pools
    owners = [("decode", n // 2) for n in range(2 * decode.replicas)]
    owners += [("prefill", n) for n in range(prefill.replicas)]
    outage = design.performance.leaf_down

    assert 0 <= outage.nodes_cut_off - max(map(len, nodes_of.values())) <= 1
    for nodes in nodes_of.values():
        hit = [role for role, _ in {owners[node] for node in nodes if node < len(owners)}]
        assert all(hit.count(role) <= most for role, most in outage.replicas_lost.items())
    assert outage.tokens_per_s < design.performance.tokens_per_s


def test_whole_servers_on_a_leaf_lose_one_replica() -> None:
    assert serving().performance.leaf_down.replicas_lost == {"prefill": 1, "decode": 1}


def test_a_spine_down_leaves_no_more_than_a_design_made_for_it() -> None:
    design = serving()
    counts = {"network.leaves": design.network.leaves, "network.spines": design.network.spines}
    prepared = solved(SERVING, counts | {"network.survive": "spine"}).performance
    assert 0 < design.performance.spine_down.tokens_per_s <= prepared.tokens_per_s * 1.001
    assert prepared.spine_down.tokens_per_s == pytest.approx(prepared.tokens_per_s)


def test_a_workload_that_needs_no_fabric_loses_nothing_with_it() -> None:
    dense = {"workload.model": "llama-3.1-70b", "workload.layout": {"tp": 4, "pp": 1}}
    text = said(solved(SERVING, dense | {"workload.disaggregated": False}))
    assert "tensor traffic stays in the scale-up domain; nothing crosses the GPU fabric" in text
    assert text.count("no replica is lost; the SLOs hold at full load") == 2


def test_a_training_run_keeps_to_its_rails_and_stops_with_a_leaf() -> None:
    run = {"model": "llama-3.1-70b", "sequence": 8192, "global_batch": 64}
    run["layout"] = {"tp": 8, "pp": 1, "cp": 1}
    text = said(solved(SERVING | {"workload": run}, {"network.topology": "rail-only"}))
    assert "data-parallel traffic takes the fabric" in text
    assert "Cross-rail none" in text
    assert "at worst nothing runs" in text


def test_the_lines_that_differ_add_up_to_the_cost_gap() -> None:
    thin = solved(SERVING, {"network.oversubscription": "3:1"})
    rows = against(thin, serving(), 80).partition("Cost gap\n")[2].splitlines()
    *gaps, total = (float(row.split()[-1].replace("$", "").replace(",", "")) for row in rows)
    assert total == pytest.approx(thin.cost.capex_usd - serving().cost.capex_usd, abs=1)
    assert sum(gaps) == pytest.approx(total, abs=len(gaps))
    assert "the same price; the same tokens/s." in " ".join(against(thin, thin, 80).split())


def test_a_saved_failure_is_no_rival(tmp_path: Path) -> None:
    save(solved(NETWORK | {"size": {"gpus": 64}}, {"network.tiers": 1}), tmp_path)
    with pytest.raises(fabricopt.InputError, match="holds no design"):
        saved_rival(tmp_path)


def test_at_the_break_even_use_a_cluster_is_worth_nothing() -> None:
    sold = NETWORK | {"size": {"gpus": 16}, "economics": {"revenue_per_gpu_hour": 5}}
    use = " ".join(answer(solved(sold, {})).split()).partition("breaks even at ")[2].split()[0]
    cost = solved(sold, {"economics.utilization": use}).cost
    assert abs(cost.net_present_value_usd) < 0.02 * cost.tco_usd


def test_storage_capacity_is_a_floor() -> None:
    floor = Constraint(name="storage_capacity", value=150, limit=100, unit="TB", binding=True)
    design = replace(serving(), constraints=[floor])
    assert "storage_capacity 150 100 TB 50%" in said(design)
    assert "storage_capacity 150 >= 100 TB" in answer(design)
