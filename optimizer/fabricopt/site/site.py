"""The hall, the storage and the side networks: what an instance needs beside its GPU fabric."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from fabricopt.network.cluster import Cluster
from fabricopt.network.link_parts import LinkPartSelector
from fabricopt.site.equipment import SiteEquipment, equipment_of, storage_nodes_of
from fabricopt.site.fabric_services import FabricServices
from fabricopt.site.fittings import CDUS, RackFitter, are_itemised
from fabricopt.site.side_networks import SideNetworks, SidePlan
from fabricopt.site.sizer import SiteSizer
from fabricopt_models.hardware.parts import Copper, Nic, Part, Server, Switch, Transceiver
from fabricopt_models.money.economics import Economics
from fabricopt_models.network.kits import Cable, CableCatalog
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.site.hosts import DEFAULT_RACK_POWER_W
from fabricopt_models.site.side_parts import SideFabric

if TYPE_CHECKING:
    from fabricopt.problem import Problem

_COPPER = ("passive-copper", "active-copper")
_LEFT_OUT = {"optical": _COPPER, "pluggable": (*_COPPER, "active-optical")}  # by media


class Site:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._sizers: dict[str, SiteSizer] = {}
        self._selectors: dict[tuple[str, str], LinkPartSelector] = {}
        self.services = lru_cache(maxsize=64)(lambda cluster: FabricServices(self, cluster))
        self._shared = lru_cache(maxsize=64)(
            lambda groups, storage: equipment_of(groups, groups[0][0].plans[0], storage)
        )

    def sizer(self, server: Server) -> SiteSizer:
        if server.id not in self._sizers:
            self._sizers[server.id] = SiteSizer(self.problem, server, self._cable_catalog)
        return self._sizers[server.id]

    @cached_property
    def fitter(self) -> RackFitter:
        problem, facility = self.problem, self.problem.facility
        rack_power_w = facility.rack_power_w or DEFAULT_RACK_POWER_W
        is_itemised = are_itemised(problem.network, facility)
        return RackFitter(problem.catalog, facility, rack_power_w, is_itemised)

    @cached_property
    def management(self) -> SideFabric | None:
        """The out-of-band network, if it reaches every device."""
        built = SideNetworks(self.problem, self._cable_catalog).out_of_band()
        return next((each for each in built if each.shape.reaches_all), None)

    @cached_property
    def rack_parts(self) -> list[Part]:
        """All that a rack may come with."""
        fitted = [self.fitter.pdu.id, *CDUS] * self.fitter.is_itemised
        return [self.problem.catalog.parts[name] for name in ("rack", *fitted)]

    def sizer_of(self, cluster: Cluster) -> SiteSizer:
        return self.problem.with_side_plan(cluster.side_plan).site.sizer(cluster.server)

    def equipment(self, *clusters: Cluster) -> SiteEquipment:
        """Of one cluster, or of the hall that a fleet's clusters share."""
        first = clusters[0]
        if not first.side_plan:
            return self.sizer(first.server).equipment(first.servers, first.restore_bytes_per_s)
        groups = tuple((self.sizer_of(each), each.servers) for each in clusters)
        return self._shared(groups, storage_nodes_of(groups, first.restore_bytes_per_s))

    def side_plans(self, servers: Iterable[Server]) -> list[SidePlan]:
        """That a hall of these models may have: those of the one whose nodes need the most."""
        sizers = map(self.sizer, servers)
        return max(sizers, key=lambda each: each.needs.link_bytes_per_s / each.server.nodes).plans

    def link_parts(self, server: Server, switch: Switch) -> LinkPartSelector:
        if (key := (server.id, switch.id)) not in self._selectors:
            self._selectors[key] = LinkPartSelector(self.sizer(server), switch, self._nics)
        return self._selectors[key]

    def load_rate(self, server: Server) -> float:
        """Bytes per second that one server's links to the storage must carry, at the least."""
        return self.sizer(server).needs.link_bytes_per_s

    def link_bytes_per_s(self, server: Server, profile: Profile | None) -> float:
        """The most that they can carry. Storage on the GPU fabric lies beyond its leaves."""
        if not self.loads_over_gpu_fabric:
            return max(self.sizer(server).link_bytes_per_s)
        gbps = profile.gbps_per_gpu / profile.oversubscription if profile else 0
        return gbps * server.gpus * 1e9 / 8

    @property
    def loads_over_gpu_fabric(self) -> bool:
        return "storage" not in self.problem.network.side_networks

    @cached_property
    def _nics(self) -> list[Nic]:
        return list(self.problem.catalog.offered(Nic))

    @cached_property
    def _cable_catalog(self) -> CableCatalog:
        """It compares parts at the price of a single piece, so no choice depends on a quantity."""
        problem = self.problem
        left_out = _LEFT_OUT.get(problem.network.media or "any", ())

        def allowed(part: Part) -> bool:
            return part.is_offered and not (isinstance(part, Copper) and part.medium in left_out)

        cabling = (x for x in problem.catalog.parts.values() if isinstance(x, Transceiver | Cable))
        makers_only = "makers-optics" in problem.network.rules_in_force
        return _cable_catalog(tuple(filter(allowed, cabling)), problem.economics, makers_only)


@lru_cache(maxsize=8)
def _cable_catalog(
    parts: tuple[Part, ...], economics: Economics, makers_only: bool
) -> CableCatalog:
    """Kept, with the kits that are worked out from it, for the next solve at these prices."""
    per_dollar, per_watt = economics.outlay(1, 0).cost_usd, economics.outlay(0, 1).cost_usd
    return CableCatalog(
        parts, lambda part: part.price.usd * per_dollar + part.power_w * per_watt, makers_only
    )
