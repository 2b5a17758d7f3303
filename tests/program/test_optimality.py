"""The program's answer against enumeration, against itself unscreened, and against its bound."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import islice, product
from typing import Any
from unittest import mock

import pytest

import fabricopt
from fabricopt import Design
from tests.random_instances import OBJECTIVES, TOPOLOGIES, Keys, random_instance

SEEDS = [*range(160), 219, 230, 272]  # the last ones pin their leaves, which few do
SLACK = 1e-6
UNDISCOUNTED = {"calibration": {"format": 1, "serving": {"constants": {"untried_discount": 0}}}}


def solved(seed: int, overrides: Keys | None = None, **options: Any) -> Design:
    """Without the diagnosis of infeasible instances, which is slow and has its own tests."""
    keys = random_instance(seed, overrides, any_rules=True)
    instance = fabricopt.load(keys | (UNDISCOUNTED if seed % 2 else {}))  # so that pipelines win
    return fabricopt.solve(instance, **{"gap": 0, "top": 0, "diagnose": False, **options})


@cache
def optimum(seed: int) -> Design:
    return solved(seed)


def rule_set(seed: int) -> str:
    return str(random_instance(seed, any_rules=True)["network"].get("rules", "production"))


def basis_usd(design: Design) -> float:
    on_capex = design.instance["economics"]["basis"] == "capex"
    return design.cost.capex_usd if on_capex else design.cost.tco_usd


def weighted_tokens_per_s(design: Design) -> float:
    """More is better. Tokens beyond a demand count for nothing, so with one only cost differs."""
    if design.status == "infeasible":
        return 0.0
    if design.objective.name == "min-cost" or design.instance["size"].get("demand"):
        return 1 / basis_usd(design)
    return design.objective.value


def assert_same_optimum(design: Design, reference: Design) -> None:
    assert design.status == reference.status
    assert design.status in ("optimal", "infeasible")
    if design.status == "optimal":
        assert design.objective.value == pytest.approx(reference.objective.value, rel=SLACK)
        if design.objective.name == "max-throughput":  # ties go to the lower cost
            assert basis_usd(design) == pytest.approx(basis_usd(reference), rel=SLACK)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.long] * (n >= 80)) for n in SEEDS]
)
def test_the_program_finds_what_enumeration_finds(seed: int) -> None:
    assert_same_optimum(optimum(seed), solved(seed, exhaustive=True))


@pytest.mark.long
def test_the_sample_covers_every_kind_of_design() -> None:
    feasible = [seed for seed in SEEDS if optimum(seed).status == "optimal"]
    assert 0.7 < len(feasible) / len(SEEDS) < 0.97

    seen: Counter[object] = Counter()
    for seed in feasible:
        design, given = optimum(seed), random_instance(seed, any_rules=True)
        network = design.network
        seen.update([design.objective.name, network.topology, f"{network.tiers} tiers"])
        seen.update([*given["size"], *given["network"], *(pool.role for pool in design.pools)])
        seen[network.routing] += 1
        seen[f"{rule_set(seed)} with spines"] += bool(network.spines)
        seen["unlike spines"] += network.upper_switch != network.switch
        seen["licence"] += any(line.category == "licence" for line in design.bom)
        seen["network alone"] += not design.pools
        seen["oversubscribed"] += (network.oversubscription or 1) > 1
        seen["real cages"] += "cages" in given["parts"].get(network.switch, {})
        seen["expert parallel"] += any(pool.ep > 1 for pool in design.pools)
        seen["pipeline"] += any(pool.pp > 1 for pool in design.pools)
        seen["discounted"] += any(pool.discount for pool in design.pools)
        if design.pools:
            seen["moe" if "experts" in given["workload"]["model"] else "dense"] += 1
    wanted = [
        *OBJECTIVES,
        *TOPOLOGIES,
        *("1 tiers", "2 tiers", "3 tiers", "oversubscribed", "real cages"),
        *("ecmp", "adaptive", "licence", "routing", "queue_pairs", "placement"),
        *("free with spines", "production with spines", "reference with spines", "unlike spines"),
        *("network alone", "colocated", "prefill", "decode"),
        *("moe", "dense", "expert parallel", "pipeline", "discounted"),
        *("gpus", "max_gpus", "budget", "power", "demand"),
        *("leaves", "spines", "min_spines", "reserved_ports", "oversubscription"),
    ]
    assert {kind: seen[kind] for kind in wanted if seen[kind] < 3} == {}


NARROW_SEEDS = range(3, 19)
NARROW = {
    "network.link_speed": "100G",
    "network.uplink_speed": "200G",
    "workload.overlap": False,
    "workload.layout.pp": 1,
    "workload.layout.es": 1,
    "workload.layout.tp": [1, 2],
}


@cache
def narrow_optimum(seed: int) -> Design:
    return solved(seed, NARROW)


@pytest.mark.parametrize("seed", NARROW_SEEDS)
def test_screening_changes_no_optimum(seed: int) -> None:
    assert_same_optimum(narrow_optimum(seed), solved(seed, NARROW, screening=False))


def test_most_of_the_narrow_instances_have_a_design() -> None:
    assert sum(narrow_optimum(seed).status == "optimal" for seed in NARROW_SEEDS) >= 10


@pytest.mark.parametrize(
    ("gap", "seeds"), [(0.001, SEEDS[:20]), (0.2, SEEDS[:14])], ids=["0.1%", "20%"]
)
def test_no_design_beats_the_reported_bound(gap: float, seeds: list[int]) -> None:
    for seed in seeds:
        best, design = optimum(seed), solved(seed, gap=gap)
        assert design.status == best.status, seed
        if design.status == "optimal":
            found = design.objective
            low, high = sorted((found.value, found.bound))
            assert low * (1 - 1e-8) <= best.objective.value <= high * (1 + 1e-8), seed
            assert (found.bound <= found.value) == (found.name == "min-cost") or not found.gap, seed
            assert found.gap == pytest.approx((high - low) / found.value, abs=1e-12), seed
            assert found.gap <= gap, seed


def cut_short(seed: int, reports: int, exhaustive: bool) -> Design:
    """Time runs out at a progress report, so that the machine's speed plays no part."""
    heard: list[str] = []
    now = time.monotonic
    with mock.patch("time.monotonic", lambda: now() + 1e6 * (len(heard) >= reports)):
        return solved(seed, time_limit=1e5, progress=heard.append, exhaustive=exhaustive)


