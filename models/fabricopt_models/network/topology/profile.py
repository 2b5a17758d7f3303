"""The properties of a fabric that decide how fast a workload runs on it."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.hardware.parts import Protocol, Server
from fabricopt_models.network.congestion import (
    Number,
    Pattern,
    busiest_link,
    busiest_of,
    most_leaving,
    one_cut,
    peers_of,
)

# A fabric's oversubscription is rounded up to one of these before it is timed. The steps are fixed,
# so that allowing a higher ratio never changes the speed of a design that was already allowed.
RATIO_STEPS = (1.0, 1.1, 1.5, 2, 3, 4, 5, 7, 10, 15, 31, 63, 127, 1023, 2**24)
_STEPS = np.array(RATIO_STEPS)


@dataclass(frozen=True, kw_only=True)
class Profile:
    gbps_per_gpu: float
    protocol: Protocol
    switch_hops: int  # switches on the longest path
    rails_joined: bool
    efficiency: float = 1.0  # a share of link speed that the user states, in place of hashing
    oversubscription: float = 1.0
    uplink_servers: float = 0.0  # servers that the uplinks of one leaf group carry at full rate
    in_network_reduction: bool = False  # its switches can sum, as SHARP does
    scattered: bool = False  # a group's servers lie anywhere, and not side by side
    # The rest is set only where flows are hashed. Otherwise packets are spread evenly.
    queue_pairs: int = 0  # flows between two ports
    uplink_multiple: int = 1  # an uplink's speed over a port's
    leaf_ports: int = 1  # of one server on one leaf
    server_ports: int = 1

    @classmethod
    def ideal(cls, gbps_per_gpu: float) -> "Profile":
        """The fastest fabric that has this bandwidth."""
        return cls(
            gbps_per_gpu=gbps_per_gpu,
            protocol="infiniband",
            switch_hops=1,
            rails_joined=True,
            in_network_reduction=True,
        )

    @classmethod
    def fastest_for(cls, server: Server) -> "Profile":
        """No fabric that this server can join is faster."""
        return cls.ideal(server.nic_gbps_per_gpu)

    @classmethod
    def inside(cls, server: Server) -> "Profile":
        """The stand-in for a fabric when a KV cache moves inside one scale-up domain.

        No measured run says how fast that is, so it gets no more than the server's NICs would give.
        """
        return cls.ideal(min(server.nic_gbps_per_gpu, server.scale_up_bytes_per_s * 8 / 1e9))

    @property
    def can_congest(self) -> bool:
        return self.oversubscription > 1 or self.queue_pairs > 0

    def uncongested(self) -> "Profile":
        """With the same links and latency, and uplinks that never hold a flow back."""
        return replace(
            self, oversubscription=1.0, uplink_servers=0.0, scattered=False, queue_pairs=0
        )

    def slowdown(
        self, pattern: Pattern, group: Floats, stride: Number = 1, job: Number = 0
    ) -> Floats:
        """Of a collective among this many servers, while all other groups do the same.

        Its members are `stride` servers apart. In a `job` of that many servers, every group waits
        for the slowest. Otherwise a group waits only for its own flows.
        """
        # A training search asks for thousands of groups at once, of which few differ.
        return _for_distinct(partial(self._slowdown, pattern), group, stride, job)

    def _slowdown(self, pattern: Pattern, group: Floats, stride: Floats, job: Floats) -> Floats:
        if self.scattered or not self.uplink_servers:
            return self.spread_slowdown(pattern, group, job)
        # Groups that interleave make a block. Two blocks meet in some leaves, and the other leaves
        # hold one. A replica meets a neighbour at each end.
        width, span, peers = self.uplink_servers, group * stride, peers_of(pattern, group)
        meetings = np.where(job, np.maximum(np.ceil(job / span - 1e-9) - 1, 0), 2)
        one = one_cut(pattern, group, stride, width * self.oversubscription) / width
        two = most_leaving(pattern, group, stride, width * self.oversubscription) / width
        if not self.queue_pairs:
            return np.maximum(np.where(meetings, two, one), 1)
        # Links and flows are counted from the traffic, and not from the size of a leaf.
        # That errs on the slow side, and keeps a leaf with more uplinks from ever being slower.
        most = one_cut(pattern, group, stride, math.inf)

        def links_at(load: Floats) -> Number:
            at_ends = 2 * most * np.clip(meetings, 1, 2) / np.maximum(load, 1e-9)
            return self._links_of(np.maximum(np.maximum(span, job) / np.maximum(load, 1), at_ends))

        links_two = np.minimum(self._links_of(meetings * width), links_at(two))
        links_one = links_at(one) * (1 - links_two / links_at(two))
        is_wide = one_cut(pattern, group, stride, width / 2) >= most * (1 - 1e-9)
        flows = np.ceil(most * self.leaf_ports * peers - 1e-9) * self.queue_pairs
        capacity = self.queue_pairs * peers * self.uplink_multiple
        return _for_each(
            lambda capacity, *kinds: busiest_of((kinds[:3], kinds[3:]), capacity),
            capacity,
            *(one * capacity, np.where(is_wide, flows, 2 * flows), links_one),
            *(two * capacity, 2 * flows, links_two),
        )

    def spread_slowdown(self, pattern: Pattern, group: Floats, job: Number = 0) -> Floats:
        """The same, if every flow leaves its leaf."""
        ratio = self.oversubscription
        if not self.queue_pairs:
            return np.full_like(group, ratio, float)
        flows = self.queue_pairs * peers_of(pattern, group)
        capacity = flows * self.uplink_multiple
        if np.any(job):
            links, own = self._links_of(np.maximum(job / ratio, group)), 0
        else:
            links, own = 2 * group * self.server_ports * flows, 1
        cases = ratio * capacity, math.inf, links * self._hashings, capacity, own
        return _for_each(busiest_link, *cases)

    @property
    def transfer_slowdown(self) -> float:
        """Of the mean transfer between two far servers, while all others send theirs."""
        if not self.queue_pairs:
            return self.oversubscription

        def with_(queue_pairs: int) -> float:
            capacity, links = queue_pairs * self.uplink_multiple, 2 * self._hashings * queue_pairs
            return busiest_link(self.oversubscription * capacity, math.inf, links, capacity, own=1)

        # On very thin uplinks a second or third queue pair meets more busy links than it avoids.
        # Taking the slowest keeps more of them from ever being slower.
        return max(map(with_, range(self.queue_pairs, max(self.queue_pairs, 4) + 1)))

    @property
    def _hashings(self) -> int:
        """The tiers that choose an uplink, for a flow that goes far."""
        return max(self.switch_hops // 2, 1)

    def _links_of(self, servers: Number) -> Number:
        """Up from the non-blocking leaves of these servers, and down to them."""
        return 2 * servers * self.server_ports / self.uplink_multiple


def _for_distinct(slowdowns: Callable[..., Floats], *columns: Number) -> Floats:
    """Calls it once, with each different row of these columns."""
    cases = np.broadcast_arrays(*columns)
    table = np.array(cases, dtype=float).reshape(len(cases), -1)
    order = np.lexsort(table)
    table, is_new = table.take(order, axis=1), np.ones(len(order), dtype=bool)
    is_new[1:] = (table[:, 1:] != table[:, :-1]).any(axis=0)
    found = np.empty(len(order))
    found[order] = slowdowns(*table[:, is_new])[is_new.cumsum() - 1]
    return found.reshape(cases[0].shape)


def _for_each(slowdown: Callable[..., float], *columns: Number) -> Floats:
    """Many layouts have groups of the same size."""
    cases = np.broadcast_arrays(*columns)
    rows = list(zip(*(each.ravel().tolist() for each in cases), strict=True))
    found = {row: slowdown(*row) for row in set(rows)}
    return np.array(list(map(found.__getitem__, rows))).reshape(cases[0].shape)


def no_slower(one: Profile | None, other: Profile | None) -> bool:
    """Whether every layout is at least as fast on `one`."""
    if one is None or other is None:
        return other is None
    return (
        one.gbps_per_gpu >= other.gbps_per_gpu
        and one.gbps_per_gpu * one.efficiency >= other.gbps_per_gpu * other.efficiency
        and one.protocol in (other.protocol, "infiniband")
        and one.switch_hops <= other.switch_hops
        and one.rails_joined >= other.rails_joined
        and one.in_network_reduction >= other.in_network_reduction
        and (not one.can_congest or _congests_no_more(one, other))
    )


def _congests_no_more(one: Profile, other: Profile) -> bool:
    hashing = [
        (x.queue_pairs, x.uplink_multiple, x.leaf_ports, x.server_ports) for x in (one, other)
    ]
    own, others = (x.uplink_servers * (not x.scattered) for x in (one, other))
    return (
        one.oversubscription <= other.oversubscription
        and own >= others
        and (not one.queue_pairs or (hashing[0] == hashing[1] and bool(own) == bool(others)))
    )


def slowest_above(
    profile: Profile | None, others: Iterable[Profile | None]
) -> list[Profile | None]:
    """Of the others that are no slower than it, those that bound its speed most closely."""
    kept: list[Profile | None] = []
    for other in others:
        if no_slower(other, profile) and not any(no_slower(other, each) for each in kept):
            kept = [*(each for each in kept if not no_slower(each, other)), other]
    return kept


def fastest_of(profiles: Collection[Profile | None]) -> Profile | None:
    """One that is no slower than any of these."""
    if len(real := [each for each in profiles if each]) < 2:
        return real[0] if real else None
    best = reduce(lambda one, other: one if no_slower(one, other) else other, real)
    if all(no_slower(best, each) for each in real):
        return best
    gbps = max(each.gbps_per_gpu for each in real)
    return Profile(
        gbps_per_gpu=gbps,
        protocol="infiniband" if any(x.protocol == "infiniband" for x in real) else "ethernet",
        switch_hops=min(each.switch_hops for each in real),
        rails_joined=any(each.rails_joined for each in real),
        efficiency=max(each.efficiency for each in real),
        in_network_reduction=any(each.in_network_reduction for each in real),
    )


def timed_ratio(ratio: Floats) -> Floats:
    """The oversubscription, rounded up to one of `RATIO_STEPS`."""
    return np.asarray(_STEPS[_STEPS.searchsorted(ratio * (1 - 1e-9))])


def timed_uplink_servers(servers: Floats) -> Floats:
    """`uplink_servers`, rounded down to a power of two."""
    return np.asarray(2 ** np.floor(np.log2(servers) + 1e-9))
