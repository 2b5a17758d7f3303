"""The limits that `pareto` can move."""

import math
import re
from dataclasses import dataclass, replace
from itertools import product, starmap
from typing import Any

from fabricopt.analysis.settings import normalized
from fabricopt.design import Design
from fabricopt.errors import InputError
from fabricopt.instance.hints import listed, suggest
from fabricopt.instance.instance import Instance
from fabricopt.instance.quantities import DURATION, POWER, USD, Quantity, plain
from fabricopt.serving.workload import Serving
from fabricopt.text import number, usd_short
from fabricopt.training.workload import Training


@dataclass(frozen=True)
class LimitAxis:
    key: str
    title: str  # of its column in a table
    caption: str  # of its axis in a chart
    field: str  # the dotted path of the limited figure in a Design
    quantity: Quantity
    unit: str  # of that field
    kind: str | None = None  # the kind of workload that it needs
    workload: int | None = None  # that workload's index, if there are several

    @property
    def sizes_the_cluster(self) -> bool:
        """Such a limit says how much to build, so the front is never searched beyond it."""
        return self.key.startswith("size.")

    @property
    def none(self) -> str | None:
        """What stands for no limit. A percentile is measured only where it is bound."""
        return "10000 s" if "percentiles" in self.field else None

    def reached(self, design: Design) -> float:
        """The design's figure in the base unit, in which limits are compared too."""
        return self.figure(design) * self.unit_size

    def shown(self, design: Design) -> str:
        figure = self.figure(design)
        return f"{number(figure)} {self.unit}" if self.unit else usd_short(figure)

    def read(self, limit: Any) -> float:
        try:
            return math.inf if limit is None else self.quantity.read(limit)
        except ValueError as error:
            raise InputError(f"--along {self.key}: {error}") from None

    def write(self, low: float, high: float) -> float | str:
        """The roundest limit from `low` to `high`, as `--set` takes it."""
        low, high = (max(each, self.least) / self.unit_size for each in (low, high))
        rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
        limit = next(each for each in rounded if low <= each <= high)
        if self.unit:
            return f"{plain(limit)} {self.unit}"
        return int(limit) if limit.is_integer() else USD.write(limit)

    @property
    def least(self) -> float:
        return self.quantity.low

    def figure(self, design: Design) -> float:
        owner = design if self.workload is None else design.workloads[self.workload]
        found: Any = owner
        for name in self.field.split("."):
            found = found[name] if isinstance(found, dict) else getattr(found, name)
        return float(found)

    @property
    def unit_size(self) -> float:
        """The unit of the design's figure, expressed in the base unit."""
        return self.quantity.read(f"1 {self.unit}")


def _slo(name: str, title: str, caption: str, field: str, unit: str, kind: str) -> LimitAxis:
    key, figure = f"workload.slo.{name}", f"performance.{field}"
    return LimitAxis(key, title, caption, figure, DURATION, unit, kind)


def _percentile(latency: str, percent: int) -> LimitAxis:
    name, title = f"{latency}_p{percent}", f"p{percent} {latency.upper()}"
    return _slo(name, title, f"{title}, ms", f"percentiles_ms.{name}", "ms", "serving")


_BUDGET, _POWER = USD.within(1, USD.high), POWER.within(1, POWER.high)
AXES = {
    axis.key: axis
    for axis in (
        _slo("tpot", "TPOT", "Time per output token, ms", "tpot_ms", "ms", "serving"),
        _slo("ttft", "TTFT", "Time to first token, ms", "ttft_ms", "ms", "serving"),
        *starmap(_percentile, product(("tpot", "ttft"), (50, 90, 95, 99))),
        _slo("step_time", "Step time", "Time per step, s", "step_time_s", "s", "training"),
        _slo("time_to_train", "Time", "Days to train", "days_to_train", "days", "training"),
        LimitAxis("size.budget", "Price", "Purchase", "cost.capex_usd", _BUDGET, ""),
        LimitAxis("size.power", "Power", "Power, kW", "cost.power_kw", _POWER, "kW"),
    )
}


def axis_at(key: str) -> LimitAxis:
    """Look up an axis by its full key, as a point's settings hold it."""
    if found := re.fullmatch(r"workloads\.(\d+)\.(.+)", key):
        return replace(AXES[f"workload.{found[2]}"], key=key, workload=int(found[1]))
    return AXES[key]


def axis_of(typed: str, instance: Instance) -> LimitAxis:
    """Find the axis that a user means by a dotted key, or by any ending of one."""
    name = normalized(typed)
    owner = None
    if found := re.fullmatch(r"workloads\.(.+?)(?:\.slo)?\.(\w+)", name):
        owner, name = found[1], f"slo.{found[2]}"
    axis = next((each for key, each in AXES.items() if f".{key}".endswith(f".{name}")), None)
    if not axis:
        hint = suggest(name.rpartition(".")[2], (key.rpartition(".")[2] for key in AXES))
        raise InputError(f"--along: {typed!r} is not a limit that can be moved. {hint}")
    if not axis.kind:
        return axis
    key = _workload_key(axis, owner, instance)
    if axis.key.endswith("time_to_train") and not instance.given(f"{key}.tokens"):
        raise InputError(f"--along {axis.key}: the run has no length. Add {key}.tokens.")
    return axis_at(axis.key.replace("workload", key))


def _workload_key(axis: LimitAxis, owner: str | None, instance: Instance) -> str:
    kind = Serving if axis.kind == "serving" else Training
    own = [(n, each) for n, each in enumerate(instance.workloads) if isinstance(each, kind)]
    if not own:
        raise InputError(
            f"--along {axis.key}: this needs one {axis.kind} workload. Add it, or go along "
            "budget or power."
        )
    meant = [each.key for n, each in own if owner in (None, str(n), normalized(each.name))]
    if len(meant) != 1:
        keys = listed(axis.key.replace("workload", each.key) for _, each in own)
        raise InputError(f"--along: say which {axis.kind} workload's limit moves. Use: {keys}.")
    return meant[0]
