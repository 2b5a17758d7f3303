"""Where a pool keeps prefixes beyond GPU memory: in its hosts' memory, and in shared storage."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fabricopt_models.arrays import Bools
from fabricopt_models.hardware.parts import Server
from fabricopt_models.serving.layout import Layouts
from fabricopt_models.serving.service import Service

# These are estimates. The system and the engine need the rest of the memory, and the models the
# rest of the storage. Storage that is any busier keeps its restores waiting.
HOST_CACHE_SHARE, STORAGE_CACHE_SHARE, MOST_STORAGE_LOAD = 0.75, 0.8, 0.7


class StoredCache(NamedTuple):
    """What the storage is built to restore."""

    hit_share: float = 0.0  # of the prompt tokens, at most
    link_bytes_per_s: float = 0.0  # to each GPU that reads prompts


@dataclass(frozen=True, kw_only=True)
class Offload:
    """Storage is reached through host memory. Every prompt is written to every tier,
    as under the engines' default policies."""

    stored: StoredCache
    # The storage that is bought for each byte of the prompts, in bytes that it could read instead.
    reads: float = 0.0
    writes: float = 0.0
    seconds_to_read_all: float = 0.0  # of a storage node, which ties its size to its speed

    @property
    def storage_share(self) -> float:
        return self.reads + self.writes


def reaches_host(service: Service, layouts: Layouts) -> Bools:
    """SGLang has no host pool for a drafter whose cache is split by cp."""
    return np.asarray((layouts.cp == 1) | (service.draft_tokens == 0))


def reaches_storage(service: Service, server: Server, layouts: Layouts) -> Bools:
    """vLLM writes an attention rank's cache to storage from the memory of one host."""
    return reaches_host(service, layouts) & (layouts.tp * layouts.pp <= server.node_gpus)
