"""The rules on the GPU fabric, judged from its links, and NVIDIA's sizes beyond the survey's."""

from collections import Counter, defaultdict

import pytest

import fabricopt
from fabricopt import wiring
from fabricopt.design.answer import answer

# 12 downlinks would be a server and a half.
SMALL = {"kind": "switch", "protocol": "infiniband", "ports": 24, "port_speed": "400G"}
SMALL |= {"price": 30_000, "power": "1 kW"}


def solved(gpus, server="dgx-h100", switch="small", rules="production", **network):
    keys = {"switch": switch, "rules": rules, "side_networks": [], **network}
    instance = {"size": {"gpus": gpus}, "parts": {"small": SMALL}, "hardware": {"server": server}}
    design = fabricopt.solve(fabricopt.load(instance | {"network": keys}), top=0, diagnose=False)
    assert design.status == "optimal"
    return design


def links_by_peer(design, lower, upper):
    """For each device of the lower role, its links to each device of the upper one."""
    graph, found = wiring.graph(design), defaultdict(Counter)
    for one, other in graph.edges():
        for a, b in (one, other), (other, one):
            if (graph.nodes[a]["role"], graph.nodes[b]["role"]) == (lower, upper):
                found[a][b] += 1
    return found


def leaves_of_a_node(design):
    return {tuple(sorted(x.values())) for x in links_by_peer(design, "node", "leaf").values()}


@pytest.mark.parametrize(
    ("keys", "links"),
    [
        ({"topology": "clos"}, (8,)),
        ({"topology": "clos", "oversubscription": "3:1", "uplink_speed": "400G"}, (8,)),
        ({"topology": "clos", "reserved_ports": 3, "max_oversubscription": "2:1"}, (8,)),
        ({"topology": "rail-optimized", "rails": 2, "max_oversubscription": "1.4:1"}, (4, 4)),
        ({"topology": "dragonfly", "max_oversubscription": "4:1"}, (8,)),
    ],
)
def test_no_server_is_split_that_would_be_under_free(keys, links):
    assert leaves_of_a_node(solved(104, **keys)) == {links}
    assert leaves_of_a_node(solved(104, rules="free", **keys)) != {links}


def test_later_phases_keep_servers_whole():
    design = solved(24, topology="clos", grow_to=[56, 104])
    assert not any(load % 8 for phase in design.growth for load in phase.leaf_loads)
    assert sum(design.growth[-1].leaf_loads) == 104


def test_a_lone_spine_needs_another_plane_behind_it():
    def spines_of_a_leaf(gpus, **keys):
        design = solved(gpus, "hgx-h100", tiers=2, **keys)
        return {len(each) for each in links_by_peer(design, "leaf", "spine").values()}

    assert spines_of_a_leaf(24, topology="clos", rules="free") == {1}
    assert spines_of_a_leaf(24, topology="clos") == {2}
    assert spines_of_a_leaf(24, topology="dual-plane") == {1}


def test_every_pod_has_two_spines():
    design = solved(16, topology="clos", tiers=3)
    assert all(len(each) >= 2 for each in links_by_peer(design, "leaf", "spine").values())
    assert design.network.cores >= 2


def test_only_a_waiver_lets_rails_part_unasked():
    assert solved(192).network.rails_joined and solved(192, rules="free").network.rails_joined
    assert solved(192, topology=["clos", "rail-only"]).network.rails_joined
    assert not solved(192, waive="rails-joined").network.rails_joined


# From the tables of larger sizes in the SuperPOD reference architectures of the B200 and the B300.
@pytest.mark.parametrize(
    ("server", "switch", "nodes", "switches"),
    [
        ("hgx-b200", "qm9700", 256, (64, 32, 0)),
        ("hgx-b200", "qm9700", 1024, (256, 256, 128)),
        ("hgx-b300", "sn5600", 256, (64, 32, 0)),
        ("hgx-b300", "sn5600", 1024, (256, 128, 0)),
        ("hgx-b300", "q3400", 72, (8, 4, 0)),
        ("hgx-b300", "q3400", 576, (64, 36, 0)),
        ("hgx-b300", "q3400", 1296, (144, 72, 0)),
    ],
)
def test_reference_gives_the_published_counts(server, switch, nodes, switches):
    network = solved(8 * nodes, server, switch, "reference").network
    assert (network.leaves, network.spines, network.cores) == switches
    assert network.fabric_links == network.endpoint_links * (network.tiers - 1)


@pytest.mark.parametrize(
    ("server", "gpus", "full_gpus", "loads"),
    [
        ("mi300x", 8 * 33, 8 * 64, {32: 8, 1: 8}),
        ("gb200-nvl72", 72 * 9, 72 * 16, {18: 36}),
    ],
)
def test_a_unit_that_is_begun_is_built_whole(server, gpus, full_gpus, loads):
    begun, full = (solved(each, server, "qm9700", "reference") for each in (gpus, full_gpus))
    assert "built for 2 scalable units" in " ".join(answer(begun).split())
    for count in "leaves", "spines", "cores", "fabric_links":
        assert getattr(begun.network, count) == getattr(full.network, count)
    assert Counter(x.total() for x in links_by_peer(begun, "leaf", "node").values()) == loads


def test_reserved_ports_take_a_units_spare_ports_or_else_a_servers_place():
    def leaves(server, gpus):
        return solved(gpus, server, "qm9700", "reference", reserved_ports=4).network.leaves

    assert leaves("gb200-nvl72", 576) == 32
    assert (leaves("dgx-h100", 248), leaves("dgx-h100", 256)) == (8, 16)


@pytest.mark.parametrize(
    ("nodes", "switches", "runs_on"),
    [(127, 48, "appliance"), (128, 48, "server"), (512, 320, "server")],
)
def test_fabric_managers_cost_no_further_unit(nodes, switches, runs_on):
    design = solved(8 * nodes, switch="qm9700", rules="reference")
    assert (design.network.switches, design.plant.subnets[0].runs_on) == (switches, runs_on)
    assert any("no port is left" in each for each in design.warnings) == (nodes % 32 == 0)


@pytest.mark.parametrize("gpus", [248, 256])
def test_enumeration_finds_the_same_blueprint(gpus):
    found = solved(gpus, switch="qm9700", rules="reference")
    every = fabricopt.solve(fabricopt.load(found.instance), exhaustive=True)
    assert every.cost.tco_usd == pytest.approx(found.cost.tco_usd)


def test_a_unit_may_be_oversubscribed_if_that_rule_is_waived():
    keys = {"waive": "non-blocking", "max_oversubscription": "2:1"}
    network = solved(256, switch="qm9700", rules="reference", **keys).network
    assert (network.leaves, network.downlinks_per_leaf, network.uplinks_per_leaf) == (8, 32, 16)


def test_growth_fills_a_unit_before_it_begins_the_next():
    design = solved(64, switch="qm9700", rules="reference", grow_to=[200, 320])
    assert [phase.leaf_loads for phase in design.growth] == [[8], [25], [32, 8]]
    assert design.growth[1].network.switches == design.network.switches