@pytest.mark.parametrize("exhaustive", [False, True])
def test_a_search_cut_short_claims_no_more_than_it_knows(exhaustive: bool) -> None:
    statuses = set()
    for seed, reports in product(SEEDS[:16], (1, 3 if exhaustive else 2)):
        best, design = optimum(seed), cut_short(seed, reports, exhaustive)
        statuses.add(design.status)
        if design.status == "feasible":
            assert "stopped early" in design.warnings[0]
            assert weighted_tokens_per_s(design) <= weighted_tokens_per_s(best) * (1 + SLACK), seed
            if design.objective.bound is not None:
                low, high = sorted((design.objective.value, design.objective.bound))
                assert low * (1 - SLACK) <= best.objective.value <= high * (1 + SLACK), seed
        elif design.status != "stopped":
            assert design.status == best.status, seed
            assert weighted_tokens_per_s(design) == pytest.approx(
                weighted_tokens_per_s(best), rel=SLACK
            ), seed
    # On instances this small, the program's first round already proves its answer.
    assert statuses >= {"stopped", "feasible" if exhaustive else "optimal"}


def _other(options: list[Any], chosen: object) -> list[Any]:
    return [each for each in options if each != chosen]


# For each key, a stricter value that shuts out the given optimum. A false value skips the instance.
Tightening = Callable[[Design, Keys], object]
TIGHTER: dict[str, Tightening] = {
    "workload.slo.tpot": lambda d, _: d.pools and f"{d.performance.tpot_ms * 0.8:.4f} ms",
    "workload.slo.ttft": lambda d, _: d.pools and f"{d.performance.ttft_ms * 0.8:.4f} ms",
    "size.budget": lambda d, _: d.pools and int(d.cost.capex_usd * 0.99),
    "size.power": lambda d, _: d.pools and f"{int(d.cost.power_kw * 990)} W",
    "size.max_gpus": lambda d, given: (
        "max_gpus" in given["size"] and d.compute.gpus - d.scale_up.domain
    ),
    "size.demand": lambda d, given: (
        "demand" in given["size"] and int(d.performance.tokens_per_s * 1.1)
    ),
    "network.max_oversubscription": lambda d, given: (
        (d.network.oversubscription or 1) > 1
        and "oversubscription" not in given["network"]
        and "1:1"
    ),
    "hardware.server": lambda d, given: _other(given["hardware"]["server"], d.compute.server),
    "network.switch": lambda d, given: _other(given["network"]["switch"], d.network.switch),
    "network.topology": lambda d, given: _other(
        given["network"].get("topology", []), d.network.topology
    ),
    "network.tiers": lambda d, given: (
        "tiers" not in given["network"] and _other([1, 2, 3], d.network.tiers)
    ),
    "network.link_speed": lambda d, given: (
        d.pools
        and "link_speed" not in given["network"]
        and _other(["100G", "200G"], f"{d.network.link_gbps or 0:g}G")
    ),
    "network.leaves": lambda d, given: "leaves" not in given["network"] and d.network.leaves * 2,
    "network.spines": lambda d, given: "spines" not in given["network"] and d.network.spines * 2,
    "network.min_spines": lambda d, _: d.network.spines and d.network.spines + 1,
    "workload.layout.tp": lambda d, given: (
        d.pools and "tp" not in given["workload"]["layout"] and _other([1, 2, 4], d.pools[-1].tp)
    ),
    "workload.layout.concurrency": lambda d, given: (
        d.pools and "concurrency" not in given["workload"]["layout"] and d.pools[-1].dp * 2
    ),
    "workload.disaggregated": lambda d, given: (
        d.pools
        and "disaggregated" not in given["workload"]
        and ("true" if len(d.pools) == 1 else "false")
    ),
}


@pytest.mark.parametrize("key", TIGHTER)
def test_loosening_a_requirement_never_makes_the_optimum_worse(key: str) -> None:
    cases = (
        (seed, value)
        for seed in SEEDS
        if optimum(seed).status == "optimal"
        and rule_set(seed) == "free"  # a default rule may give way to a tighter pin
        and (value := TIGHTER[key](optimum(seed), random_instance(seed, any_rules=True)))
    )
    shares = {
        seed: weighted_tokens_per_s(solved(seed, {key: value}))
        / weighted_tokens_per_s(optimum(seed))
        for seed, value in islice(cases, 6)
    }
    assert {seed: share for seed, share in shares.items() if share > 1 + SLACK} == {}
    assert any(0 < share < 1 - SLACK for share in shares.values()), "the key never mattered"


def test_overrides_change_only_their_own_keys() -> None:
    plain = random_instance(0)
    changed = random_instance(0, {"workload.model.layers": 2, "economics": None, "name": "mine"})
    assert random_instance(0) == plain
    plain["workload"]["model"]["layers"] = 2
    del plain["economics"]
    assert changed == plain | {"name": "mine"}
