"""How a Clos grows: what a first phase must leave free, and the ways to build the next one.

Leaves keep their servers and never lose uplinks. The tiers above may be restriped, so only the
leaves can block growth, by being too full or too many, unless faster uplinks take away ports.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fabricopt_models.arrays import Floats, Ints, ceil_div, divisors, even_starts
from fabricopt_models.network.topology.clos import Clos
from fabricopt_models.network.topology.policy import RATIO_TOLERANCE, Policy
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.network.topology.template import (
    FabricTemplate,
    Headroom,
    Radix,
    surviving_share,
)


def later_policy(policy: Policy) -> Policy:
    """Pinned counts describe the first phase, and a pinned ratio becomes a limit."""
    pinned = policy.oversubscription
    return replace(
        policy,
        leaves=None,
        spines=None,
        cores=None,
        oversubscription=None,
        manager_ports_lacking=0,
        max_oversubscription=max(pinned) * (1 + RATIO_TOLERANCE)
        if pinned
        else policy.max_oversubscription,
        split_racks=policy.split_racks or bool(pinned),
    )


def most_positions(template: FabricTemplate) -> int:
    """The most leaves that one set can have, with a single link between each pair of switches."""
    ports, step = template.radix.spine_ports, template.leaf_step
    leaves = (1, ports, ports * template.radix.pod_leaves(1))[template.tiers - 1]
    return int(min(leaves, template.most_leaves)) // (template.shape.leaf_sets * step) * step


def leaf_splits(template: FabricTemplate) -> tuple[Ints, Ints, Floats]:
    """Each way to divide a leaf's ports.

    Returns the downlinks, the uplinks, and the downlinks' worth of traffic that the uplinks carry.
    """
    return _leaf_splits(
        template.radix,
        template.tiers > 1,
        template.policy,
        template.granule,
        template.homes,
        template.headroom,
    )


@lru_cache(maxsize=256)
def _leaf_splits(
    radix: Radix, spined: bool, policy: Policy, granule: int, homes: int, headroom: Headroom
) -> tuple[Ints, Ints, Floats]:
    whole = radix.room(0, headroom)
    found: list[tuple[int, int, float]] = [] if spined else [(whole, 0, whole)]
    for up in range(1, radix.uplink_ports if spined else 0):
        width = up * radix.uplink_multiple
        if timed := width * surviving_share(policy, homes, up):
            limits = policy.downlink_limits(radix.room(up, headroom), width, timed, granule)
            found += [(down, up, timed) for down in limits]
    table = np.array(found, dtype=float).reshape(-1, 3).T
    return table[0].astype(np.int64), table[1].astype(np.int64), table[2]


def rooms_towards(
    last: FabricTemplate, servers: int, fast_enough: Callable[[Profile], bool] | None
) -> tuple[int, ...]:
    """The most downlinks that a leaf may have and still grow into `last` at this size.

    There is an entry for each number of uplinks from 0, as far as any leaf can grow.
    """
    if not (positions := most_positions(last)):
        return ()
    down, up, timed = leaf_splits(last)
    works = last.usable(down) >= last.fullest_leaf(servers, positions)
    if fast_enough and works.any():
        ratio, carried = last.timed(down[works].astype(float), timed[works])
        _, first, alike = np.unique(ratio + 1j * carried, return_index=True, return_inverse=True)
        profiles = map(last.profile_at, ratio[first].tolist(), carried[first].tolist())
        works[works] = np.array(list(map(fast_enough, profiles)))[alike]
    rooms = np.zeros(up[works].max(initial=-1) + 1, np.int64)
    np.maximum.at(rooms, up[works], down[works])
    return tuple(np.maximum.accumulate(rooms[::-1])[::-1].tolist())


@dataclass(frozen=True, kw_only=True)
class Grown(Clos):
    """A later phase. Its leaves are unevenly loaded, since the older ones keep their servers."""

    kept_loads: tuple[int, ...]

    @property
    def loads(self) -> tuple[int, ...]:
        return self.kept_loads

    @property
    def fullest_leaf(self) -> int:
        return self.downlinks + self._spare_ports_taken

    def broken_rule(self) -> str | None:
        return self._unsound() if min(self.loads) or self.template.unit else "no_empty_leaf"


def successors(earlier: Clos, template: FabricTemplate, servers: int) -> Iterator[Grown]:
    """The fabrics that `earlier` can grow into without removing a switch.

    Each way to divide a leaf gets the fewest leaves, and every striping above them. The caller
    checks `broken_rule`.
    """
    if template.tiers < earlier.template.tiers:
        return
    sets, fullest = template.shape.leaf_sets, max(earlier.loads)
    ports = servers * template.ports_per_leaf_set * sets + template.reserved_downlinks
    loads: dict[int, tuple[int, ...]] = {}
    downs, ups, _ = leaf_splits(template)
    for down, up in zip(downs.tolist(), ups.tolist(), strict=True):
        least = max(earlier.leaves_per_set, ceil_div(2, sets) if template.tiers == 3 else 1)
        positions = max(ceil_div(ports, sets * template.usable(down)), least)
        positions = ceil_div(positions, template.leaf_step) * template.leaf_step
        if (
            template.usable(down) < fullest
            or up < earlier.uplinks
            or positions > most_positions(template)
        ):
            continue
        if positions not in loads:
            loads[positions] = _filled(earlier.loads, positions, template, servers)
        leaves = Grown(
            template=template,
            servers=servers,
            leaves_per_set=positions,
            downlinks=max(template.fullest_leaf(servers, positions), *loads[positions]),
            uplinks=up,
            kept_loads=loads[positions],
        )
        yield from _with_upper_tiers(leaves, earlier) if up else [leaves]


def _filled(
    loads: Sequence[int], positions: int, template: FabricTemplate, servers: int
) -> tuple[int, ...]:
    """The leaves' loads after growth.

    Each new link, node or rack goes to the emptiest leaf. Scalable units fill up one by one.
    """
    if template.unit:
        links = servers * template.ports_per_leaf_set
        return tuple(np.diff(even_starts(links, positions, template.granule)).tolist())
    least = np.pad(loads, (0, positions - len(loads))) // template.granule
    total = servers * template.ports_per_leaf_set // template.granule
    level = bisect_right(range(total + 1), total, key=lambda n: np.maximum(least, n).sum()) - 1
    filled = np.maximum(least, level)
    filled[np.flatnonzero(filled == level)[: total - filled.sum()]] += 1
    return tuple((filled * template.granule).tolist())


def _with_upper_tiers(leaves: Grown, earlier: Clos) -> Iterator[Grown]:
    radix = leaves.template.radix
    for spines in divisors(leaves.uplinks):
        if spines < earlier.spines_per_pod:
            continue
        spined = replace(leaves, spines_per_pod=spines)
        if leaves.template.tiers == 2:
            yield spined
        elif pod_leaves := radix.pod_leaves(spined.links_per_pair):
            pods = max(ceil_div(leaves.leaves_per_island, pod_leaves), earlier.pods_per_island, 2)
            least = max(pods * spined.spine_uplinks / radix.spine_ports, earlier.cores_per_group)
            for cores in [n for n in divisors(spined.spine_uplinks) if n >= least][:1]:
                yield replace(spined, pods_per_island=pods, cores_per_group=cores)


def links_to_move(earlier: Clos, later: Clos) -> int:
    """The number of links between switches whose upper end must move to another switch.

    Spines keep their pod, cores keep their group, and the largest pods keep as many leaves as they
    can.
    """
    if not earlier.uplinks:
        return 0
    staying = sum(map(min, _pod_sizes(earlier), _pod_sizes(later)))
    kept = staying * earlier.spines_per_pod * min(earlier.links_per_pair, later.links_per_pair)
    moved = earlier.leaves_per_island * earlier.uplinks - kept
    if earlier.cores:
        pair = min(each.spine_uplinks // each.cores_per_group for each in (earlier, later))
        spines = earlier.spines_per_pod * earlier.pods_per_island
        moved += spines * (earlier.spine_uplinks - earlier.cores_per_group * pair)
    return moved * earlier.template.shape.islands


def _pod_sizes(fabric: Clos) -> list[int]:
    each, larger = divmod(fabric.leaves_per_island, fabric.pods_per_island)
    return [each + (pod < larger) for pod in range(fabric.pods_per_island)]
