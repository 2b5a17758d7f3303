"""What a fleet's keys mean, and what is said when they are wrong."""

import pytest

import fabricopt
from fabricopt.files.writing import json_text
from tests.fleet.fleets import BATCH, CHAT, FLEETS, NETWORK, TRAINER, design_of
from tests.paths import SHARED, needs_shared

B200 = {"hardware": {"server": "hgx-b200"}}
NO_LOAD = {"name": "idle", "model": "llama-3.1-8b", "input_tokens": 100, "output_tokens": 100}


def solve(keys, **arguments):
    return fabricopt.solve(fabricopt.load(keys), **arguments)


def test_peaks_that_do_not_coincide_cost_less():
    at_once = solve(B200 | {"workloads": [CHAT, BATCH | {"daily_load": CHAT["daily_load"]}]})
    assert design_of("side-by-side").compute.servers < at_once.compute.servers


@pytest.mark.parametrize("name", FLEETS)
def test_every_period_fits_its_groups_and_carries_its_loads(name):
    design = design_of(name)
    for group in design.compute.groups:
        own = [pool for pool in design.pools if pool.server == group.server]
        taken = ([n * pool.gpus // pool.replicas for n in pool.replicas_by_period] for pool in own)
        assert max(map(sum, zip(*taken, strict=True))) <= group.gpus
    for each in design.workloads:
        both = zip(each.served_tokens_per_s, each.load_tokens_per_s, strict=True)
        assert all(served >= load * (1 - 1e-9) for served, load in both)
    assert sum(each.cost_share for each in design.workloads) == pytest.approx(1)


def test_a_design_that_is_owned_whole_needs_nothing_bought(tmp_path):
    keys = B200 | {"workloads": [CHAT, BATCH], "network": NETWORK}
    (path := tmp_path / "design.json").write_text(json_text(solve(keys).to_dict()))
    again = solve(keys | {"existing": str(path)}, gap=0)
    assert again.cost.capex_usd == 0
    assert all(line.owned == line.quantity + line.spares for line in again.bom)


def test_owned_servers_are_retired_when_their_power_is_worth_more_to_newer_ones():
    keys = B200 | {
        "workloads": [CHAT],
        "existing": {"hgx-h100": 12},
        "economics": {"basis": "capex"},
    }
    in_use = [
        sum(group.owned for group in solve(keys | {"size": {"power": power}}).compute.groups)
        for power in ("1 MW", "200 kW")
    ]
    assert in_use[0] > in_use[1]


def test_a_run_that_pauses_for_half_the_day_takes_twice_as_long():
    steady, pausing = (
        solve(B200 | {"workloads": [TRAINER | {"daily_load": x}]}) for x in (1, [1, 0])
    )
    assert pausing.performance.days_to_train == pytest.approx(2 * steady.performance.days_to_train)


def test_next_best_fleets_are_listed_on_request_and_buy_one_model_each():
    assert design_of("mixed").alternatives == solve(FLEETS["mixed"]).alternatives == []
    listed = [each.objective for each in solve(FLEETS["mixed"], top=4).alternatives]
    alone = (
        solve(FLEETS["mixed"] | {"hardware": {"server": x}}) for x in ("hgx-b200", "gb200-nvl72")
    )
    assert listed == pytest.approx(sorted(each.objective.value for each in alone), rel=1e-3)


def test_a_day_may_be_typed_without_brackets():
    typed = fabricopt.load({"workload": CHAT | {"daily_load": "30%, 100%, 60%"}})
    assert typed.workloads[0].load == fabricopt.load({"workload": CHAT}).workloads[0].load


@needs_shared
def test_the_wanted_expansion_is_proved():
    design = fabricopt.solve(fabricopt.load(SHARED / "wanted/expansion.yaml"))
    assert design.status == "optimal"
    assert "qm9700" in {line.part for line in design.bom if line.owned}
    assert {each.part: each.owned for each in design.reuse.parts}["hgx-h100"] == 64


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"workloads": [CHAT, NO_LOAD]}, r"workloads\.1.*states no load"),
        ({"workloads": [CHAT | {"share": 0.5}, BATCH]}, r"workloads\.0\.share.*take turns"),
        ({"workloads": [CHAT | {"demand": 9}]}, "both state the load"),
        ({"workloads": [CHAT | {"daily_load": [0, 0]}]}, "no load at any time"),
        ({"workloads": [CHAT | {"daily_load": [1] * 49}]}, "at most 48"),
        ({"workloads": [CHAT | {"daily_load": [1] * 25}, BATCH]}, "do not line up"),
        ({"workloads": [CHAT | {"daily_load": [30, 100]}]}, "daily_load"),
        ({"workload": NO_LOAD | {"daily_load": [1]}, "size": {"gpus": 8}}, "needs a load"),
        ({"workloads": [CHAT], "size": {"demand": 9}}, "state their own loads"),
        ({"workloads": [TRAINER], "objective": "max-profit"}, "needs a price"),
        ({"workload": NO_LOAD, "objective": "max-profit"}, "needs loads"),
        ({"workloads": [CHAT], "existing": {"hgx-h10": 4}}, "hgx-h100"),
        ({"workloads": [CHAT], "existing": {"hgx-h100": -1}}, r"existing\.hgx-h100"),
        ({"workloads": [CHAT], "existing": "no/design.json"}, "existing"),
        ({"workloads": [CHAT], "hardware": {"mix": 0}}, r"hardware\.mix"),
        ({"workloads": [CHAT, BATCH], "network": {"grow_to": 512}}, "as `existing` to the next"),
    ],
)
def test_bad_input_names_its_key_and_cause(keys, message):
    with pytest.raises(fabricopt.InputError, match=message):
        fabricopt.load(keys)
