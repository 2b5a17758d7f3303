"""The model's constants, fitted to a user's measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fabricopt.calibration.constants import LEAST_ROWS, Calibration, shipped
from fabricopt.calibration.fitting import FROM_FIT, POOR_ERROR, fit
from fabricopt.calibration.kind import Measurement, RowKind, relative_errors
from fabricopt.calibration.rows import FITTED, Entry, read_entries
from fabricopt.errors import InputError
from fabricopt.files.reading import FilePath, Sources
from fabricopt.files.writing import check_folder, json_text, write_atomically

NOTABLE_MOVE = 0.05


@dataclass(frozen=True)
class Move:
    constant: str
    shipped: float
    fitted: float


@dataclass(frozen=True)
class KindFit:
    """How the fit went for one kind of row. Errors are mean absolute errors, as shares."""

    kind: str
    rows: int
    layouts: int
    shipped_error: float
    fitted_error: float
    # Each layout is predicted by a fit to the others. None if there is only one.
    held_out_error: float | None
    moved: list[Move]


@dataclass(frozen=True)
class Calibrated:
    fits: list[KindFit]
    warnings: list[str]
    # The content of the file, which an instance's `calibration` takes too.
    calibration: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def calibrate(
    rows: Sources,
    *,
    out: FilePath | None = None,
    columns: Mapping[str, object] | None = None,
    design: Sources | None = None,
) -> Calibrated:
    """Fit to the rows of one file or several, starting from the shipped constants.

    `columns` and `design` are as in `predict`.
    """
    path = None if out is None else Path(out).expanduser()
    if path:
        check_folder(path.parent, (path.name,))
    entries = read_entries(rows, columns, design)
    left_out = [
        entry
        for entry in entries
        if not (entry.run and entry.run.measured and entry.kind in FITTED)
    ]
    if len(left_out) == len(entries):
        raise InputError(
            f"no row can be fitted. {_reason_left_out(left_out[0]) if entries else 'Name a file.'}"
        )
    warnings = []
    if left_out:
        warnings.append(
            f"{len(left_out)} of {len(entries)} rows are left out. {_reason_left_out(left_out[0])}"
        )
    calibration, fits = shipped(), []
    for kind in FITTED:
        if runs := [e.run for e in entries if e.kind is kind and e.run and e.run.measured]:
            calibration, summary = _fit_kind(kind, runs, calibration)
            fits.append(summary)
            warnings += _warnings(summary)
    document = calibration.embedded()
    assert document
    if path:
        write_atomically(path, json_text(document))
    return Calibrated(fits, warnings, document)


def _fit_kind(
    kind: RowKind[Any], runs: Sequence[Measurement], start: Calibration
) -> tuple[Calibration, KindFit]:
    def error(calibration: Calibration) -> float:
        predicted = kind.predictor(runs, calibration)(calibration)
        return float(np.abs(relative_errors(runs, predicted)).mean())

    found = fit(kind, runs, start, FROM_FIT).calibration
    layouts = len({run.group for run in runs})
    before, after = (vars(getattr(each, kind.name)) for each in (start, found))
    notable = [name for name, old in before.items() if abs(after[name] - old) > NOTABLE_MOVE * old]
    return replace(found, own=(*start.own, kind.name)), KindFit(
        kind=kind.name,
        rows=len(runs),
        layouts=layouts,
        shipped_error=error(shipped()),
        fitted_error=error(found),
        held_out_error=found.evidence[kind.name].errors["all"].error if layouts > 1 else None,
        moved=[Move(name, before[name], after[name]) for name in notable],
    )


def _reason_left_out(entry: Entry) -> str:
    cause = "it holds no measurement. Give tpot_ms, step_time_s or time_us."
    if entry.kind not in FITTED:
        cause = "the model of congestion has no constant to fit. Use `fabricopt predict`."
    return f"{entry.where}: {entry.refusal or cause}"


def _warnings(fit: KindFit) -> list[str]:
    doubts = []
    if fit.held_out_error is None:
        doubts.append(
            f"All {fit.kind} rows have one layout, so the fit could not be checked on another. "
            "Measure a second layout."
        )
    elif fit.held_out_error > fit.shipped_error + 0.01:
        doubts.append(
            f"On held-out {fit.kind} layouts the fit is worse than the shipped constants. "
            "Use it only for designs like the rows."
        )
    if fit.rows < LEAST_ROWS:
        doubts.append(f"With fewer than {LEAST_ROWS} {fit.kind} rows, these errors are rough.")
    if fit.fitted_error > POOR_ERROR:
        doubts.append(
            f"No constants within their physical bounds explain the {fit.kind} rows. "
            "Check their units, GPUs and layouts against `fabricopt predict`. "
            f"A row that is missed by over {POOR_ERROR:.0%} lifts no discount."
        )
    return doubts
