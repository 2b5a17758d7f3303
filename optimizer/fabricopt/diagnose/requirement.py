"""One key that can make an instance infeasible."""

from collections.abc import Callable
from dataclasses import dataclass

from fabricopt.diagnose.closer import Closer
from fabricopt.instance import quantities as q
from fabricopt.instance.instance import Instance
from fabricopt.plan import Plan
from fabricopt.problem import Problem


@dataclass(frozen=True)
class Scale:
    """How to read a limit, which way it loosens, and how to write it back."""

    read: Callable[[object], float]
    write: Callable[[float], str]
    loosest: float
    whole: bool = False


@dataclass(frozen=True)
class Requirement:
    key: str
    label: str
    scale: Scale | None = None
    value_in: Callable[[Problem, Plan], object] | None = None  # for a pinned choice
    closer: Closer | None = None  # improves on that value, where values have an order
    lifted: object = None  # where leaving the key out would not lift it
    unit: str = ""
    default: object = None  # for a key that restricts the design even where it is left out
    is_load: bool = False
    used_by: Callable[[Plan], float] | None = None  # of a limit that only caps a total

    def asked(self, instance: Instance) -> object:
        given = instance.given(self.key)
        return self.default if given is None else given


def _seconds(value_s: float) -> str:
    return f"{value_s * 1000:.6g} ms" if value_s < 1 else f"{value_s:.6g} s"


def whole(value: float) -> str:
    return f"{value:.0f}"


TIME = Scale(q.DURATION.read, _seconds, 1e6)
DAYS = Scale(lambda text: q.DURATION.read(text) / 86_400, lambda days: f"{days:.6g} days", 1e4)
TOKEN_RATE = Scale(q.TOKEN_RATE.read, lambda x: f"{x:.10g}", q.TOKEN_RATE.low)
# A workload with no load would take turns with the others, so the least load stands for none.
DEMAND = Requirement(
    "demand", "A demand of", TOKEN_RATE, lifted=TOKEN_RATE.loosest, unit=" tokens/s", is_load=True
)
DEGREES = ("es", "ep", "cp", "dp", "pp", "tp", "micro_batch", "interleave")


def chosen_value(number: int, name: str, place: int = -1) -> Callable[[Problem, Plan], object]:
    """Reads one choice of a workload's pool from a plan."""

    def value_in(problem: Problem, plan: Plan) -> object:
        pool = plan.pools_of(problem.jobs[number])[place]
        value = getattr(pool if name == "concurrency" else pool.layout, name)
        return "+".join(value) or "none" if isinstance(value, tuple) else value

    return value_in
