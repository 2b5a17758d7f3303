"""How good a design is, what holds it back, and what comes next."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Objective:
    name: str
    value: float | None = None
    bound: float | None = None
    gap: float | None = None


@dataclass(frozen=True, kw_only=True)
class Constraint:
    name: str
    value: float
    limit: float
    binding: bool
    unit: str


@dataclass(frozen=True, kw_only=True)
class Alternative:
    summary: str
    objective: float
    differs_in: list[str]  # of: server, protocol, topology, pools, link speed
    too_close_to_call: bool = False  # it loses by less than the model can tell
    same_layout: bool = False  # so only prices part the two, and that error does not apply
    rails_joined: bool | None = None  # where false, it may beat an answer that must join them
    tokens_per_s: float | None = None
    tokens_per_s_range: list[float] | None = None
    cost_usd: float | None = None  # as the objective counts it


@dataclass(frozen=True, kw_only=True)
class EvenChance:
    """The best design with no margin: at a confidence of 50%, or sized for the mean."""

    summary: str
    objective: float
    cost_usd: float  # as the objective counts it


@dataclass(frozen=True, kw_only=True)
class Margin:
    """What `size.confidence` buys."""

    confidence: float
    counted_shares: list[float]  # of a pool's estimated throughput: the least and the most
    at_even_chance: EvenChance | None = None  # unless its search was left out


@dataclass(frozen=True, kw_only=True)
class Conflict:
    key: str
    asked: str
    achievable: str | None
    message: str


@dataclass(frozen=True, kw_only=True)
class Solver:
    name: str
    seconds: float
    variables: int = 0
    integer_variables: int = 0
    constraints: int = 0
    iterations: int = 0
    model_objective: float | None = None
    stopped_early: bool = False  # by the time limit or Ctrl-C, even if after the proof
