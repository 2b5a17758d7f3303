"""What `sensitivity` and `risk` return."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from fabricopt.design import Design

USUAL_MOVE = 0.3  # of a price's logarithm; break-evens further off count for ever less


@dataclass(frozen=True, kw_only=True)
class Takeover:
    """What is best just beyond a break-even."""

    summary: str
    headline: str  # what sets it apart, such as "InfiniBand"
    substitution: bool  # the same design, with other NICs, optics or cables
    rival: int | None  # its place in `rivals`; None where the budget buys no design
    stake: float  # the relative change of the objective by switching, 10% beyond the break-even
    beyond: "Beyond | None" = None  # for a substitution, once that is proved

    def urgency(self, scale: float) -> tuple[bool, float]:
        """Changes of design before substitutions, then by the stake and how near it is."""
        nearness = math.exp(-abs(math.log(scale)) / USUAL_MOVE)
        return not self.substitution, max(abs(self.stake), 1e-9) * nearness


@dataclass(frozen=True, kw_only=True)
class Beyond:
    """Where the design itself gives way, with every substitution made. None is nowhere in range."""

    multiple: float | None  # of today's price
    usd: float | None
    takeover: Takeover | None


@dataclass(frozen=True, kw_only=True)
class PriceRange:
    """The design stays best from `low` to `high` times today's price. None is 0.1 or 10 or more."""

    part: str  # a part's id, or a category's name
    members: list[str]  # the prices that move
    unit: str | None  # "each", "per kWh" or "per kW"; None for a category of parts
    price_usd: float | None
    low_usd: float | None
    high_usd: float | None
    low: float | None
    high: float | None
    below: Takeover | None
    above: Takeover | None
    elasticity: float  # percent of cost per token for 1% of the price
    proved: bool  # or the range may be narrower, and a warning says why

    @property
    def sides(self) -> list[tuple[float, Takeover]]:
        both = (self.low, self.below), (self.high, self.above)
        return [(scale, side) for scale, side in both if scale and side]

    @property
    def later_sides(self) -> list[tuple[float, Takeover]]:
        """The changes of design that lie beyond substitutions."""
        found = (side.beyond for _, side in self.sides if side.beyond)
        return [(each.multiple, each.takeover) for each in found if each.multiple and each.takeover]


@dataclass(frozen=True, kw_only=True)
class Relaxation:
    """What loosening one requirement by a step would gain."""

    key: str
    asked: str
    relaxed: str
    gain: float  # the share by which the measure improves
    measure: str  # "cost", "tokens/s", "tokens/s per dollar" or "profit"
    gain_usd: float | None = None  # of profit, where `gain` is this as a share of the turnover
    summary: str


@dataclass(frozen=True, kw_only=True)
class Rival:
    """A design that `solve` could return. Multiplying a price by s adds (s - 1) x its share."""

    summary: str
    substitution: bool  # the design itself, with other NICs, optics or cables
    differs_in: list[str]  # from the design itself, as in an Alternative
    rails_joined: bool | None
    tokens_per_s_by_workload: dict[str, float]  # predicted, in its turn or at its peak
    tokens_per_s: float | None  # as the objective counts them
    cost_usd: float  # as the objective counts it, at today's prices
    capex_usd: float
    revenue_usd: float | None = None  # under max-profit, over the years that are costed
    cost_shares_usd: dict[str, float]  # by part, "electricity", and "facility" or "colocation"
    capex_shares_usd: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    design: Design
    prices: list[PriceRange] = field(default_factory=list)  # the nearest and largest first
    categories: list[PriceRange] = field(default_factory=list)  # with electricity and facility
    requirements: list[Relaxation] = field(default_factory=list)
    rivals: list[Rival] = field(default_factory=list)  # the design itself comes first
    budget_usd: float | None = None
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--json` prints."""
        return asdict(self) | {"design": self.design.to_dict()}


@dataclass(frozen=True, kw_only=True)
class Spread:
    p5: float
    p50: float
    p95: float


@dataclass(frozen=True, kw_only=True)
class Contender:
    """A design, with whichever NICs, optics and cables are cheapest in each sample."""

    summary: str
    rails_joined: bool | None
    win_share: float
    max_regret: float  # the most by which it falls short of a sample's best, as a share of that
    mean_regret: float
    over_budget_share: float  # of the samples in which it breaks the budget or the power limit
    cost_usd: Spread  # as the objective counts it
    usd_per_million_tokens: Spread | None


@dataclass(frozen=True, kw_only=True)
class Risk:
    designs: list[Contender] = field(default_factory=list)  # the most wins first
    least_regret: Design  # at today's prices
    best_today: str  # the summary of the design that `solve` finds
    samples: int
    proved_samples: int = 0  # in which no design outside the list can win
    seed: int
    spread: float
    per: str
    model_error: float | None = None
    turnover_usd: float | None = None  # under max-profit, what a regret is a share of
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--json` prints."""
        return asdict(self) | {"least_regret": self.least_regret.to_dict()}
