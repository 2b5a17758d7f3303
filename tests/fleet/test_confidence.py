"""The range of a throughput and `size.confidence`, against draws, enumeration and fresh solves."""

import math

import numpy as np
import pytest

import fabricopt
from fabricopt import InputError
from fabricopt.design.answer import answer
from fabricopt.serving.pools import pool_tokens_per_s
from fabricopt.solving import solved
from fabricopt.text import usd_short
from tests.fleet.fleets import CHAT, TRAINER
from tests.fleet.random_fleets import PLAIN_RUN, TINY, random_fleet
from tests.random_instances import DENSE, random_instance

SPREADS = {"colocated": 0.2, "prefill": 0.35, "decode": 0.1}
RUN_SPREAD = 0.15
SERVED = {key: CHAT[key] for key in ("model", "dtype", "input_tokens", "output_tokens", "slo")}
SMALL = {
    "hardware": {"server": "hgx-h200"},
    "network": {"switch": "qm9700", "link_speed": "400G", "topology": "clos", "tiers": 1},
}
SERVING = SMALL | {"objective": "min-cost", "workload": SERVED | {"layout": {"pp": 1}}}
DEMAND = SERVING | {"size": {"demand": "30k"}, "network": {"topology": "none"}}
RUN = {key: TRAINER[key] for key in ("kind", "sequence")} | {"model": TINY, "global_batch": 480}
RUN |= {"tokens": "1T", "layout": PLAIN_RUN | {"tp": 1, "pp": 1}}


@pytest.fixture(autouse=True)
def invented_spreads(monkeypatch):
    """They differ by role, layout and server, so that the confidence changes the winner."""

    def serving(job, server, role, layouts):
        own = 0.15 * (server.id in ("server-1", "hgx-b200"))
        return SPREADS[role] + own + 0.1 * (layouts.tp == 1) + 0.1 * (layouts.pp > 1)

    monkeypatch.setattr("fabricopt.serving.job.throughput_spread", serving)
    monkeypatch.setattr("fabricopt.training.job.training_spread", lambda *_: RUN_SPREAD)


def solve(keys, confidence=None, **arguments):
    size = keys.get("size", {}) | {"confidence": confidence}
    exact = {"gap": 0, "top": 0, "diagnose": False}
    return fabricopt.solve(fabricopt.load(keys | {"size": size}), **exact | arguments)


def assert_equal_to_enumeration(keys):
    found, every = solve(keys, "95%"), solve(keys, "95%", exhaustive=True)
    assert found.status == every.status
    assert (found.objective.value or 0) == pytest.approx(every.objective.value or 0, rel=1e-6)
    return found


@pytest.mark.parametrize("seed", [11, 13, 43])
def test_the_program_equals_enumeration(seed):
    assert assert_equal_to_enumeration(random_instance(seed)).pools


@pytest.mark.parametrize("seed", [0, 10, 15, 19])
def test_the_search_for_a_fleet_equals_enumeration(seed):
    design = assert_equal_to_enumeration(random_fleet(seed))
    for each in design.workloads:
        assert each.performance.tokens_per_s_range[0] > max(each.served_tokens_per_s) * 0.999999


def test_more_confidence_never_costs_less_and_an_even_chance_changes_nothing():
    plain, even, sure, surest = (solve(DEMAND, each) for each in (None, "50%", 0.9, "99.9%"))
    assert (plain.pools, plain.performance) == (even.pools, even.performance)
    assert even.cost.tco_usd < sure.cost.tco_usd < surest.cost.tco_usd
    low, high = sure.performance.tokens_per_s_range
    assert even.performance.tokens_per_s_range[0] < 30_000 <= low < sure.performance.tokens_per_s
    assert sure.performance.tokens_per_s < high


def test_the_figures_stay_the_estimate():
    keys = SERVING | {"workload": SERVED | {"layout": {"tp": 2, "pp": 1}, "disaggregated": False}}
    keys |= {"size": {"gpus": 16, "demand": 100}, "network": {"topology": "none"}}
    keys["network"] |= {"survive": "server"}
    even, sure = solve(keys), solve(keys, "99%")
    assert (even.pools, even.cost) == (sure.pools, sure.cost)
    for name in "tokens_per_s", "tokens_per_s_range", "tpot_ms", "ttft_ms", "server_down":
        assert getattr(even.performance, name) == getattr(sure.performance, name)
    left = sure.performance.server_down.tokens_per_s * math.exp(-2.326348 * SPREADS["colocated"])
    assert sure.performance.load_multiple == pytest.approx(left / 100)


