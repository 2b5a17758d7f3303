"""The keys under `network`."""

from typing import Annotated, Any, Literal, get_args

from fabricopt.instance import quantities as q
from fabricopt.instance.fields import Section, group, setting
from fabricopt.instance.readers import EMPTY_LIST, accepts, amount, choice, ratio, several, word
from fabricopt.instance.values import Ids, Speeds, SwitchCount, read_protocol, read_routing
from fabricopt_models.hardware.parts import Protocol, Routing
from fabricopt_models.network.rule_sets import PHYSICAL, RULE_SETS, Rule, RuleSet
from fabricopt_models.network.topology.policy import USUAL_QUEUE_PAIRS

Topology = Literal[
    "clos",
    "rail-optimized",
    "rail-only",
    "dual-plane",
    "multi-plane",
    "dragonfly",
    "slim-fly",
    "zcube",
    "torus",
    "full-flat",
    "hyperx",
    "polarfly",
    "none",
]
SideNetwork = Literal["storage", "in-band", "out-of-band"]

SWITCHED_TOPOLOGIES: tuple[Topology, ...] = get_args(Topology)[:5]
# The families after these need optics that exist only in papers, so they must be named.
ALL_TOPOLOGIES: tuple[Topology, ...] = get_args(Topology)[:9]

_read_failure = word("spine", "leaf", "server", node="server", tray="server")

# A design without a GPU fabric satisfies these keys, whatever their values.
_MET_WITHOUT_FABRIC = (
    "max_oversubscription",
    "media",
    "side_networks",
    "load_balancing",
    "routing",
    "queue_pairs",
    "placement",
    "rules",
    "waive",
)

_read_topology = word(*get_args(Topology), "all", rail_optimised="rail-optimized", fat_tree="clos")
_read_sides = several(word(*get_args(SideNetwork), "all", "none", oob="out-of-band"))
_read_rules = several(word(*get_args(Rule)))
_read_medium = word("optical", "pluggable", "copper", "any", all="any")


@accepts(f"*choice* of {_read_topology.takes}", *several(_read_topology).forms, write=list)
def _read_topologies(value: Any) -> tuple[str, ...]:
    names: list[str] = []
    for name in several(_read_topology)(value):
        names += ALL_TOPOLOGIES if name == "all" else [name]
    return tuple(dict.fromkeys(names))


@accepts(_read_sides.takes, *_read_sides.forms, EMPTY_LIST, write=list)
def _read_side_networks(value: Any) -> tuple[str, ...]:
    names = _read_sides(value) if value != [] else ()
    return tuple(name for name in get_args(SideNetwork) if name in names or "all" in names)


@accepts(_read_rules.takes, *_read_rules.forms, EMPTY_LIST, write=list)
def _read_waive(value: Any) -> tuple[str, ...]:
    for name in value if isinstance(value, list) else [value]:
        if name in PHYSICAL:
            raise ValueError(f"{name} is physical: no network works without it. Leave it out.")
    return _read_rules(value) if value != [] else ()


@accepts(_read_medium.takes, *_read_medium.forms)
def _read_media(value: Any) -> str | None:
    return None if (medium := _read_medium(value)) == "any" else str(medium)


Copies = Annotated[tuple[int, ...] | None, choice(q.COUNT.within(1, 1024))]
Share = Annotated[float | None, amount(q.SHARE.within(0.01, 1))]
_MODELLED = "from the [load on the links](performance.md#congestion)"


class LoadBalancingKeys(Section):
    flow_hashing: Share = setting(
        "on Ethernet with one plane for each NIC, and with `ecmp`", unset=_MODELLED
    )
    fixed_planes: Share = setting("on Ethernet with two planes for each NIC", unset=_MODELLED)
    packet_spraying: Share = setting(
        "on Ethernet with more planes, and with `spray`", unset=_MODELLED
    )
    adaptive_routing: Share = setting("with `adaptive`, as on InfiniBand", unset=_MODELLED)


