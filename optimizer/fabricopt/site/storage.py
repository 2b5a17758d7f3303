"""What an instance asks of its storage, for one kind of server."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

from fabricopt.catalog.catalog import Catalog
from fabricopt.site.side_networks import FASTEST_BYTES_PER_S
from fabricopt_models.hardware.parts import Server, StorageNode
from fabricopt_models.site import storage
from fabricopt_models.site.hosts import HostLine

if TYPE_CHECKING:
    from fabricopt.problem import Problem

# Fewer compute nodes keep their models on their own drives, unless storage is asked for. One
# storage node has the base read rate of 288 GPUs, and costs half as much as a server.
FEWEST_NODES_FOR_STORAGE = 4


def storage_node(catalog: Catalog) -> tuple[StorageNode, float, float]:
    """With the bytes per second that it reads and writes over the fastest side network."""
    node = catalog.parts["storage-node"]
    assert isinstance(node, StorageNode)
    reads = min(node.read_bytes_per_s, FASTEST_BYTES_PER_S)
    return node, reads, min(node.write_bytes_per_s or node.read_bytes_per_s / 2, reads)


class StorageNeeds:
    def __init__(self, problem: Problem, server: Server) -> None:
        self._problem, self._server = problem, server
        self.weight_bytes = max((job.weight_bytes for job in problem.jobs), default=0)
        self.checkpoint_bytes = max((job.checkpoint_bytes for job in problem.jobs), default=0)
        self.node, self.read_bytes_per_s, self.write_bytes_per_s = storage_node(problem.catalog)

    @cached_property
    def bursts(self) -> storage.Bursts:
        """Of one server, in the smallest cluster that there may be."""
        server, problem = self._server, self._problem
        fewest = 1 if self._size_is_open else problem.server_counts[server.id]
        load = _rate(
            storage.bytes_to_load(server, self.weight_bytes), problem.storage.model_load_time_s
        )
        return storage.Bursts(load, self.saving_bytes_per_s(fewest))

    def saving_bytes_per_s(self, servers: int) -> float:
        """What each of this many servers writes of a checkpoint."""
        share_bytes = storage.bytes_to_save(self._server, self.checkpoint_bytes, servers)
        return _rate(share_bytes, self._problem.storage.checkpoint_time_s)

    @cached_property
    def checkpoint_bytes_per_s(self) -> float:
        """Over all servers, where their number decides which side network carries it. Else 0."""
        problem = self._problem
        has_choice = self._size_is_open and "storage" in problem.network.side_networks
        return has_choice * _rate(self.checkpoint_bytes, problem.storage.checkpoint_time_s)

    @cached_property
    def link_bytes_per_s(self) -> float:
        """What one server's links must carry, whatever its throughput and the cluster's size."""
        saving = 0 if self.checkpoint_bytes_per_s else self.bursts.checkpoint
        restore = max((job.restore_link_bytes_per_s for job in self._problem.jobs), default=0)
        return max(self.bursts.load, saving, self._base_bytes_per_s, restore * self._server.gpus)

    @property
    def _size_is_open(self) -> bool:
        """A group of a fleet may be of any size."""
        return self._problem.is_fleet or self._server.id not in self._problem.server_counts

    def line(self, servers: int) -> HostLine | None:
        """Enough storage nodes for every server's reads, a checkpoint, the demand and the
        capacity. A cluster may have more, to restore the KV cache of a higher throughput."""
        keys = self._problem.storage
        reads = max(self.bursts.load, self._base_bytes_per_s) / self.read_bytes_per_s
        at_least = _whole(
            max(
                _rate(self.checkpoint_bytes, keys.checkpoint_time_s) / self.write_bytes_per_s,
                (keys.capacity_bytes or 0) / self.node.capacity_bytes,
                self._problem.restores.least_bytes_per_s / self.read_bytes_per_s,
            )
        )
        if not (reads or at_least):
            return None
        per_server = reads if servers >= self.fewest_servers else 0
        return HostLine(self.node, "storage", "storage", per_server, at_least)

    @cached_property
    def fewest_servers(self) -> int:
        """For which storage is bought."""
        keys, networks = self._problem.storage, self._problem.network.side_networks
        asked = (
            any(self.bursts) or bool(self._problem.restores) or keys.capacity_bytes or keys.fabric
        )
        if asked or "in-band" not in networks:  # its own network would be left with no storage
            return 1
        return math.ceil(FEWEST_NODES_FOR_STORAGE / self._server.nodes)

    def nodes_to_restore(self, bytes_per_s: float) -> int:
        return _whole(bytes_per_s / self.read_bytes_per_s)

    @property
    def _base_bytes_per_s(self) -> float:
        in_use = bool(self._problem.restores) or "storage" in self._problem.network.side_networks
        return in_use * self._server.gpus * storage.BASE_READ_BYTES_PER_GPU_S


def _rate(size_bytes: float, seconds: float | None) -> float:
    return size_bytes / seconds if seconds else 0.0


def _whole(nodes: float) -> int:
    return math.ceil(nodes - 1e-9)
