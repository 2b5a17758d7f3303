"""A robust fit inside physical bounds, and its cross-validation."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from fabricopt.calibration.constants import Calibration, Evidence, Score
from fabricopt.calibration.kind import Measurement, R, RowKind, relative_errors
from fabricopt_models.arrays import Bools, Floats, Ints
from fabricopt_models.fitted import fitted_bounds_of

FOLDS = 5
NOISE = 0.05  # a relative miss beyond this counts linearly, so that outliers do not steer
# How far a constant is expected to lie from where it starts, as a share of its bounds.
FROM_GUESS = 0.3
FROM_FIT = 0.1
POOR_ERROR = 0.25  # a run that a fit misses by more does not show that its layout is understood


@dataclass(frozen=True)
class FitResult:
    calibration: Calibration
    held_out: Mapping[str, Floats]  # each run's prediction by a fit that never saw its group
    without: Mapping[Hashable, Calibration]  # that fit, for each group


def fit(
    kind: RowKind[R],
    runs: Sequence[R],
    start: Calibration,
    spread: float,
    *,
    folds: int = FOLDS,
    near: Calibration | None = None,
) -> FitResult:
    """Fits the constants of one kind, and cross-validates the fit.

    The constants are drawn toward those of `start`. `near` only saves time: the search for them
    sets out from there. If all runs are in one group, they are held out by keeping to `start`.
    """
    problem, fold_of = _LeastSquares(kind, runs, start, spread), _folds(runs, folds)
    whole = problem.solve(fold_of >= 0, near)
    held_out = {name: np.array(values) for name, values in problem.predict(start).items()}
    earlier = start.evidence.get(kind.name)
    without: dict[Hashable, Calibration] = {}
    for fold in range(fold_of.max() + 1) if fold_of.any() else ():
        rest = problem.solve(included := fold_of != fold, whole)
        for name, values in (predicted := problem.predict(rest)).items():
            held_out[name][~included] = values[~included]
        tried = Evidence(precedents=_precedents(runs, predicted, included)).beside(earlier)
        rest = replace(rest, evidence={**start.evidence, kind.name: tried})
        without |= {run.group: rest for run in compress(runs, ~included)}
    precedents = _precedents(runs, problem.predict(whole), fold_of >= 0)
    evidence = _evidence(runs, relative_errors(runs, held_out), precedents).beside(earlier)
    whole = replace(whole, evidence={**start.evidence, kind.name: evidence})
    return FitResult(whole, held_out, without)


def fit_to_some(
    kind: RowKind[R], runs: Sequence[R], included: Bools, start: Calibration, spread: float
) -> Mapping[str, Floats]:
    """What a fit to the included runs predicts for all of them."""
    problem = _LeastSquares(kind, runs, start, spread)
    return problem.predict(problem.solve(included))


class _LeastSquares:
    """Constants are scaled to run from 0 to 1: by their logarithm, unless a bound is zero."""

    def __init__(
        self, kind: RowKind[R], runs: Sequence[R], start: Calibration, spread: float
    ) -> None:
        self.predict = kind.predictor(runs, start)
        self._name, self._start, self._spread = kind.name, start, spread
        self._constants = getattr(start, kind.name)
        self._bounds = fitted_bounds_of(self._constants)
        self._low, self._high = np.array([each[:2] for each in self._bounds.values()], float).T
        self._first = self._scaled_constants(start)
        self._quantities = list(self.predict(start))
        self._measured = np.array(
            [[run.measured.get(name, np.nan) for run in runs] for name in self._quantities]
        )
        self._weights = np.array(
            [[_weight(kind, run, name) for run in runs] for name in self._quantities]
        )
        self._weights[np.isnan(self._stacked(self._first))] = 0

    def solve(self, included: Bools, near: Calibration | None = None) -> Calibration:
        used = (self._weights > 0) & included
        weights, count = self._weights[used], used.sum()

        def residuals(scaled: Floats) -> Floats:
            misses = np.log(self._stacked(scaled)[used] / self._measured[used]) / NOISE
            return np.concatenate([misses, (scaled - self._first) / self._spread])

        def loss(squares: Floats) -> Floats:
            """The loss and two derivatives: soft L1 on the misses, and squares on the prior."""
            rho = np.array([squares, np.ones_like(squares), np.zeros_like(squares)])
            root = np.sqrt(1 + squares[:count])
            rho[:, :count] = weights * np.array([2 * (root - 1), 1 / root, -0.5 / root**3])
            return rho

        first = self._scaled_constants(near) if near else self._first
        found = least_squares(residuals, first, bounds=(0, 1), loss=loss, ftol=1e-4, max_nfev=60)
        rounded = [float(f"{value:.4g}") for value in self._values(found.x)]
        return self._calibration(np.clip(rounded, self._low, self._high))

    def _stacked(self, scaled: Floats) -> Floats:
        predicted = self.predict(self._calibration(self._values(scaled)))
        return np.array([predicted[name] for name in self._quantities])

    def _calibration(self, values: Floats) -> Calibration:
        named = dict(zip(self._bounds, values.tolist(), strict=True))
        changed: dict[str, Any] = {self._name: replace(self._constants, **named)}
        return replace(self._start, **changed)

    def _logarithms(self, values: Floats) -> Floats:
        return np.log(values, out=values.copy(), where=self._low > 0)

    def _scaled_constants(self, calibration: Calibration) -> Floats:
        constants = getattr(calibration, self._name)
        return self._scaled(np.array([getattr(constants, name) for name in self._bounds]))

    def _scaled(self, values: Floats) -> Floats:
        low, high = self._logarithms(self._low), self._logarithms(self._high)
        return np.clip((self._logarithms(values) - low) / (high - low), 1e-6, 1 - 1e-6)

    def _values(self, scaled: Floats) -> Floats:
        low, high = self._logarithms(self._low), self._logarithms(self._high)
        warped = low + scaled * (high - low)
        return np.exp(warped, out=warped, where=self._low > 0)


def _weight(kind: RowKind[R], run: R, quantity: str) -> float:
    if quantity not in run.measured:
        return 0
    first = quantity == next(iter(run.measured))
    return run.weight * (1 if first else kind.weights.get(quantity, 0))


def _folds(runs: Sequence[Measurement], folds: int) -> Ints:
    """The fold of each run. Groups are dealt out by a hash, so the rows' order does not matter."""
    groups = sorted(
        {run.group for run in runs}, key=lambda g: hashlib.sha256(repr(g).encode()).digest()
    )
    fold = {group: place % folds for place, group in enumerate(groups)}
    return np.array([fold[run.group] for run in runs])


def _evidence(runs: Sequence[Measurement], errors: Floats, precedents: tuple[str, ...]) -> Evidence:
    by_class, by_trait = defaultdict(list), defaultdict(list)
    for run, error in zip(runs, np.abs(errors), strict=True):
        for name in ("all", *run.classes):
            by_class[name].append(error)
        for name, value in run.traits.items():
            by_trait[name].append(value)
    return Evidence(
        errors={
            name: Score(rows=len(each), error=round(float(np.mean(each)), 4))
            for name, each in sorted(by_class.items())
        },
        ranges={name: (min(each), max(each)) for name, each in sorted(by_trait.items())},
        precedents=precedents,
    )


def _precedents(
    runs: Sequence[Measurement], predicted: Mapping[str, Floats], included: Bools
) -> tuple[str, ...]:
    explained = included & (np.abs(relative_errors(runs, predicted)) <= POOR_ERROR)
    return tuple(sorted({each for run in compress(runs, explained) for each in run.precedents}))