class NetworkKeys(Section):
    rules: Annotated[RuleSet | None, word(*get_args(RuleSet))] = setting(
        "the [rules](network.md#rules) that the design must pass",
        unset="`production` with a workload, and `free` for a network alone",
    )
    waive: Annotated[tuple[Rule, ...] | None, _read_waive] = setting(
        "rules to leave out, by name", unset="none"
    )
    topologies: Annotated[tuple[Topology, ...] | None, _read_topologies] = setting(
        "family of the GPU fabric; `all` is those from `clos` to `torus`, and `full-flat` is "
        "`hyperx` or `polarfly`",
        key="topology",
        unset="a Clos family whose rails are joined, or `none` where that is better; "
        "see [what is left open](network.md#when-topology-is-left-out)",
    )
    protocols: Annotated[tuple[Protocol, ...] | None, choice(read_protocol)] = setting(
        "protocol of the GPU fabric", key="protocol", unset="both"
    )
    switch: Ids = setting("switches to pick from", unset="every switch on offer")
    spine_switch: Ids = setting(
        "switches to pick from for [the tiers above the leaves](network.md#topologies)",
        unset="the leaves' model",
    )
    link_gbps: Speeds = setting("speed of one server-to-leaf link", key="link_speed")
    uplink_gbps: Speeds = setting("speed of one link between switches", key="uplink_speed")
    media: Annotated[Literal["optical", "pluggable", "copper"] | None, _read_media] = setting(
        "`optical` leaves out copper cables, and `pluggable` active optical ones too, as patch "
        "panels need; `copper` is `any`, with a small network alone "
        "[racked for copper](network.md#cables)",
        unset="`any`, the cheapest that reaches",
    )
    planes: Copies = setting("independent copies of the fabric", example=2)
    rails: Copies = setting("NIC positions with their own leaves")
    tiers: Annotated[tuple[int, ...] | None, choice(q.COUNT.within(1, 3))] = setting(
        "levels of switches: 1, 2 or 3", example=2
    )
    leaves: Annotated[int | None, amount(q.COUNT)] = setting(
        "leaves over all planes, to score a design that you have", unset="open"
    )
    spines: SwitchCount = setting("spines over all planes; may be 0", unset="open")
    cores: SwitchCount = setting("cores over all planes; may be 0", unset="open")
    min_spines: Annotated[int, amount(q.COUNT)] = setting(
        "spines per plane, at least",
        1,
        why="redundancy is a policy, so it is not bought unasked",
        example=2,
    )
    reserved_ports: Annotated[int, amount(q.COUNT.within(0, q.COUNT.high))] = setting(
        "leaf ports per plane kept for fabric managers; a rule that buys some may raise it", 0
    )
    survive: Annotated[Literal["spine", "leaf", "server"] | None, _read_failure] = setting(
        "the SLOs and the demand still hold with one such switch down, or with [one server or "
        "tray](network.md#failures) down",
        unset="none",
    )
    routing: Annotated[tuple[Routing, ...] | None, choice(read_routing)] = setting(
        "how traffic is [spread over parallel paths](network.md#routing)",
        unset="the best that the switch and the NIC both support",
    )
    queue_pairs: Annotated[int, amount(q.COUNT.within(1, 128))] = setting(
        "flows between two NICs, each hashed apart under `ecmp` on Ethernet",
        USUAL_QUEUE_PAIRS,
        why="the launch script asks for that many",
    )
    placement: Annotated[Literal["packed", "scattered"], word("packed", "scattered")] = setting(
        "whether a replica's servers are neighbours, or a scheduler has put them anywhere",
        "packed",
        why="the exports keep them together",
    )
    load_balancing: LoadBalancingKeys = group(
        "shares of link speed that you have measured, which replace the model of hashing",
        LoadBalancingKeys,
    )
    max_oversubscription: Annotated[float, ratio] = setting(
        "leaf downlink to uplink bandwidth, at most",
        1.0,
        why="non-blocking; with `oversubscription`, the largest of those",
    )
    oversubscription: Annotated[tuple[float, ...] | None, choice(ratio)] = setting(
        "downlink to uplink bandwidth, pinned: that of the ports set aside on each leaf, which "
        "the servers may not fill"
    )
    side_networks: Annotated[tuple[SideNetwork, ...], _read_side_networks] = setting(
        "networks to build beside the GPU fabric; `[]` for none",
        get_args(SideNetwork),
        unset="all three",
        why="a working cluster needs them",
    )
    grow_to: Annotated[tuple[int, ...] | None, several(amount(q.GPUS))] = setting(
        "later GPU counts, each reached without replacing a switch"
    )
    grow_link_gbps: Annotated[float | None, amount(q.LINK_SPEED)] = setting(
        "link speed of the last phase of growth", key="grow_link_speed", unset="that of the first"
    )

    @property
    def rules_in_force(self) -> frozenset[Rule]:
        return frozenset(RULE_SETS[self.rules or "free"]).difference(self.waive or ())

    @property
    def names_all_topologies(self) -> bool:
        return set(ALL_TOPOLOGIES) <= set(self.topologies or ())

    @property
    def keys_asking_for_fabric(self) -> list[str]:
        """The keys whose values describe a GPU fabric, so that a design must have one."""
        return [
            f"network.{field.alias or name}"
            for name, field in type(self).model_fields.items()
            if name not in _MET_WITHOUT_FABRIC and getattr(self, name) != field.default
            if name != "survive" or self.survive != "server"
        ]
