"""One kind of server in the hall: its racks, its storage and its side networks, at any size."""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import cache, cached_property
from itertools import chain, count, pairwise, starmap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fabricopt.money.prices import Prices
from fabricopt.site.equipment import SiteEquipment, equipment_of, storage_nodes_of
from fabricopt.site.side_networks import FASTEST_BYTES_PER_S, SideNetworks, SidePlan
from fabricopt.site.storage import StorageNeeds
from fabricopt_models.arrays import Floats, ceil_div
from fabricopt_models.hardware.parts import Allowance, Nic, Part, Server, Transceiver
from fabricopt_models.money.items import Item
from fabricopt_models.network.kits import CableCatalog
from fabricopt_models.site.floor import (
    STATION_NODES,
    SWITCH_UNITS,
    SWITCH_UNITS_BESIDE_SERVERS,
    Fittings,
    Floor,
)
from fabricopt_models.site.hosts import (
    DEFAULT_RACK_POWER_W,
    HostLine,
    devices_per_rack,
    server_lines,
)
from fabricopt_models.site.out_of_band import (
    FABRIC_PORTS,
    LEAF_PORTS,
    MOST_LEAVES_PER_RACK,
    UPLINKS,
)
from fabricopt_models.site.side_parts import SideFabric

if TYPE_CHECKING:
    from fabricopt.problem import Problem

USUAL_MANAGEMENT_NODES = 5  # as in a DGX BasePOD
# The compute nodes for each one, on the way up to that many and beyond. Both are estimates.
SMALL_CLUSTER_NODES_EACH, LARGE_CLUSTER_NODES_EACH = 4, 128


class KeptSite(NamedTuple):
    """A later phase of growth keeps the first phase's side switches, and fills racks alike."""

    sizer: SiteSizer
    plan: SidePlan


