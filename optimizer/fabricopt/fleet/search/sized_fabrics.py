"""The GPU fabrics of one group at one size, priced from the cheapest up as far as is needed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from fabricopt.deadline import check_time
from fabricopt.fleet.search.fabrics import FabricSet, Templates
from fabricopt.fleet.search.outlays import Counted
from fabricopt.money.bill import fabric_parts
from fabricopt.network.cluster import Cluster
from fabricopt.problem import Problem
from fabricopt_models.arrays import Bools, Floats, Ints
from fabricopt_models.network.topology.profile import Profile, no_slower

ROUNDING_USD = 1e-6
NEAR_ENOUGH = 0.01  # a bound within this share of a priced fabric is not worth tightening
AT_ONCE = 12  # templates to open or options to price, before the search looks again
UNOPENED = -1  # in place of an option, for a whole template


class Fabric(NamedTuple):
    template: int
    cluster: Cluster
    counted: Counted
    least: Floats  # in both forms
    most: Floats  # that it adds to any fleet's outlay


class SizedFabrics:
    """One is left out if another is no slower, and adds no more to any figure of any fleet.
    Which of the rest is best depends on the other groups, through the limits and owned parts."""

    def __init__(self, side: Problem, every: FabricSet, servers: int, column: int) -> None:
        self._side = side
        self._templates = templates = every.templates
        self._servers, self._rows = servers, templates.outlays.rows(column)
        self._priced: list[Fabric] = []
        self._most = np.zeros((0, len(self._rows)))  # of each of those
        self._no_slower: dict[Profile | None, Bools] = {}  # which of those are, than a profile
        # What waits to be priced: its template, option and profile, and its bounds by form and
        # figure, which are infinite once it is out.
        self._numbers, self._options = every.members, [UNOPENED] * len(every.members)
        self._profiles = [templates.options[each].best_profile for each in every.members.tolist()]
        sizes = range(servers, servers + 1)
        self._bounds = templates.ends(every.members, sizes, self._rows)[:, 0].transpose(1, 0, 2)
        self.least, self._has_breaks = cache(self._least), cache(self._any_part_has_breaks)

    def priced(self, fabrics: FabricSet) -> list[Fabric]:
        """Those of a set. The list only ever grows."""
        return [each for each in self._priced if fabrics.has[each.template]]

    def advance(self, fabrics: FabricSet, first: int) -> bool:
        """Prices a few more. False once `least` is near enough to the cheapest."""
        self.least.cache_clear()
        return all(self._advance_once(fabrics, first) for _ in range(AT_ONCE))

    def _least(self, fabrics: FabricSet, first: int) -> Floats:
        """A bound on a set but for its first priced ones, by form and figure. Infinite if none is
        left."""
        waiting = self._bounds[fabrics.has[self._numbers]].min(axis=0, initial=math.inf)
        return np.asarray(np.minimum(waiting, self._least_priced(fabrics, first)))

    def _least_priced(self, fabrics: FabricSet, first: int) -> Floats:
        known = (each.least[:, self._rows] for each in self.priced(fabrics)[first:])
        return np.asarray(np.min([np.full(self._bounds.shape[1:], math.inf), *known], axis=0))

    def _advance_once(self, fabrics: FabricSet, first: int) -> bool:
        """Opens or prices the lowest that may be below the priced ones in some way, if any is."""
        check_time()
        least = self._least_priced(fabrics, first) * (1 - NEAR_ENOUGH)
        places = np.flatnonzero(fabrics.has[self._numbers])
        for form, figure in reversed(list(np.ndindex(least.shape))):
            bounds = self._bounds[places, form, figure]
            below = np.flatnonzero(bounds < least[form, figure])
            for place in _lowest_first(places[below], bounds[below]):
                number, option = int(self._numbers[place]), self._options[place]
                if not self._is_beaten(number, self._profiles[place], self._bounds[place, 1]):
                    self._open(number) if option == UNOPENED else self._price(number, option)
                    self._bounds[place] = math.inf
                    return True
                self._bounds[place] = math.inf
        return False

    def _is_beaten(self, number: int, profile: Profile | None, least: Floats) -> bool:
        """Never if it has a part with quantity breaks, which may lower what another group pays."""
        faster = self._no_slower.get(profile, np.zeros(0, dtype=bool))
        if new := self._priced[len(faster) :]:
            more = [no_slower(each.cluster.profile, profile) for each in new]
            faster = self._no_slower[profile] = np.append(faster, more)
        is_beaten = (self._most[faster] <= least + ROUNDING_USD).all(axis=1).any()
        return bool(is_beaten) and not self._has_breaks(number)

    def _any_part_has_breaks(self, number: int) -> bool:
        templates = self._templates
        return any(x.price.breaks for x in templates.parts_of(templates.options[number]))

    def _open(self, number: int) -> None:
        options = self._templates.options[number]
        which, bounds = _option_bounds(self._templates, number, self._servers)
        ids = options.profile_ids[which].tolist()
        profiles = {
            key: options.profile(x) for key, x in dict(zip(ids, which, strict=True)).items()
        }
        self._numbers = np.append(self._numbers, np.full(len(which), number))
        self._options += which.tolist()
        self._profiles += [profiles[key] for key in ids]
        self._bounds = np.concatenate([self._bounds, bounds[..., self._rows]])

    def _price(self, number: int, option: int) -> None:
        fabric = _priced(self._side, self._templates, number, option, self._servers)
        if fabric and not self._is_beaten(
            number, fabric.cluster.profile, fabric.least[1, self._rows]
        ):
            self._priced.append(fabric)
            self._most = np.vstack([self._most, fabric.most[self._rows]])


def _lowest_first(places: Ints, bounds: Floats) -> Iterator[int]:
    """Sorted a few at a time, since the first is often all that is wanted."""
    count = AT_ONCE
    while len(places):
        nth = min(count, len(places) - 1)
        is_low = bounds <= np.partition(bounds, nth)[nth]
        yield from places[is_low][np.argsort(bounds[is_low], kind="stable")].tolist()
        places, bounds, count = places[~is_low], bounds[~is_low], 8 * count


@lru_cache(maxsize=4096)
def _option_bounds(templates: Templates, number: int, servers: int) -> tuple[Ints, Floats]:
    """The options of a template that keep the rules, and their bounds by form and figure."""
    options, outlays = templates.options[number], templates.outlays
    which = options.holding(servers)
    full, valid = options.least_outlays(which, range(servers, servers + 1))
    which, full = which[valid], full[:, valid].T - _nics_owned(templates, number, servers)
    is_switch = outlays.any_number_of(templates.parts_of(options)[:1]) > 0
    pieces = np.where(
        is_switch, options.switches(which, servers)[:, None], templates.pieces[number]
    )
    alone = np.maximum(full - outlays.credit(pieces), full * outlays.running_share)
    return which, np.stack([full, alone], axis=1)


@lru_cache(maxsize=4096)
def _priced(
    side: Problem, templates: Templates, number: int, option: int, servers: int
) -> Fabric | None:
    outlays, cluster = templates.outlays, templates.options[number].cluster(option, servers)
    floor = side.site.sizer(templates.server).floor  # the templates may be another side plan's
    equipment = cluster.equipment and replace(cluster.equipment, floor=floor)
    cluster = replace(cluster, equipment=equipment, side_plan=side.side_plan)
    is_broken = cluster.fabric and cluster.fabric.broken_rule()
    if is_broken or (items := fabric_parts(side, outlays.full_prices, cluster)) is None:
        return None
    owned, spares_of = _nics_owned(templates, number, servers), side.economics.spares_of
    outlay, pieces = outlays.counted(items)
    credit = outlays.credit(np.minimum(pieces, templates.pieces[number] + outlays.of_site(side)))
    # With whole spares, and no quantity break.
    whole = [x._replace(quantity=x.quantity + bool(spares_of(x.category))) for x in items]
    most = outlays.prices.least_outlay(whole, 0, {item.part.id: 1 for item in items})
    least = np.array([outlay, outlay - credit]) - owned
    return Fabric(number, cluster, Counted(least[0], pieces), least, most - owned)


def _nics_owned(templates: Templates, number: int, servers: int) -> Floats:
    equipped = min(templates.side.stock.equipped(templates.server), servers)
    return np.asarray(templates.nics_paid[number] * equipped)
