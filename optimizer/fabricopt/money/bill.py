"""The bill of materials: one vector of quantities, times one vector of prices."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fabricopt.money.prices import Amount, Prices
from fabricopt.money.result import FACILITY
from fabricopt.network.cluster import Cluster
from fabricopt.problem import Problem
from fabricopt.site.equipment import SiteEquipment
from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.hardware.parts import Part, Switch
from fabricopt_models.money.economics import Economics, Outlay
from fabricopt_models.money.items import Item

Merged = dict[tuple[str, str | None], tuple[Item, Amount]]  # the totals, by part and network


@dataclass(frozen=True)
class Bill:
    """At today's prices."""

    lines: list[tuple[Item, int]]  # each with its spares, and its part at the price that is paid
    hardware_usd: float  # of all that is in use, owned or not
    it_power_w: int  # rounded up, since the facility is priced by the watt
    outlay: Outlay
    owned: Sequence[int] = ()  # of each line's pieces, which are not bought again
    owned_w: int = 0  # of the facility
    owned_usd: float = 0.0  # what those pieces and watts would cost to buy

    def tco_usd(self, economics: Economics, gpus: int) -> float:
        return economics.tco_usd(self.hardware_usd, self.it_power_w, gpus) - self.owned_usd


# The bill of a cluster with a link that nothing reaches. No limit admits NaN, not even infinity.
UNBUILDABLE = Bill([], math.inf, 0, Outlay(math.inf, math.nan, math.nan))


class Totals(NamedTuple):
    """Each has a last axis for the sets of prices."""

    hardware_usd: Floats
    power_w: Floats
    owned: Floats  # pieces, for each item
    owned_w: Floats
    owned_usd: Floats


@dataclass(frozen=True)
class Order:
    """What some clusters need, with a column for each set of prices. Prices change which cable
    a link takes and how the side networks are built, never the number of links."""

    items: list[Item]  # one for each part and network, whose own quantity is not used
    quantities: Floats
    spares: Floats
    is_buildable: Bools
    gpus: int
    stock: Mapping[str, int]  # what is owned, by part id

    def totals(self, prices: Prices) -> Totals:
        unit_usd, ordered = np.empty_like(self.quantities), self.quantities + self.spares
        owned = np.zeros_like(ordered)
        for row, (part, *_) in enumerate(self.items):
            unit_usd[row] = prices.usd(part)
            if part.price.breaks or part.id in self.stock:  # an order counts over all networks
                same = np.array([item.part.id == part.id for item in self.items])
                pieces, earlier = ordered[same].sum(axis=0), ordered[:row][same[:row]].sum(axis=0)
                for count in np.unique(pieces).tolist():
                    bought = _to_buy(part, count, self.stock.get(part.id, 0))
                    here = pieces == count
                    unit_usd[row] = np.where(here, prices.usd(part, bought), unit_usd[row])
                    owned[row, here] = np.clip(count - bought - earlier, 0, ordered[row])[here]
        power_w = np.array([item.part.power_w for item in self.items]) @ self.quantities
        power_w = np.ceil(power_w - 1e-7)
        owned_w = np.minimum(power_w, self.stock.get(FACILITY, 0))
        owned_usd = (owned * unit_usd).sum(axis=0)
        owned_usd = owned_usd + owned_w * prices.economics.facility_usd_per_kw / 1000
        return Totals((ordered * unit_usd).sum(axis=0), power_w, owned, owned_w, owned_usd)

    def outlay(self, prices: Prices) -> Floats:
        """NaN where it cannot be built."""
        totals = self.totals(prices)
        hardware_usd = np.where(self.is_buildable, totals.hardware_usd, np.nan)
        return prices.outlay(hardware_usd, totals.power_w, self.gpus) - prices.paid(
            totals.owned_usd
        )

    def tco_usd(self, prices: Prices) -> Floats:
        hardware_usd, power_w, *_, owned_usd = self.totals(prices)
        tco_usd: Callable[..., Floats] = prices.economics.tco_usd  # type: ignore[assignment]
        return tco_usd(hardware_usd, power_w, self.gpus) - owned_usd

    def bill(self, today: Prices, column: int = 0) -> Bill:
        """What it buys in one set of prices, at today's."""
        if not self.is_buildable[column]:
            return UNBUILDABLE
        quantities, spares = self.quantities[:, column, None], self.spares[:, column, None]
        totals = replace(self, quantities=quantities, spares=spares).totals(today)
        counts = np.hstack([quantities, spares, totals.owned]).astype(int).tolist()
        rows = [(item, own) for item, own in zip(self.items, counts, strict=True) if own[0]]
        lines = [(item._replace(quantity=own[0]), own[1]) for item, own in rows]
        orders = ordered(lines, owned := [own[2] for _, own in rows])
        lines = [(_at_its_break(item, orders[item.part.id]), more) for item, more in lines]
        usd, power_w, _, owned_w, owned_usd = (float(np.ravel(each)[0]) for each in totals)
        outlay = today.economics.outlay(usd, power_w, self.gpus).less(owned_usd)
        return Bill(lines, usd, int(power_w), outlay, owned, int(owned_w), owned_usd)


