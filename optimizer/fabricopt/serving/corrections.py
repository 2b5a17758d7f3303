"""What a solve has settled about a workload's capacities. Later solves of it start from there."""

from dataclasses import dataclass, field

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.layout import Layout, Layouts, Role
from fabricopt_models.serving.offload import StoredCache
from fabricopt_models.tails.demand import PoolSize


@dataclass(frozen=True)
class Corrections:
    """Factors on the capacities that the queueing formulas give. No fabric changes them."""

    size: PoolSize
    stored: StoredCache | None = None  # None until it is chosen
    tightening: float = 1.0  # divides the bounds, where a replay broke one with no queue at all
    by_role: dict[Role, float] = field(default_factory=dict)  # for layouts that were not replayed
    by_layout: dict[tuple[str, Role, Layout], float] = field(default_factory=dict)  # and server id

    def factors(self, server: str, role: Role, layouts: Layouts) -> Floats:
        found = np.full_like(layouts.dp, self.by_role.get(role, 1.0))
        for (own_server, own_role, layout), factor in self.by_layout.items():
            if (own_server, own_role) == (server, role):
                alike = [getattr(layouts, name) == x for name, x in layout._asdict().items()]
                found[np.all(alike, axis=0)] = factor
        return found
