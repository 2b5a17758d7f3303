"""The time of a collective: a cost per call, round and destination, plus bytes over bandwidth.

A group has `ranks` GPUs, `local` of them in each scale-up domain. Its domains are neighbours.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce

import numpy as np

from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.hardware.parts import Server
from fabricopt_models.hardware.scale_up.families import GroupTable, fabric_of, group_table
from fabricopt_models.network.collective_constants import CollectiveConstants
from fabricopt_models.network.congestion import Pattern
from fabricopt_models.network.topology.profile import Profile

Bytes = Floats | float
Flags = Floats | Bools | bool
Slowdown = Callable[[Profile, Pattern, Floats], Floats]

# Summing in NVSwitches is no faster than a ring in a smaller group (NCCL issue 1455).
FEWEST_SUMMED = 5


@dataclass(frozen=True)
class Transfer:
    """What communication costs one GPU: `latency_s + s_per_unit x units`."""

    latency_s: Floats
    s_per_unit: Floats
    fabric_bytes_per_unit: Floats
    fabric_s_per_unit: Floats  # how long the NIC is busy

    def __add__(self, other: "Transfer") -> "Transfer":
        return Transfer(*(a + b for a, b in zip(self.terms, other.terms, strict=True)))

    def __mul__(self, times: Floats | float) -> "Transfer":
        return Transfer(*(term * times for term in self.terms))

    def time_s(self, units: Floats | float = 1) -> Floats:
        return self.latency_s + self.s_per_unit * units

    def where(self, chosen: Flags, other: "Transfer") -> "Transfer":
        pairs = zip(self.terms, other.terms, strict=True)
        return Transfer(*(np.where(chosen, own, others) for own, others in pairs))

    @property
    def terms(self) -> tuple[Floats, ...]:
        return self.latency_s, self.s_per_unit, self.fabric_bytes_per_unit, self.fabric_s_per_unit


def fastest(algorithms: Sequence[Transfer]) -> Transfer:
    """For each group, the algorithm that sends one unit soonest."""
    return reduce(lambda best, each: each.where(each.time_s() < best.time_s(), best), algorithms)


@dataclass(frozen=True)
class Links:
    """The two levels of links. With no `profile`, no group may leave its scale-up domain.

    Each collective picks its algorithm for the bytes that it is given.
    """

    server: Server
    profile: Profile | None
    constants: CollectiveConstants = field(default_factory=CollectiveConstants)

    @cached_property
    def fabric_bytes_per_s(self) -> float:
        profile, fit = self.profile, self._fit
        if profile is None:
            return np.inf
        protocol = fit.ethernet_rate if profile.protocol == "ethernet" else 1
        line_rate = profile.gbps_per_gpu * 1e9 / 8
        return line_rate * fit.fabric_efficiency * protocol * profile.efficiency

    @cached_property
    def spine_bytes_per_s(self) -> float:
        """The rate per GPU of traffic that may go to any other server."""
        return self.fabric_bytes_per_s / (self.profile.transfer_slowdown if self.profile else 1)

    @cached_property
    def fabric_latency_s(self) -> float:
        """The latency of one round.

        Where rails are not joined, a GPU of the other rail forwards.
        """
        profile, fit = self.profile, self._fit
        if profile is None:
            return 0.0
        latency_s = fit.fabric_s + profile.switch_hops * fit.switch_hop_s
        if profile.protocol == "ethernet":
            latency_s += fit.ethernet_extra_s + profile.switch_hops * fit.ethernet_extra_hop_s
        return latency_s + (0 if profile.rails_joined else fit.one_shot_s)

    def all_gather(self, gathered_bytes: Bytes, ranks: Floats, local: Floats) -> Transfer:
        """A reduce-scatter takes as long, since it has the same bytes and rounds."""
        return fastest(self.all_gathers(gathered_bytes, ranks, local))

    def all_gathers(self, gathered_bytes: Bytes, ranks: Floats, local: Floats) -> list[Transfer]:
        """An all-gather in the small-message protocol and in the large-message one.

        Data crosses between domains on every NIC, pipelined with a ring inside each domain.
        """
        return self._rings(gathered_bytes, ranks, local, passes=1)

    def all_reduce(
        self, payload_bytes: Bytes, ranks: Floats, local: Floats, *, one_shot: bool = False
    ) -> Transfer:
        return fastest(self.all_reduces(payload_bytes, ranks, local, one_shot=one_shot))

    def all_reduces(
        self,
        payload_bytes: Bytes,
        ranks: Floats,
        local: Floats,
        *,
        in_network: Flags = True,
        one_shot: bool = False,
    ) -> list[Transfer]:
        """Every algorithm that applies. The last has the best bandwidth.

        `in_network` lets switches sum where they can. `one_shot` adds an engine's own kernel.
        """
        fit, domains = self._fit, ranks / local
        eager, bulk = self._rings(payload_bytes, ranks, local, passes=2)
        ring_bytes = 2 * payload_bytes * (1 - 1 / local)
        start_s, inside_s = bulk.latency_s, self._ring_s(ring_bytes, local, fit.bulk_efficiency)
        if self.server.scale_up_reduction and self.server.scale_up_topology == "switched":
            sums = (local >= FEWEST_SUMMED) | self.server.traits.is_idealised
            summed_s = self._ring_s(payload_bytes, local, fit.reduction_efficiency)
            # Paid even with summing turned off, so that allowing it is never slower.
            start_s = start_s + sums * fit.reduction_s
            inside_s = np.where(
                np.logical_and(sums, in_network), np.minimum(inside_s, summed_s), inside_s
            )
        least_bytes = fabric_bytes = bulk.fabric_bytes_per_unit
        if self.server.traits.flat_ring_gathers:
            # Beyond two domains, a NIC carries as much as in one flat ring (NCCL issue 1221).
            flat_bytes = 2 * payload_bytes / local * (1 - 1 / ranks)
            fabric_bytes = np.where(domains > 2, flat_bytes, least_bytes)
        if self.profile and self.profile.in_network_reduction:  # each byte goes up once
            once = (domains > 1) * payload_bytes / local
            least_bytes, fabric_bytes = (
                np.where(in_network, once, each) for each in (least_bytes, fabric_bytes)
            )
        byte_s = self._fabric_s(np.ones_like(domains), domains)
        fabric_s = fabric_bytes * byte_s
        sending_s = np.maximum(self._pipelined(inside_s, least_bytes * byte_s), fabric_s)
        best = Transfer(start_s, sending_s, fabric_bytes, fabric_s)
        if not one_shot:
            return [eager, best]
        # Every GPU reads every other's whole buffer, which only shared memory allows.
        read_s = self._spread_s(payload_bytes * (local - 1), local, fit.bulk_efficiency)
        start_s = (local > 1) * fit.one_shot_s + self._forwarding_s(local)
        direct = replace(eager, latency_s=start_s, s_per_unit=read_s)
        return [direct.where(domains == 1, eager), eager, best]

    def all_to_all(
        self,
        scale_up_bytes: Bytes,
        fabric_bytes: Bytes,
        ranks: Floats,
        local: Floats,
        *,
        experts: bool = True,
    ) -> Transfer:
        """An expert dispatch or combine, which also sorts tokens, or else a library all-to-all.

        `scale_up_bytes` is what a GPU sends inside its domain if every byte crosses the fabric
        on its own rail and is forwarded. Joined rails can also take it straight to its target.
        """
        fit, domains = self._fit, ranks / local
        fabric_bytes = fabric_bytes + np.zeros_like(domains)
        on_rail_s = self._fabric_s(fabric_bytes, domains, "all-to-all")
        across_s = None
        if self.profile and self.profile.rails_joined:
            spread = self._slowdown(Profile.spread_slowdown, "all-to-all", domains)
            across_s = fabric_bytes * spread / self.fabric_bytes_per_s
        # An expert kernel posts to the NIC itself, where a library goes through a host thread.
        saved_s = experts * bool(self.profile) * fit.fabric_s * (1 - fit.exchange_fabric_latency)
        travel_s = (domains > 1) * (self.fabric_latency_s - saved_s) + self._forwarding_s(local)

        def algorithm(start_s: Floats | float, efficiency: float) -> Transfer:
            inside_s = self._spread_s(scale_up_bytes, local, efficiency)
            sending_s = self._pipelined(inside_s, on_rail_s)
            if across_s is not None:
                sending_s = np.minimum(sending_s, self._pipelined(inside_s / domains, across_s))
            latency_s = (ranks > 1) * (start_s + ranks * fit.destination_s) + travel_s
            return Transfer(latency_s, sending_s, fabric_bytes, on_rail_s)

        if experts:
            return algorithm(fit.exchange_s, fit.exchange_efficiency)
        call_s = fit.call_s + ranks * fit.peer_s
        eager = algorithm(call_s + fit.round_s, fit.eager_efficiency)
        bulk = algorithm(call_s + fit.bulk_s, fit.bulk_efficiency * fit.all_to_all_rate)
        return fastest([eager, bulk])

    def send(self, payload_bytes: Floats, crosses_fabric: Floats) -> Transfer:
        fit, fabric_bytes = self._fit, payload_bytes * crosses_fabric
        fabric_s = self._fabric_s(fabric_bytes, 1 + crosses_fabric)
        alone = np.ones_like(fabric_bytes)
        inside_s = self._ring_s(payload_bytes - fabric_bytes, alone, fit.bulk_efficiency)
        latency_s = fit.call_s + crosses_fabric * self.fabric_latency_s
        return Transfer(latency_s, inside_s + fabric_s, fabric_bytes, fabric_s)

    def _rings(
        self, payload_bytes: Bytes, ranks: Floats, local: Floats, passes: int
    ) -> list[Transfer]:
        """The ring algorithm in both protocols. An all-reduce makes two `passes`.

        The small-message protocol sends flags among its data. The large-message one sends data
        alone, but waits for each chunk to land before it passes the chunk on.
        """
        fit, domains = self._fit, ranks / local
        fabric_bytes = passes * payload_bytes / local * (1 - 1 / domains)
        fabric_s = self._fabric_s(fabric_bytes, domains)
        steps = np.minimum(local - 1, 2 * np.ceil(np.log2(local)) + 1)  # a ring, or else a tree
        far_s = np.ceil(np.log2(domains)) * self.fabric_latency_s
        near_s = steps * fit.round_s + self._forwarding_s(local)
        latency_s = (ranks > 1) * fit.call_s + passes * (near_s + far_s)
        link_s = self._ring_s(passes * payload_bytes * (1 - 1 / local), local, 1)

        def protocol(start_s: Floats, efficiency: float, nic_s: Floats) -> Transfer:
            sending_s = self._pipelined(link_s / efficiency, nic_s)
            return Transfer(start_s, sending_s, fabric_bytes, nic_s)

        waits_s = (ranks > 1) * fit.bulk_s + (fit.bulk_fabric_latency - 1) * far_s
        return [
            protocol(latency_s, fit.eager_efficiency, fabric_s / fit.eager_fabric_rate),
            protocol(latency_s + passes * waits_s, fit.bulk_efficiency, fabric_s),
        ]

    @cached_property
    def _fit(self) -> CollectiveConstants:
        return self.constants.on(self.server)

    @cached_property
    def _groups(self) -> GroupTable:
        return group_table(fabric_of(self.server), self.server.gpus)

    def _ring_s(self, sent_bytes: Bytes, local: Floats, efficiency: float) -> Floats:
        rate = self.server.scale_up_bytes_per_s * efficiency
        return sent_bytes * _at(self._groups.all_gather_slowdown, local) / rate

    def _spread_s(self, sent_bytes: Bytes, local: Floats, efficiency: float) -> Floats:
        """The time to spread these bytes over the group's other GPUs in the domain."""
        rate = self.server.scale_up_bytes_per_s * efficiency
        return sent_bytes * _at(self._groups.all_to_all_slowdown, local) / rate

    def _forwarding_s(self, local: Floats) -> Floats:
        return _at(self._groups.extra_hops, local) * self._fit.scale_up_hop_s

    def _fabric_s(self, sent_bytes: Floats, domains: Floats, pattern: Pattern = "ring") -> Floats:
        slowdown = self._slowdown(Profile.slowdown, pattern, domains)
        return sent_bytes * slowdown / self.fabric_bytes_per_s

    def _slowdown(self, rule: Slowdown, pattern: Pattern, domains: Floats) -> Floats | float:
        if not (self.profile and self.profile.can_congest):
            return 1
        sizes = np.unique(domains)
        by_size = _slowdowns(rule, self.profile, pattern, tuple(sizes.tolist()))
        return by_size[sizes.searchsorted(domains)]

    def _pipelined(self, one_s: Floats, other_s: Floats) -> Floats:
        """Both levels work at once, so only a share of the quicker one adds to the slower."""
        shown = self._fit.unpipelined_share
        return np.asarray(np.maximum(one_s, other_s) + shown * np.minimum(one_s, other_s))


@lru_cache(maxsize=4096)  # groups come in few sizes, whatever the model and the layouts
def _slowdowns(
    rule: Slowdown, profile: Profile, pattern: Pattern, sizes: tuple[float, ...]
) -> Floats:
    return rule(profile, pattern, np.array(sizes))


def _at(by_group_size: Floats, local: Floats) -> Floats:
    return np.asarray(by_group_size.take(np.asarray(local, dtype=int), mode="clip"))