def _to_buy(part: Part, needed: float, owned: int) -> float:
    """Owned pieces stay idle where the quantity break that they would lose is worth more."""
    fewest = max(needed - owned, 0)
    orders = [fewest, *(least for least, _ in part.price.breaks if fewest < least <= needed)]
    return min(orders, key=lambda count: count * part.price.at(count))


def bill_of(problem: Problem, *clusters: Cluster) -> Bill:
    return order_of(problem, problem.prices, *clusters).bill(problem.prices)


def order_of(problem: Problem, prices: Prices, *clusters: Cluster) -> Order:
    merged: Merged = {}
    is_buildable, first = np.ones(prices.count, dtype=bool), clusters[0]
    sites: list[tuple[SiteEquipment, Any]]
    if first.side_plan:
        sites = [(problem.site.equipment(*clusters), 1)]
    else:
        sizer = problem.site.sizer(first.server)
        sites = sizer.cheapest(prices, first.servers, first.restore_bytes_per_s)
    for site, chosen in sites:
        # In a fleet, each fabric has a floor that nothing else changes.
        placed = clusters if first.side_plan else [first.on(site.wiring.floor)]
        parts = [site.parts(prices), *(fabric_parts(problem, prices, each) for each in placed)]
        is_buildable &= all(each is not None for each in parts) or np.logical_not(chosen)
        for key, (item, quantity) in _merged(item for each in parts for item in each or ()).items():
            merged[key] = item, quantity * chosen + (merged[key][1] if key in merged else 0)
    items, quantities = [item for item, _ in merged.values()], np.empty((len(merged), prices.count))
    for row, (_, quantity) in enumerate(merged.values()):
        quantities[row] = quantity
    rates = np.array([problem.economics.spares_of(item.category) for item in items])
    spares = np.abs(np.ceil(quantities * rates[:, None] - 1e-9))
    gpus = sum(each.gpus for each in clusters)
    return Order(items, quantities, spares, is_buildable, gpus, problem.stock.beside(clusters))


def _merged(items: Iterable[Item]) -> Merged:
    merged: Merged = {}
    for item in items:
        key = item.part.id, item.network
        merged[key] = item, item.quantity + merged[key][1] if key in merged else item.quantity
    return merged


def fabric_parts(problem: Problem, prices: Prices, cluster: Cluster) -> list[Item] | None:
    """None if a link is beyond reach."""
    fabric, equipment = cluster.fabric, cluster.equipment
    if not (fabric and equipment):
        return []
    cabling, services = prices.cabling(cluster.links), problem.site.services(cluster).parts(prices)
    if cabling is None or services is None:
        return None
    nics, models = cluster.servers * cluster.server.nics, fabric.template.switch_models
    switches = Counter[Part]()
    for model, licence, count in (
        (models[0], equipment.licence, fabric.leaves),
        (models[-1], equipment.spine_licence, fabric.spines + fabric.cores),
    ):
        switches.update(dict.fromkeys(filter(None, (model, licence)), count))
    return [
        *([Item(equipment.nic, "nic", "compute", nics)] if equipment.nic else []),
        *(
            Item(part, "switch" if isinstance(part, Switch) else "licence", "compute", count)
            for part, count in switches.items()
        ),
        *cabling,
        *services,
    ]


def ordered(lines: list[tuple[Item, int]], owned: Sequence[int]) -> Counter[str]:
    """What is bought of each part, with its spares and over all networks."""
    orders: Counter[str] = Counter()
    for (item, spares), pieces in zip(lines, owned, strict=True):
        orders[item.part.id] += int(item.quantity) + spares - pieces
    return orders


def _at_its_break(item: Item, quantity: int) -> Item:
    price = item.part.price.of_order(quantity)
    return item if price is item.part.price else item._replace(part=replace(item.part, price=price))