class SiteSizer:
    def __init__(self, problem: Problem, server: Server, cable_catalog: CableCatalog) -> None:
        self.problem, self.server, self.cable_catalog = problem, server, cable_catalog
        self.needs = needs = StorageNeeds(problem, server)
        self.rack_power_w = problem.facility.rack_power_w or DEFAULT_RACK_POWER_W
        self._units, self.fitter = problem.facility.rack_units, problem.site.fitter
        # Only the default limit gives way, and only to a server that the user names or owns.
        is_chosen = problem.server_is_named or problem.existing.of(server)
        self._may_exceed = bool(is_chosen) and not problem.facility.rack_power_w
        # The groups of a fleet share one plan, so its choice cannot depend on one kind of server.
        saving = needs.bursts.checkpoint / server.nodes * bool(needs.checkpoint_bytes_per_s)
        most = needs.checkpoint_bytes_per_s if problem.is_fleet else saving
        plans = SideNetworks(problem, cable_catalog).plans_between(
            needs.link_bytes_per_s / server.nodes,
            math.inf if problem.storage.kv_cache_hit_rate and problem.restores else most,
            min(needs.read_bytes_per_s, FASTEST_BYTES_PER_S),
        )
        self.plans = [plan for plan in plans if self.side_switches_per_rack(plan)]
        self._room_for = self.plans  # in a rack
        if hall := problem.side_plan:
            self._room_for, self.plans = [*self.plans, hall], [hall] if self.plans else []
        if kept := problem.kept_site:
            self.plans = [kept.plan]
            self.box_w, self.support_per_rack = kept.sizer.box_w, kept.sizer.support_per_rack
        self.equipment, self._built_as = cache(self._cheapest_today), cache(self._build)
        self.host_lines, self.station_leaves = cache(self._host_lines), cache(self._station_leaves)

    @property
    def is_possible(self) -> bool:
        return bool(self.plans and self.boxes_per_rack and self.support_per_rack)

    def per_rack(self, power_w: float, units: int) -> int:
        """A study's parts are prices per GB/s, so one that is too much for a rack has its own."""
        fitting = devices_per_rack(power_w, units, self.rack_power_w, self._units)
        return max(fitting, 0 if self.server.traits.standard_racks else self._is_fed_alone(power_w))

    def _is_fed_alone(self, power_w: float) -> int:
        return int(self._may_exceed or power_w <= self.rack_power_w)

    def in_fabric_rack(self, power_w: float, units: int, ports: int = 1) -> int:
        """How many such devices, with this many management ports each, fit in a rack."""
        fitting = self._near_tray(self._fabric_room(power_w, units, ports, 0, 0), units)
        return max(fitting, 0 if self.server.traits.standard_racks else self._is_fed_alone(power_w))

    def beside_servers(self, power_w: float, units: int) -> int:
        """How many such switches fit in what a full rack of servers leaves free."""
        if self.server.box.rack_system:
            return 0
        boxes = self.boxes_per_rack
        room = self._fabric_room(power_w, units, 1, self.rack_w(boxes), self.rack_height(boxes))
        return self._near_tray(room, units, SWITCH_UNITS_BESIDE_SERVERS)

    def _near_tray(self, switches: int, units: int, most_units: int = SWITCH_UNITS) -> int:
        """How many of these stand high enough in their rack for the floor plan's lengths."""
        if not self.server.traits.standard_racks:
            return switches
        return min(switches, max(most_units // max(units, 1), 1))

    def _fabric_room(
        self, power_w: float, units: int, ports: int, taken_w: float, taken_units: int
    ) -> int:
        """Beside the out-of-band leaves that a fabric may bring."""
        most = self._units
        if management := self.problem.site.management:
            leaf_w = management.leaf.power_w + 2 * UPLINKS * max(management.trunk.most_power_w)
            taken_w += MOST_LEAVES_PER_RACK * leaf_w
            taken_units += MOST_LEAVES_PER_RACK * management.leaf.rack_units
            most = (LEAF_PORTS - self.fitter.pdus()) // ports
        if (free_w := self.rack_power_w - taken_w) < 0:
            return 0
        return max(
            min(devices_per_rack(power_w, units, free_w, self._units - taken_units), most), 0
        )

    @cached_property
    def nic_slot_w(self) -> float:
        """What a rack keeps for each NIC and its modules. Where a rack system has just enough for
        the hottest ones, its coolant unit takes from that, and they are left out."""
        box, hottest_w = self.server.box, self._hottest_slot_w
        if not (box.rack_system and box.nics) or self._may_exceed:
            return hottest_w
        cdu, cdus = self.fitter.cdus(box.power_w * box.liquid_cooled)
        over_w = self._box_w(hottest_w) + cdus * cdu.power_w - self.rack_power_w
        return hottest_w - (over_w + 1e-6) / box.nics * (0 < over_w <= cdus * cdu.power_w)

    @cached_property
    def _hottest_slot_w(self) -> float:
        server, catalog = self.server, self.problem.catalog
        gbps, ports = server.nic_gbps, server.ports_per_nic

        def within_slot(parts: list[Nic] | list[Transceiver]) -> list[Nic | Transceiver]:
            ceiling = min((part.gbps for part in parts if part.gbps >= gbps), default=gbps)
            return [part for part in parts if part.gbps <= ceiling]

        nics = [] if server.nics_included else list(catalog.offered(Nic))
        modules = list(catalog.offered(Transceiver))
        return max((nic.power_w for nic in within_slot(nics)), default=0) + max(
            (
                each.power_w * min(ports, math.ceil(2 * gbps / each.gbps - 1))
                for each in within_slot(modules)
            ),
            default=0,
        )

    @cached_property
    def box_w(self) -> float:
        """A server with its share of the scale-up fabric, and every NIC and module it may take."""
        return self._box_w(self.nic_slot_w)

    def _box_w(self, nic_slot_w: float) -> float:
        server, box = self.server, self.server.box
        side_w = self._side_host_w(with_nics=not box.side_nics_included)
        return server.power_w / server.boxes + box.nics * nic_slot_w + box.nodes * side_w

    @cached_property
    def boxes_per_rack(self) -> int:
        box, alone = self.server.box, self._is_fed_alone(self.rack_w(1))
        if box.rack_system:
            return alone
        boxes = self.per_rack(self.box_w, box.rack_units)
        while boxes > 1 and not (
            self.rack_w(boxes) <= self.rack_power_w and self.rack_height(boxes) <= self._units
        ):
            boxes -= 1
        is_low = self.rack_height(1) <= self._units or not self.server.traits.standard_racks
        return boxes if boxes > 1 else alone * is_low

    def rack_w(self, boxes: int) -> float:
        """Of this many servers in one rack, with their coolant unit."""
        cdu, cdus = self._cooling(boxes)
        return boxes * self.box_w + cdus * cdu.power_w

    def rack_height(self, boxes: int) -> int:
        cdu, cdus = self._cooling(boxes)
        return boxes * self.server.box.rack_units + cdus * cdu.rack_units

    def _cooling(self, boxes: int) -> tuple[Allowance, int]:
        return self.fitter.cdus(boxes * self.box_w * self.server.box.liquid_cooled)

    @cached_property
    def fittings(self) -> Fittings:
        """A rack system has power shelves of its own."""
        box, boxes = self.server.box, self.boxes_per_rack
        cdu, cdus = self._cooling(boxes)
        return Fittings(
            pdus=0 if box.rack_system else self.fitter.pdus(self.rack_w(boxes)),
            cdus=cdus,
            cdu=cdu.id if cdus else None,
            switch_trays=box.switch_trays * (box.rack_system and self.fitter.is_itemised),
        )

    def _host_lines(self, servers: int) -> list[HostLine]:
        """What every plan has in common. The lines change only at `line_changes`."""
        return [*self.racked_lines, *self.support_lines(servers)]

    @cached_property
    def racked_lines(self) -> list[HostLine]:
        """The servers and their racks."""
        racks = self.server.boxes / self.boxes_per_rack
        own = (HostLine(*x[:3], racks * x.quantity, step=int(x.quantity)) for x in self.server_rack)
        return [*server_lines(self.server), *own]

    @cached_property
    def server_rack(self) -> list[Item]:
        """What is bought for each rack of servers."""
        cdu, cdus = self._cooling(self.boxes_per_rack)
        items = [
            Item(self.problem.catalog.parts["rack"], "rack", None, 1 - self.server.rack_system),
            Item(self.fitter.pdu, "pdu", None, self.fittings.pdus),
            Item(cdu, "cdu", None, cdus),
        ]
        return [each for each in items if each.quantity]

    def support_lines(self, servers: int) -> list[HostLine]:
        return [line for line in (self.management_line(servers), self.needs.line(servers)) if line]

    def most_bought(self, servers: int) -> dict[str, int]:
        """Of the parts with quantity breaks that this many servers put a limit on. A fabric may be
        built far beyond their needs, so its switches, racks, optics and cables have none. Nor has
        storage that restores a KV cache."""
        problem, server, most = self.problem, self.server, dict[str, int]()
        unlimited = ["rack", "pdu"] + ["storage"] * bool(problem.restores)
        for line in self.host_lines(servers):
            if line.part.price.breaks and line.category not in unlimited:
                spares = problem.economics.spares_of(line.category)
                most[line.part.id] = math.ceil(line.item(servers).quantity * (1 + spares))
        for nic in (each for each in problem.catalog.of_kind(Nic) if each.price.breaks):
            side = max(sum(each.nic == nic for each in plan.fabrics) for plan in self.plans)
            own = server.nics * (not server.nics_included)
            most[nic.id] = servers * (own + server.nodes * side * (not server.side_nics_included))
        return most

    def bands(self, sizes: range) -> list[range]:
        """The sizes, cut wherever the size alone lowers a price or changes the services."""
        parts = {**self.problem.catalog.parts, self.server.box.id: self.server.box}
        cuts = {
            sizes.start + bisect_left(sizes, least, key=lambda n: self.most_bought(n)[name])
            for name in self.most_bought(1)
            for least, _ in parts[name].price.breaks
        }
        cuts |= {sizes.start, sizes.stop, *(size for size in self.line_changes if size in sizes)}
        return list(starmap(range, pairwise(sorted(cuts))))

    @property
    def line_changes(self) -> list[int]:
        """The sizes from which a small cluster's services give way to the usual ones."""
        if "in-band" not in self.problem.network.side_networks:
            return []
        return [self.needs.fewest_servers, self._fewest_with_usual_management]

    def storage_nodes(self, servers: int, restore_bytes_per_s: float = 0) -> int:
        return storage_nodes_of([(self, servers)], restore_bytes_per_s)

    @property
    def link_bytes_per_s(self) -> list[float]:
        """The storage traffic that one server can move under each plan, or else on its NICs."""
        server = self.server
        return [
            plan.node_bytes_per_s * server.nodes
            if plan.storage_fabric
            else server.nics * server.nic_gbps * 1e9 / 8
            for plan in self.plans
        ]

    @cached_property
    def fewest_to_save(self) -> int:
        """The servers whose links, at their fastest, write a checkpoint in time."""
        total, each = self.needs.checkpoint_bytes_per_s, max(self.link_bytes_per_s)
        return (
            math.ceil(total / each - 1e-9) if total and self.needs.bursts.checkpoint > each else 1
        )

    def ways(self, servers: int, restore_bytes_per_s: float = 0) -> list[SiteEquipment]:
        """With the slowest shared network, and the slowest separate one, that carry this much."""
        saving = self.needs.saving_bytes_per_s(servers) if self.needs.checkpoint_bytes_per_s else 0
        needed = max(restore_bytes_per_s / servers, saving)
        needed = min(needed, max(self.link_bytes_per_s)) * (1 - 1e-9)
        slowest: dict[str | None, SidePlan] = {}
        for plan, carried in zip(self.plans, self.link_bytes_per_s, strict=True):
            if carried >= needed:
                slowest.setdefault(plan.storage_fabric, plan)
        return [self.built_as(plan, servers, restore_bytes_per_s) for plan in slowest.values()]

    def built_as(
        self, plan: SidePlan, servers: int, restore_bytes_per_s: float = 0
    ) -> SiteEquipment:
        return self._built_as(plan, servers, self.storage_nodes(servers, restore_bytes_per_s))

    def floor(self, servers: int, restore_bytes_per_s: float) -> Floor:
        return self.equipment(servers, restore_bytes_per_s).wiring.floor

    def racks_per_station(self, plan: SidePlan, *, support: bool = False) -> int:
        return ceil_div(sum(self.station_leaves(plan, support)), self.side_switches_per_rack(plan))

    def _station_leaves(self, plan: SidePlan, support: bool) -> list[int]:
        """The most that one station has of each network."""
        shapes, per_rack = [each.shape for each in plan.fabrics], self.side_switches_per_rack(plan)
        others = [each.station_leaves(support=support) for each in shapes if not each.reaches_all]
        if len(others) == len(shapes):
            return others
        pdus, ports = self.fitter.pdus(), STATION_NODES + sum(others)
        if support:
            ports += ceil_div(STATION_NODES, self.support_per_rack) * pdus
        else:
            ports += ceil_div(STATION_NODES, self.nodes_per_rack) * self.fittings.total
            ports += FABRIC_PORTS

        def suffice(leaves: int) -> bool:
            return ports + ceil_div(sum(others) + leaves, per_rack) * pdus <= leaves * LEAF_PORTS

        return [*others, next(filter(suffice, count(1)))]

    @property
    def nodes_per_rack(self) -> int:
        return self.boxes_per_rack * self.server.box.nodes

    def management_line(self, servers: int) -> HostLine | None:
        if "in-band" not in self.problem.network.side_networks:
            return None
        part, nodes = self.problem.catalog.parts["management-node"], self.server.nodes
        line = HostLine(part, "service", "in-band", nodes / SMALL_CLUSTER_NODES_EACH)
        if servers < self._fewest_with_usual_management:
            return line
        per_server = nodes / LARGE_CLUSTER_NODES_EACH
        return line._replace(per_server=per_server, at_least=USUAL_MANAGEMENT_NODES)

    @property
    def _fewest_with_usual_management(self) -> int:
        return (USUAL_MANAGEMENT_NODES - 1) * SMALL_CLUSTER_NODES_EACH // self.server.nodes + 1

    @cached_property
    def support_per_rack(self) -> int:
        sizes = [self._support_size(line.part) for line in self.support_lines(1)]
        power_w, units = (max(each) for each in zip((0, 1), *sizes, strict=True))
        return self.per_rack(power_w, int(units))

    def _support_size(self, host: Part) -> tuple[float, int]:
        return host.power_w + self._side_host_w(with_nics=False), getattr(host, "rack_units", 1)

    def fit_one_rack(self, hosts: list[Item], plan: SidePlan) -> bool:
        """Whether these stand in one rack with the leaves of a small hall."""
        most = self.station_leaves(plan, False)
        leaves = (
            [each] * (most[-1] if each.shape.reaches_all else each.shape.small_hall_homes)
            for each in plan.fabrics
        )
        sizes = [
            *(self._support_size(item.part) for item in hosts for _ in range(int(item.quantity))),
            *((each.most_switch_power_w, each.leaf.rack_units) for each in chain(*leaves)),
        ]
        power_w, units = sum(w for w, _ in sizes), sum(max(u, 1) for _, u in sizes)
        return power_w <= self.rack_power_w and units <= self._units

    def _side_host_w(self, *, with_nics: bool) -> float:
        return max(
            sum(
                each.most_host_power_w + (each.nic.power_w if each.nic and with_nics else 0)
                for each in plan.fabrics
            )
            for plan in self._room_for
        )

    def side_switches_per_rack(self, plan: SidePlan) -> int:
        def fitting(fabric: SideFabric) -> int:
            units = max(fabric.leaf.rack_units, fabric.upper.rack_units)
            return self._near_tray(self.per_rack(fabric.most_switch_power_w, units), units)

        return min(map(fitting, plan.fabrics), default=1)

    def cheapest(
        self, prices: Prices, servers: int, restore_bytes_per_s: float = 0
    ) -> list[tuple[SiteEquipment, Any]]:
        """The ways that are the cheapest in some sets of prices, each with a 1 in those."""

        def cost_usd(way: SiteEquipment) -> Floats:
            if (items := way.parts(prices)) is None:
                return np.full(prices.count, np.inf)
            return prices.cost_usd((item.part, item.quantity) for item in items)

        if len(ways := self.ways(servers, restore_bytes_per_s)) == 1:
            return [(ways[0], 1)]
        choice = np.argmin([cost_usd(way) for way in ways], axis=0)
        return [(ways[each], choice == each) for each in np.unique(choice)]

    def _cheapest_today(self, servers: int, restore_bytes_per_s: float = 0) -> SiteEquipment:
        return self.cheapest(self.problem.prices, servers, restore_bytes_per_s)[0][0]

    def _build(self, plan: SidePlan, servers: int, storage_nodes: int) -> SiteEquipment:
        return equipment_of([(self, servers)], plan, storage_nodes)
