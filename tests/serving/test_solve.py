"""What each serving key does to the answer, and what the answer warns of."""

from typing import Any

import pytest

import fabricopt
from fabricopt import Design
from fabricopt.serving.menu import _known_points

BASE = {
    "objective": "max-throughput",
    "size": {"gpus": 32},
    "hardware": {"server": "hgx-h200"},
    "network": {"switch": "qm9700", "link_speed": "400G", "topology": "rail-optimized"},
    "workload": {
        "model": "llama-3.1-70b",
        "dtype": "fp8",
        "input_tokens": 2000,
        "output_tokens": 500,
        "disaggregated": False,
    },
}
MOE = {"workload.model": "deepseek-v3"}
SPLIT = {"workload.disaggregated": True}
ONE_GPU = {"workload.layout": {"tp": 1, "pp": 1}}  # so that memory limits the batch


def solved(overrides: dict[str, Any]) -> Design:
    design = fabricopt.solve(fabricopt.load(BASE, overrides), gap=0, top=0)
    assert design.status == "optimal"
    return design


def rate(overrides: dict[str, Any]) -> float:
    return solved(overrides).performance.tokens_per_s


def warned(design: Design, words: str) -> bool:
    return any(words in warning for warning in design.warnings)


@pytest.mark.parametrize("model", [{}, MOE], ids=["dense", "moe"])
def test_littles_law_in_a_decode_pool(model: dict[str, Any]) -> None:
    """The pool holds the requests that reach it, rounded up to one more on each attention rank."""
    design = solved(model | SPLIT | {"workload.slo.tpot": "40 ms"})
    pool, performance = design.pools[-1], design.performance
    in_flight = performance.tokens_per_s * performance.tpot_ms / 1000 / pool.replicas
    assert pool.concurrency - pool.dp < in_flight <= pool.concurrency * (1 + 1e-9)


@pytest.mark.parametrize("model", [{}, MOE], ids=["dense", "moe"])
def test_littles_law_in_a_shared_pool(model: dict[str, Any]) -> None:
    """A request holds its place while it decodes, and for part of its time to the first token."""
    design = solved(model | {"workload.slo.tpot": "40 ms"})
    (pool,), performance = design.pools, design.performance
    stay_ms = 1000 * pool.concurrency * pool.replicas / (performance.tokens_per_s / 500)
    assert 0 < stay_ms - 500 * performance.tpot_ms <= performance.ttft_ms


@pytest.mark.parametrize(
    ("key", "slower", "faster"),
    [
        ("workload.model", "llama-3.1-405b", "llama-3.1-70b"),
        ("workload.dtype", "bf16", "fp8"),
        ("workload.kv_dtype", "bf16", "fp8"),
        ("workload.input_tokens", 4000, 2000),
        ("workload.output_tokens", 100, 500),
        ("workload.memory_fraction", "60%", "95%"),
        ("workload.slo.tpot", "15 ms", "50 ms"),
        ("workload.slo.ttft", "150 ms", "2 s"),
        ("storage.kv_cache_hit_rate", "0%", "50%"),
    ],
)
def test_a_key_moves_throughput_the_right_way(key: str, slower: object, faster: object) -> None:
    assert rate({key: slower}) < rate({key: faster})


@pytest.mark.parametrize("pooling", [{}, SPLIT], ids=["shared", "separate"])
def test_tight_slos_hold_and_bind(pooling: dict[str, Any]) -> None:
    design = solved(pooling | {"workload.slo": {"tpot": "12 ms", "ttft": "200 ms"}})
    assert design.performance.tpot_ms <= 12
    assert design.performance.ttft_ms <= 200
    assert {each.name for each in design.constraints if each.binding} & {"tpot", "ttft"}


def test_the_longest_request_must_fit() -> None:
    small = {"hardware.server": "hgx-h100", "workload.dtype": "bf16"}
    small |= {"workload.memory_fraction": "95%", "workload.layout": {"tp": 2, "pp": 1}}
    assert solved(small).pools[0].tp == 2
    too_long = fabricopt.load(BASE, small | {"workload.max_context": "128k"})
    assert "workload.max_context" in [each.key for each in fabricopt.solve(too_long).conflicts]


def test_the_memory_fraction_caps_the_fullest_gpu() -> None:
    design = solved(ONE_GPU | {"workload.memory_fraction": "70%"})
    gpu_gb = design.parts["hgx-h200"]["gpu"]["memory_bytes"] / 1e9
    assert 0.69 < design.pools[0].memory_gb / gpu_gb <= 0.7


