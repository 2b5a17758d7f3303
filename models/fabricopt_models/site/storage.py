"""The bursts of storage traffic that one server makes."""

import math
from typing import NamedTuple

from fabricopt_models.hardware.parts import Server
from fabricopt_models.serving.cache import whole_cache_bytes
from fabricopt_models.serving.offload import Offload
from fabricopt_models.serving.service import Service

# The low end of the GB200 SuperPOD's guidance: 40 GB/s of reads for 576 GPUs.
BASE_READ_BYTES_PER_GPU_S = 40e9 / 576


class Bursts(NamedTuple):
    """Bytes per second to load a model, and to write a checkpoint. They do not happen at once."""

    load: float
    checkpoint: float


def bytes_to_load(server: Server, weight_bytes: float) -> float:
    """A server reads each weight once at most, and shares it among its GPUs."""
    return server.boxes * min(weight_bytes, server.box.gpus * server.gpu.memory_bytes)


def bytes_to_save(server: Server, checkpoint_bytes: float, fewest_servers: int) -> float:
    """Servers write equal shares, and none has more to write than it can hold."""
    memory_bytes = server.gpus * (server.gpu.memory_bytes + server.host_memory_bytes)
    return checkpoint_bytes / max(fewest_servers, math.ceil(checkpoint_bytes / memory_bytes))


def bytes_to_restore(service: Service, offload: Offload | None = None) -> float:
    """The reading that storage is bought for, for a mean request."""
    share = service.prefix_hit_rate + (offload.storage_share if offload else 0)
    return share * whole_cache_bytes(service, None, service.input_tokens)
