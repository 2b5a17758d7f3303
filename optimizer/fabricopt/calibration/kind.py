"""What each kind of row (collectives, serving, training) gives to `predict` and `calibrate`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from fabricopt.calibration.constants import Calibration
from fabricopt.calibration.records import Record
from fabricopt_models.arrays import Floats

# One array entry per run for each quantity, and NaN where a quantity does not apply.
Predictor = Callable[[Calibration], Mapping[str, Floats]]


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One measured run. Each kind of row adds the fields that its model needs."""

    measured: Mapping[str, float]  # by quantity; the first is the one whose error is reported
    group: Hashable  # cross-validation holds out whole groups
    weight: float = 1.0  # its weight in a fit
    classes: tuple[str, ...] = ()  # the error is also kept for each of these
    precedents: frozenset[str] = frozenset()  # what it shows to have been tried
    traits: Mapping[str, float] = field(default_factory=dict)  # their measured ranges are kept


R = TypeVar("R", bound=Measurement)


@dataclass(frozen=True, kw_only=True)
class RowKind(Generic[R]):
    name: str  # a field of Calibration
    columns: tuple[str, ...]  # a header that has all of these is of this kind
    read: Callable[[Record], R]  # raises InputError for a bad cell, or Refusal
    # Does once all the work that this kind's constants do not affect, since a fit calls the
    # predictor that it returns many times.
    predictor: Callable[[Sequence[R], Calibration], Predictor]
    # The weight in a fit of each quantity after a run's first.
    weights: Mapping[str, float] = field(default_factory=dict)


def relative_errors(runs: Sequence[Measurement], predicted: Mapping[str, Floats]) -> Floats:
    """The error of each run's first measured quantity, or NaN. A positive one is overpredicted."""
    firsts = (next(iter(run.measured.items()), None) for run in runs)
    return np.array(
        [predicted[each[0]][n] / each[1] - 1 if each else np.nan for n, each in enumerate(firsts)]
    )