def test_pooling_is_pinned_or_else_the_better_of_the_two() -> None:
    shared, separate = solved({}), solved(SPLIT)
    assert [pool.role for pool in shared.pools] == ["colocated"]
    assert [pool.role for pool in separate.pools] == ["prefill", "decode"]
    better = max(shared.objective.value, separate.objective.value)
    assert rate({"workload.disaggregated": None}) == pytest.approx(better)


def test_overlap_is_pinned_or_else_the_better_of_the_two() -> None:
    wide = MOE | {"workload.layout": {"ep": 32, "pp": 1}}
    off, on = (solved(wide | {"workload.overlap": each}) for each in (False, True))
    assert (off.pools[0].overlap, on.pools[0].overlap) == (False, True)
    assert on.performance.exposed_communication < off.performance.exposed_communication
    assert rate(wide) == pytest.approx(max(off.objective.value, on.objective.value))


def test_speculation_shortens_tpot_as_more_drafts_are_accepted() -> None:
    light = {"workload.layout": {"tp": 4, "pp": 1, "concurrency": 4}}
    plain = solved(light)
    some, most = (
        solved(light | {"workload.speculative": {"draft_tokens": 2, "acceptance": share}})
        for share in ("50%", "90%")
    )
    assert (plain.pools[0].draft_tokens, most.pools[0].draft_tokens) == (0, 2)
    assert most.performance.tpot_ms < some.performance.tpot_ms < plain.performance.tpot_ms


@pytest.mark.parametrize("engine", ["vllm", "sglang", "trtllm"])
def test_an_engine_keeps_to_layouts_that_it_can_launch(engine: str) -> None:
    design = solved(MOE | SPLIT | {"workload.engine": engine})
    assert [pool.engines for pool in design.pools] == [[engine], [engine]]
    if engine != "trtllm":  # which is searched only where it is named
        assert design.objective.value <= rate(MOE | SPLIT) * (1 + 1e-9)


def test_layout_pins_are_kept() -> None:
    pins = {"tp": 2, "pp": 2, "dp": 4, "ep": 8, "es": 1, "concurrency": 40}
    (pool,) = solved(MOE | {"workload.layout": pins}).pools
    assert {key: getattr(pool, key) for key in pins} == pins
    assert pool.replicas == 2


def test_a_pools_own_pins_win_over_the_shared_ones() -> None:
    prefill, decode = solved(SPLIT | {"workload.layout": {"tp": 2, "decode": {"tp": 8}}}).pools
    assert (prefill.tp, decode.tp) == (2, 8)


def test_expert_traffic_loads_the_fabric() -> None:
    wide = MOE | {"workload.layout": {"ep": 32, "pp": 1}, "workload.overlap": False}
    assert solved(wide).pools[0].fabric_gbps_per_gpu > 1
    assert rate(wide | {"network.link_speed": "100G"}) < rate(wide)


def test_kv_transfer_loads_the_fabric() -> None:
    design = solved(SPLIT | ONE_GPU)
    assert all(pool.fabric_gbps_per_gpu > 0 for pool in design.pools)
    assert "kv_transfer" in [each.name for each in design.constraints]
    assert not warned(design, "only because it is asked for")


def test_with_no_fabric_a_replica_stays_inside_a_server() -> None:
    design = solved(MOE | {"network": {"topology": "none"}, "workload.disaggregated": None})
    (pool,) = design.pools
    assert pool.gpus // pool.replicas <= design.scale_up.domain
    assert pool.fabric_gbps_per_gpu == 0


def test_the_best_ratio_says_how_much_of_a_limit_it_leaves() -> None:
    limits = {"size": {"max_gpus": 100, "budget": "$20M"}}
    design = solved(limits | {"objective": "tokens-per-dollar"})
    assert warned(design, f"{100 - design.compute.gpus}% of size.max_gpus")
    assert warned(design, f"{1 - design.cost.capex_usd / 20e6:.0%} of size.budget")

    filled = solved(limits | {"objective": None})
    assert (filled.objective.name, filled.compute.gpus) == ("max-throughput", 96)
    assert not warned(filled, "unused")


def test_idle_gpus_get_a_warning() -> None:
    design = solved({"workload.layout": {"tp": 8, "pp": 3}})
    assert warned(design, "8 of the 32 GPUs stand idle")


@pytest.mark.parametrize(
    "change",
    [
        {"workload.slo.tpot": "15 ms"},
        {"workload.slo.ttft": "300 ms"},
        {"workload.output_tokens": 100},
        {"workload.layout.concurrency": 8},
        {"hardware.server": "hgx-h100"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_earlier_solve_changes_no_answer(change: dict[str, Any]) -> None:
    _known_points.cache_clear()
    earlier, later = solved({}), solved(change)
    _known_points.cache_clear()
    assert later.pools == solved(change).pools != earlier.pools
