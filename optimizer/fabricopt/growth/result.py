"""The phases in which a design grows."""

from dataclasses import dataclass

from fabricopt.fleet.result import Compute
from fabricopt.money.result import BomLine
from fabricopt.network.result import Network


@dataclass(frozen=True, kw_only=True)
class Phase:
    """The whole cluster once this phase is built. The first phase is the design itself."""

    summary: str
    compute: Compute
    network: Network
    leaf_loads: list[int]  # server links on each leaf of one rail and plane, oldest leaf first
    free_leaf_ports: int  # at the link speed
    free_upper_ports: int  # on spines and cores, at the uplink speed
    links_to_move: int  # from one spine or core to another
    tokens_per_s: float | None
    tokens_per_s_range: list[float] | None = None
    added_usd: float
    added: list[BomLine]  # what must be bought for this phase
    unused: list[BomLine]  # bought earlier, and not needed in this phase


@dataclass(frozen=True, kw_only=True)
class GrowthPremium:
    """The first phase against the best design that need not grow."""

    summary: str  # of that design
    capex_usd: float  # the first phase's purchase price, less that design's
    loss: float  # share of that design's objective that is given up