def test_the_range_holds_8_draws_in_10_when_the_slower_pool_sets_the_rate():
    keys = SERVING | {"size": {"gpus": 32}, "objective": "max-throughput"}
    instance = fabricopt.load(keys, {"workload.disaggregated": True, "workload.layout.tp": 2})
    _, design, menu, plan, *_ = solved(instance, top=0)
    links, draws = menu.problem.links(plan.cluster.server, plan.cluster.profile), _draws()
    prefill, decode = (
        pool_tokens_per_s(menu.problem.jobs[0], links, x) * np.exp(SPREADS[x.role] * draws)
        for x in plan.pools
    )
    expected = np.percentile(np.minimum(prefill, decode), [10, 90])
    assert design.performance.tokens_per_s_range == pytest.approx(expected, rel=0.01)


def _draws():
    return np.random.default_rng(0).standard_normal(200_000)


def test_a_deadline_is_met_with_that_chance():
    keys = SMALL | {"objective": "min-cost", "size": {"max_gpus": 32}, "workload": RUN}
    days = solve(keys | {"size": {"gpus": 8}}).performance.days_to_train
    keys["workload"] = RUN | {"slo": {"time_to_train": f"{days * 1.1} days"}}
    even, sure = solve(keys), assert_equal_to_enumeration(keys)
    assert even.compute.gpus == 8 < sure.compute.gpus
    real_days = sure.performance.days_to_train / np.exp(RUN_SPREAD * _draws())
    assert (real_days <= days * 1.1).mean() >= 0.95


def test_a_well_known_layout_beats_a_faster_one(monkeypatch):
    def unknown_if_fastest(job, server, role, layouts):
        return np.where(layouts.tp == fastest.tp, 0.6, 0.05)

    (fastest,) = solve(DEMAND).pools
    monkeypatch.setattr("fabricopt.serving.job.throughput_spread", unknown_if_fastest)
    assert solve(DEMAND, "90%").pools[0].tp != fastest.tp


@pytest.mark.long
def test_it_can_be_the_requirement_that_leaves_no_design():
    keys = DEMAND | {"workload": {"model": DENSE, "input_tokens": 300, "output_tokens": 500}}
    rate = solve(keys | {"size": {"gpus": 8}}).performance.tokens_per_s
    keys["size"] = {"demand": 0.8 * rate, "max_gpus": 8}
    conflicts = solve(keys, "99.9%", diagnose=True).conflicts
    nearest = next(each.achievable for each in conflicts if each.key == "size.confidence")
    assert solve(keys, nearest).status == "optimal"
    assert solve(keys, f"{float(nearest[:-1]) + 0.1:.1f}%").status == "infeasible"


def test_the_price_of_the_margin_is_that_of_a_fresh_solve():
    even, sure = solve(DEMAND), solve(DEMAND, "90%", top=1)
    assert even.margin is None
    assert sure.margin.at_even_chance.cost_usd == pytest.approx(even.cost.tco_usd)
    low = sure.performance.tokens_per_s * sure.margin.counted_shares[0]
    assert sure.performance.tokens_per_s_range[0] == pytest.approx(low)
    more = usd_short(sure.cost.tco_usd - even.cost.tco_usd)
    assert f"against 50%, that adds {more}" in " ".join(answer(sure).split())
    assert "size.confidence" in answer(even)


def test_with_nothing_to_meet_it_says_so():
    keys = SERVING | {"size": {"gpus": 8, "confidence": "90%"}}
    assert any("size.confidence has no effect" in each for each in fabricopt.load(keys).notes)
    with pytest.raises(InputError, match="nothing says how much to build"):
        fabricopt.load(keys | {"size": {"confidence": "90%"}})
    loaded = {"workload": CHAT, "objective": "max-throughput", "size": {"confidence": "90%"}}
    assert not fabricopt.load(loaded).scales_loads


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ("100%", "at most 99.9%"),
        (1, "at most 99.9%"),
        (0.3, "at least 50%"),
        (90, "Write 90% or 0.9"),
        ("high", "Write it like 90% or 0.9"),
    ],
)
def test_a_bad_chance_gets_one_message(typed, says):
    with pytest.raises(InputError, match=f"size.confidence: .*{says}"):
        fabricopt.load(SERVING | {"size": {"demand": 1, "confidence": typed}})
