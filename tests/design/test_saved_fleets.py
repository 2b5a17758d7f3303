"""A fleet's design opens as it was saved, and a damaged one is refused with one message."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pytest

import fabricopt
from fabricopt import InputError
from tests.design.test_damaged import (
    DESIGNS,
    GONE,
    Key,
    edited,
)
from tests.fleet.fleets import BATCH, CHAT, FLEETS, design_of

LOADS = ("requests_per_s", "demand", "daily_load", "revenue_per_million_tokens")
TURNS = [{key: x for key, x in each.items() if key not in LOADS} for each in (CHAT, BATCH)]
OTHERS = {
    "one-workload-through-a-day": {"workload": CHAT, "hardware": {"server": "hgx-b200"}},
    "turns-on-two-groups": {
        "workloads": TURNS,
        "objective": "max-throughput",
        "existing": {"hgx-h100": 2, "hgx-b200": 2},
        "size": {"max_gpus": 32},
        "hardware": {"server": "hgx-h100"},
        "network": {"topology": "none"},
    },
}


@cache
def other(name: str) -> fabricopt.Design:
    return fabricopt.solve(fabricopt.load(OTHERS[name]), top=0)


def saved(design: fabricopt.Design, folder: Path) -> Path:
    (folder / "design.json").write_text(json.dumps(design.to_dict()))
    return folder / "design.json"


@pytest.mark.parametrize("name", [*FLEETS, *OTHERS])
def test_a_fleet_comes_back_as_it_was_saved(name: str, tmp_path: Path) -> None:
    design = design_of(name) if name in FLEETS else other(name)
    assert design.status == "optimal"
    assert fabricopt.load_design(saved(design, tmp_path)).to_dict() == design.to_dict()


@pytest.mark.parametrize("file", DESIGNS, ids=lambda file: file.stem)
def test_a_design_that_names_no_groups_opens_with_one(file: Path) -> None:
    design = fabricopt.load_design(file)
    for compute in design.compute, *(phase.compute for phase in design.growth):
        (group,) = compute.groups
        assert vars(group) == {"owned": 0} | {
            x: vars(compute)[x] for x in ("server", "servers", "gpus")
        }
    for pool in design.pools:
        assert (pool.server, pool.replicas_by_period) == (design.compute.server, [pool.replicas])


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        (("compute", "groups"), [], "compute.groups: none is of hgx-"),
        (("compute", "groups", 0, "gpus"), 8000, "compute.gpus: is .* by its groups"),
        (("compute", "groups", 0, "owned"), 999, "groups.0.owned: is above its"),
        (("compute", "nodes"), 1, "compute.nodes: is 1, but .* by its groups"),
        (("fabrics",), [], "compute.gpus|compute.servers"),
        (("fabrics", 0), GONE, "fabrics: are not one for each"),
        (("fabrics", 0, "nic"), None, "fabrics: their NICs are not those of the bill"),
        (
            ("fabrics", 0, "scale_up", "domain"),
            7,
            r"\(hgx-h100\): scale_up.domain: 7|^.*scale_up: ",
        ),
        (("fabrics", 0, "floor", "support", "nodes"), 10**9, "floor.support.nodes: is|plant.floor"),
        (("network", "leaves"), 99, "network: is not as `fabrics` has it"),
        (("parts", "hgx-h100"), GONE, "parts: hgx-h100 is used, but not described"),
        (("bom", 0, "owned"), 999, "bom.0.owned: is 999, above the"),
        (("bom", 0, "owned"), 0, "bom.0.total_usd: is 0, but"),
        (("pools", 0, "server"), "hgx-a100", "pools.0.server: no group is of 'hgx-a100'"),
        (("pools", 0, "server"), GONE, "pools.0.server: no group is of ''"),
        (("pools", 0, "replicas_by_period"), GONE, "is not a count for each of 3 periods"),
        (("pools", 0, "replicas_by_period", 0), 999, "pools.0.replicas: is .* busiest period"),
        (
            ("pools", -1, "replicas_by_period", 0),
            0,
            "trainer has a load but no replica in period 1",
        ),
        (("workloads", 1), GONE, "workloads: their loads are not those of `instance`"),
        (("workloads", 0, "served_tokens_per_s"), [1], "is not a rate for each of 3 periods"),
        (("reuse", "parts", 0, "idle"), 999, "reuse.parts.0.owned: is 12, but"),
        (("reuse",), None, "reuse: lacks hgx-h100"),
    ],
)
def test_an_edit_of_a_fleet_is_named(key: Key, change: Any, message: str, tmp_path: Path) -> None:
    file = edited(saved(design_of("owned"), tmp_path), key, lambda _: change, tmp_path)
    with pytest.raises(InputError, match=message):
        fabricopt.load_design(file)


def test_pools_that_fit_only_in_different_periods_cannot_share_one(tmp_path: Path) -> None:
    def always_at_their_most(pools: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [each | {"replicas_by_period": [each["replicas"]] * 3} for each in pools]

    file = edited(saved(design_of("profit"), tmp_path), ("pools",), always_at_their_most, tmp_path)
    with pytest.raises(InputError, match=r"pools: they take \d+ of the \d+ GPUs of .* in period 1"):
        fabricopt.load_design(file)
