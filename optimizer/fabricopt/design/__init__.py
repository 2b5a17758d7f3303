"""The result of a solve. Everything downstream reads this and nothing else."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from fabricopt.design.proof import Alternative, Conflict, Constraint, Margin, Objective, Solver
from fabricopt.design.rules import RulePrice, RuleResult, RulesAsked
from fabricopt.fleet.result import (
    Compute,
    GroupFabric,
    Performance,
    Pool,
    Reuse,
    ScaleUp,
    WorkloadResult,
)
from fabricopt.growth.result import GrowthPremium, Phase
from fabricopt.money.result import BomLine, Cost, Exclusion
from fabricopt.network.result import Network
from fabricopt.site.result import Plant
from fabricopt.tails.result import Tails
from fabricopt_models.network.topology.template import SUBNET_ADDRESSES

FORMAT = 1

Status = Literal["optimal", "feasible", "infeasible", "stopped"]


def needs_routers(network: Network) -> bool:
    """Whether some island of InfiniBand has more ports and switches than a subnet can address."""
    if network.protocol != "infiniband":
        return False
    islands = network.planes if network.rails_joined else network.rails
    return network.endpoint_links + network.switches > SUBNET_ADDRESSES * islands


@dataclass(frozen=True, kw_only=True)
class Design:
    """Without a design (`infeasible`, `stopped`), `compute` to `cost` are None or empty."""

    format: int = FORMAT
    status: Status
    name: str
    summary: str
    orderable: bool = True
    objective: Objective
    compute: Compute | None = None
    scale_up: ScaleUp | None = None
    network: Network | None = None
    plant: Plant | None = None
    fabrics: list[GroupFabric] = field(default_factory=list)  # only where there are several groups
    pools: list[Pool] = field(default_factory=list)
    performance: Performance | None = None
    workloads: list[WorkloadResult] = field(default_factory=list)  # only where there are several
    margin: Margin | None = None  # only above a confidence of 50%
    tails: Tails | None = None  # only where a workload was replayed
    cost: Cost | None = None
    bom: list[BomLine] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)  # what the bill leaves out
    reuse: Reuse | None = None  # only where equipment is owned
    growth: list[Phase] = field(default_factory=list)  # only where it must grow
    growth_premium: GrowthPremium | None = None
    rule_set: RulesAsked = field(default_factory=RulesAsked)
    rules: list[RuleResult] = field(default_factory=list)  # those of `production`, in any set
    rule_prices: list[RulePrice] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    solver: Solver
    instance: dict[str, Any]
    parts: dict[str, Any]
    models: dict[str, Any] = field(default_factory=dict)  # each workload's dimensions

    @property
    def why_not_orderable(self) -> str:
        """As a clause, for a design that is not."""
        if self.plant and not self.plant.storage_is_cabled:
            return (
                "the ports and cables of its storage nodes are not in the bill; to buy them, add "
                "storage to network.side_networks"
            )
        bought = {line.part: self.parts.get(line.part, {}) for line in self.bom if line.to_buy}
        unsold = {name: part for name, part in bought.items() if not part.get("orderable", True)}
        if self.needs_routers and not unsold:
            return (
                f"one InfiniBand subnet has {SUBNET_ADDRESSES:,} addresses, too few for this "
                "fabric, and routers between subnets are not in the bill; allow Ethernet, or set "
                "network.topology to multi-plane"
            )
        for name, part in unsold.items():
            if part.get("caveat"):
                return f"this uses {name}: {part['caveat']}"
        ended = [name for name, part in bought.items() if part.get("discontinued")]
        if ended and not unsold:
            others = f" and {len(ended) - 1} more" * (len(ended) > 1)
            return (
                f"it buys discontinued parts ({ended[0]}{others}), which the rule orderable-parts "
                "of network.rules: production avoids"
            )
        return "this uses hardware that exists only in papers"

    @property
    def needs_routers(self) -> bool:
        networks = [self.network, *(each.network for each in self.fabrics)]
        return any(each and needs_routers(each) for each in networks)

    @property
    def gbps_per_gpu(self) -> float | None:
        """What the GPU fabric gives each GPU, over all the links of its server."""
        if not (self.compute and self.network):
            return None
        return self.network.endpoint_links * (self.network.link_gbps or 0) / self.compute.gpus

    @property
    def has_unjoined_rails(self) -> bool:
        networks = [self.network, *(each.network for each in self.fabrics)]
        return any(each and each.rails_joined is False for each in networks)

    @property
    def buys_nothing(self) -> bool:
        """Whether all that it needs is owned."""
        return bool(self.reuse and self.cost and not self.cost.capex_usd)

    @property
    def by_purchase(self) -> bool:
        """Whether the objective counts the purchase price, and not the TCO."""
        return bool(self.instance.get("economics", {}).get("basis") == "capex")

    @property
    def cost_usd(self) -> float | None:
        """As the objective counts it: the TCO, or the purchase price."""
        if not self.cost:
            return None
        return self.cost.capex_usd if self.by_purchase else self.cost.tco_usd

    def passed_over(self, other: Alternative) -> bool:
        """Whether it would be the answer, but for the default rule that rails are joined."""
        named = self.instance.get("network", {}).get("topology")
        return other.rails_joined is False and not self.has_unjoined_rails and not named

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `design.json` holds."""
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self), allow_nan=False))
        return plain
