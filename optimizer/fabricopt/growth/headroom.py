"""Growth as a rule of the menu: a template may have only leaves that later phases can keep."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from typing import NamedTuple

from fabricopt.deadline import check_time
from fabricopt.fleet.job import Job
from fabricopt.network.routing import routed
from fabricopt.problem import Problem
from fabricopt_models.arrays import ceil_div
from fabricopt_models.hardware.parts import Server, Switch
from fabricopt_models.network.cabling import links_per_cage
from fabricopt_models.network.fabric_parts import Equipment
from fabricopt_models.network.topology.forms import keeps_rules
from fabricopt_models.network.topology.growth import later_policy, most_positions, rooms_towards
from fabricopt_models.network.topology.profile import Profile, no_slower
from fabricopt_models.network.topology.template import FabricTemplate, Headroom, Radix

Above = tuple[Switch | None, float]  # a template's `spine_switch` and `uplink_gbps`
WaysAbove = Callable[[Switch, float, int], list[Above]]  # by leaf, link speed and tiers


class Route(NamedTuple):
    """What one way of reaching the last phase asks of every phase before it."""

    most_leaves: int  # in each island
    rooms: tuple[int, ...]  # the most downlinks, for each count of uplinks
    top: Radix  # of the spines and cores at the end

    def covers(self, other: "Route") -> bool:
        return (
            self.most_leaves >= other.most_leaves
            and self.top.spine_ports >= other.top.spine_ports
            and all(a >= b for a, b in zip_longest(self.rooms, other.rooms, fillvalue=0))
        )

    def limit(self, template: FabricTemplate) -> FabricTemplate:
        shape = replace(
            template.shape, most_leaves=min(template.shape.most_leaves, self.most_leaves)
        )
        headroom = Headroom(self.rooms, self.top.spine_ports, self.top.pod_ports)
        return replace(template, shape=shape, headroom=headroom)


class Growth:
    """The later phases of clusters of one server."""

    def __init__(self, problem: Problem, server: Server, ways_above: WaysAbove) -> None:
        self._problem, self._server, self._ways_above = problem, server, ways_above
        self._network = problem.network
        unchanged = {problem.size.gpus: problem.server_counts.get(server.id)}
        self.sizes = [
            unchanged.get(gpus) or ceil_div(gpus, server.gpus)
            for gpus in problem.network.grow_to or ()
        ]
        # Without an SLO, the first phase's layout runs on every later fabric.
        self._timed_jobs = [job for job in problem.jobs if job.has_slo]
        self._meets_slos, self._fast_enough = cache(self._judge), cache(self._is_fast_enough)
        self._timed: dict[tuple[Job, int], dict[Profile | None, bool]] = defaultdict(dict)

    def limited(self, template: FabricTemplate) -> list[FabricTemplate]:
        """Once for each route that no other makes needless, so not at all if it cannot grow."""
        kept: list[Route] = []
        for route in self._routes(template):
            if not any(each.covers(route) for each in kept):
                kept = [*(each for each in kept if not route.covers(each)), route]
        return [route.limit(template) for route in kept]

    def taller(self, template: FabricTemplate) -> Iterator[FabricTemplate]:
        """What it may become with the same links and NICs. A single tier has yet to choose its
        spines, uplink speed and routing."""
        now = self._equipment(template)
        free = replace(template, policy=later_policy(template.policy), headroom=Headroom())
        for tiers in filter(template.policy.allows_tiers, range(template.tiers, 4)):
            ways = [(template.spine_switch, template.uplink_gbps)]
            if template.tiers == 1:
                ways = self._ways_above(template.switch, template.link_gbps, tiers)
            templates = (
                replace(free, tiers=tiers, spine_switch=spine, uplink_gbps=gbps)
                for spine, gbps in ways
            )
            yield from (
                each for each, later in self._routed(templates) if now and later.nic is now.nic
            )

    def faster(self, template: FabricTemplate) -> list[FabricTemplate]:
        """At the last phase's link speed. Uplinks keep their speed, or rise in step."""
        if not (gbps := self._network.grow_link_gbps):
            return [template]
        templates = (
            replace(template, link_gbps=gbps, uplink_gbps=uplink_gbps)
            for uplink_gbps in (
                template.uplink_gbps,
                template.uplink_gbps * gbps / template.link_gbps,
            )
            if uplink_gbps % gbps == 0
            and all(links_per_cage(each, uplink_gbps) for each in template.switch_models)
        )
        return [each for each, _ in self._routed(templates)]

    def _routes(self, template: FabricTemplate) -> Iterator[Route]:
        for taller in self.taller(template):
            gbps = taller.best_profile.gbps_per_gpu
            check = partial(self._fast_enough, gbps) if self._timed_jobs else None
            for last in self.faster(taller):
                if rooms := rooms_towards(last, self.sizes[-1], check):
                    yield Route(most_positions(last) * last.shape.leaf_sets, rooms, last.radix)

    def _routed(
        self, templates: Iterable[FabricTemplate]
    ) -> Iterator[tuple[FabricTemplate, Equipment]]:
        every = (each for template in templates for each in routed(self._problem, template))
        return (
            (each, equipment)
            for each in every
            if (equipment := self._equipment(each)) and keeps_rules(each, equipment.nic)
        )

    def _equipment(self, template: FabricTemplate) -> Equipment | None:
        return self._problem.site.link_parts(template.server, template.switch).equip(template)

    def _is_fast_enough(self, gbps_before: float, last: Profile) -> bool:
        """The phases before the last are timed with its tiers and ratio, at their own speed."""
        slower = replace(last, gbps_per_gpu=gbps_before)
        phases = [(last, self.sizes[-1]), *((slower, size) for size in self.sizes[:-1][:1])]
        return all(
            self._meets_slos(job, None, size) or self._meets_slos(job, profile, size)
            for profile, size in phases
            for job in self._timed_jobs
        )

    def _judge(self, job: Job, profile: Profile | None, servers: int) -> bool:
        """Timing is slow, so a slower fabric that passed, or a faster that failed, settles it."""
        timed = self._timed[job, servers]
        for other, passed in timed.items():
            if no_slower(profile, other) if passed else no_slower(other, profile):
                return passed
        check_time()
        links, gpus = self._problem.links(self._server, profile), servers * self._server.gpus
        timed[profile] = job.best_tokens_per_s_per_gpu(links, gpus, gpus) > 0
        return timed[profile]
