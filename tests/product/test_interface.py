"""What a user of the fixed interface meets where two features cross."""

from dataclasses import replace

import numpy as np
import pytest

import fabricopt
from fabricopt.analysis.points_text import pareto_table
from fabricopt.analysis.pricing.sampling import draw_error, draw_speed
from fabricopt.design.answer import answer
from fabricopt.report import points_html, sensitivity_html
from fabricopt.solving import solved

CHAT = {
    "kind": "serving",
    "model": "llama-3.1-70b",
    "dtype": "fp8",
    "input_tokens": 2000,
    "output_tokens": 500,
}
FABRIC = {"switch": "qm9700", "topology": "clos", "link_speed": "400G"}
CLUSTER = {"size": {"gpus": 16}, "hardware": {"server": "hgx-h100"}, "network": FABRIC}


def solve(overrides):
    return fabricopt.solve(fabricopt.load(CLUSTER, overrides), top=0)


def test_designs_that_are_alike_share_the_models_error():
    layout = {"prefill": {"tp": 2}, "decode": {"tp": 4}}
    workload = CHAT | {"disaggregated": True, "layout": layout}
    _, design, menu, best, *_ = solved(fabricopt.load(CLUSTER, {"workload": workload}), top=0)
    rates = design.performance.tokens_per_s * draw_speed(menu.problem, best, 10_000, seed=0)
    ends = np.percentile(rates, [10, 90])
    assert design.performance.tokens_per_s_range == pytest.approx(ends, rel=0.02)
    prefill, decode = best.pools

    def varied(pool):
        return replace(pool, layout=pool.layout._replace(pp=pool.layout.pp + 1))

    server = best.cluster.server
    other_gpu = replace(best.cluster, server=replace(server, gpu=replace(server.gpu, id="other")))
    own, *others = (
        draw_error(each, 10_000, seed=0)
        for each in (
            best,
            replace(best, pools=(varied(prefill), decode)),
            replace(best, pools=(varied(prefill), varied(decode))),
            replace(best, clusters=(other_gpu,)),
        )
    )
    for each in own, *others:
        assert each.std() == pytest.approx(1, rel=0.03)
    one_pool, both_pools, apart = (np.corrcoef(own, each)[0, 1] for each in others)
    assert one_pool > both_pools > 0.85
    assert abs(apart) < 0.05


def test_both_ports_of_a_nic_are_named_wherever_its_speed_is():
    design = solve({"network.link_speed": "200G"})
    assert design.network.endpoint_links == 2 * 16
    assert "2x200G" in design.summary
    assert "Network     clos 2x200G" in answer(design)


def test_the_report_shows_what_lies_beyond_a_substitution():
    network = {"switch": ["sn5610", "qm9700"], "side_networks": [], "topology": "clos"}
    result = fabricopt.sensitivity(fabricopt.load(CLUSTER, {"size.gpus": 128, "network": network}))
    later = next(
        each for each in result.categories if each.part == "all Ethernet parts"
    ).later_sides
    assert later
    page = sensitivity_html(result)
    assert "No single price changes the design" not in page
    for scale, side in later:
        move = f"{scale - 1:+.1%}" if scale < 2 else f"{scale:.3g} times"
        assert f"{move}<small>then {side.headline}</small>" in page


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"network.survive": "leaf"}, ["leaving it out gives one", "two or more leaves"]),
        (
            {"hardware.server": "fullflat", "size.gpus": 64, "network": {"topology": "clos"}},
            ["clos gives no design", "pairs only with full-flat"],
        ),
        ({"network.tiers": 1, "network.grow_to": [128]}, ["[1, 2, 3] gives one"]),
    ],
)
def test_a_conflict_names_its_cause_and_pastes_back_in_python(overrides, words):
    conflicts = solve(overrides).conflicts
    for each in words:
        assert each in " ".join(conflict.message for conflict in conflicts)
    for each in conflicts:
        if each.achievable:
            assert solve(overrides | {each.key: each.achievable}).status == "optimal"


def test_a_name_is_never_read_as_a_pasted_value():
    assert fabricopt.load(CLUSTER, {"name": "null"}).name == "null"


def test_pareto_moves_the_slo_of_one_of_several_workloads():
    shared = CHAT | {"share": "50%", "disaggregated": False, "layout": {"tp": 8, "pp": 1}}
    workloads = [shared | {"name": "batch"}, shared | {"name": "Live chat"}]
    instance = fabricopt.load(CLUSTER, {"workloads": workloads})
    with pytest.raises(fabricopt.InputError, match=r"workloads\.0\.slo\.tpot, workloads\.1"):
        fabricopt.pareto(instance, "tpot")
    front = fabricopt.pareto(instance, "workloads.Live chat.slo.tpot=15 ms,30 ms")
    assert [point.settings for point in front.points] == [
        {"workloads.1.slo.tpot": limit} for limit in ("15 ms", "30 ms")
    ]
    for point, limit_ms in zip(front.points, (15, 30), strict=True):
        batch, chat = (each.performance.tpot_ms for each in point.design.workloads)
        assert chat <= limit_ms < batch
        assert f"{chat:.3g} ms" in pareto_table(front)
    assert "Time per output token" in points_html(front, "pareto")


def test_compare_ranks_servers_for_several_workloads_as_solve_does():
    shared = CHAT | {"share": "50%", "disaggregated": False, "layout": {"tp": 8, "pp": 1}}
    workloads = [shared | {"name": "short"}, shared | {"name": "long", "input_tokens": 8000}]
    servers = ["hgx-h100", "hgx-b200"]
    instance = fabricopt.load(CLUSTER, {"workloads": workloads, "hardware.server": servers})
    designs = [point.design for point in fabricopt.compare(instance, "hardware.server").points]
    best, chosen = (
        max(designs, key=lambda each: each.objective.value),
        fabricopt.solve(instance, top=0),
    )
    assert best.compute.server == chosen.compute.server == "hgx-b200"
    assert best.objective.value == pytest.approx(chosen.objective.value, rel=1e-3)
