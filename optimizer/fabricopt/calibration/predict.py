"""Predictions for measured or planned runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fabricopt.calibration.constants import Calibration, read_calibration, shipped
from fabricopt.calibration.designs import pool_figures
from fabricopt.calibration.kind import relative_errors
from fabricopt.calibration.rows import KINDS, Entry, read_entries
from fabricopt.design.file import is_design
from fabricopt.errors import InputError
from fabricopt.files.reading import FilePath, Sources, paths_of


@dataclass(frozen=True)
class Prediction:
    id: str
    tpot_ms: float | None = None
    ttft_ms: float | None = None
    tpot_p99_ms: float | None = None
    ttft_p99_ms: float | None = None
    tokens_per_s_per_gpu: float | None = None
    step_time_s: float | None = None
    time_us: float | None = None
    slowdown: float | None = None
    relative_error: float | None = None  # predicted over measured, less 1
    refusal: str | None = None


@dataclass(frozen=True)
class Predictions:
    rows: list[Prediction]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def predict(
    rows: Sources,
    *,
    calibration: FilePath | None = None,
    columns: Mapping[str, object] | None = None,
    design: Sources | None = None,
) -> Predictions:
    """Predict each row of one file or several. `columns` gives every row these values.

    A saved design gives a row for each of its pools, ahead of the others. `design` is the saved
    design that benchmark results measured, or one for each file or folder of them.
    """
    fitted = None if calibration is None else read_calibration(Path(calibration))
    paths = paths_of(rows)
    designs = [path for path in paths if is_design(path)]
    if designs and columns:
        raise InputError(f"{designs[0]}: --set cannot change a design. Solve it with that value.")
    pools = [_prediction(*pool) for path in designs for pool in pool_figures(path, fitted)]
    entries = read_entries([path for path in paths if path not in designs], columns, design)
    return Predictions([*pools, *_predicted(entries, fitted or shipped())])


def _predicted(entries: Sequence[Entry], fitted: Calibration) -> list[Prediction]:
    found = [Prediction(entry.id, refusal=entry.refusal) for entry in entries]
    for kind in KINDS:
        runs = {n: each.run for n, each in enumerate(entries) if each.run and each.kind is kind}
        if not (batch := list(runs.values())):
            continue
        predicted = dict(kind.predictor(batch, fitted)(fitted))
        predicted["relative_error"] = relative_errors(batch, predicted)
        for index, place in enumerate(runs):
            figures = {name: float(each[index]) for name, each in predicted.items()}
            found[place] = _prediction(entries[place].id, figures)
    return found


def _prediction(row_id: str, figures: Mapping[str, Any]) -> Prediction:
    return Prediction(row_id, **{name: n for name, n in figures.items() if math.isfinite(n)})
