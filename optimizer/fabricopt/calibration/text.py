"""What `predict` and `calibrate` print."""

from statistics import fmean
from typing import TYPE_CHECKING

from fabricopt.text import count, number, table, wrap

if TYPE_CHECKING:  # `predict` should not wait for SciPy
    from fabricopt.calibration.calibrate import Calibrated
    from fabricopt.calibration.predict import Predictions

_HEADINGS = {
    "tpot_ms": "TPOT ms",
    "ttft_ms": "TTFT ms",
    "tpot_p99_ms": "p99 TPOT",
    "ttft_p99_ms": "p99 TTFT",
    "tokens_per_s_per_gpu": "Tokens/s/GPU",
    "step_time_s": "Step s",
    "time_us": "Time us",
    "slowdown": "Slowdown",
    "relative_error": "Error",
}


def predictions_text(predictions: "Predictions", width: int) -> str:
    def shown(name: str, value: float | None) -> str:
        if value is None:
            return "-"
        return f"{value:+z.1%}" if name == "relative_error" else number(value)

    rows = [row for row in predictions.rows if not row.refusal]
    names = [name for name in _HEADINGS if any(getattr(row, name) is not None for row in rows)]
    body = [[*(shown(name, getattr(row, name)) for name in names), row.id] for row in rows]
    heading = [*(_HEADINGS[name] for name in names), "Row"]
    lines = [*table([heading, *body], ">" * len(names) + "<"), ""] if rows else []
    for row in predictions.rows:
        if row.refusal:
            lines += wrap(f"{row.id}: {row.refusal}", width, "Refused  ")
    summary = f"{len(rows):,} of {count(len(predictions.rows), 'row')} predicted."
    if errors := [row.relative_error for row in rows if row.relative_error is not None]:
        summary += (
            f" On the {len(errors):,} with a measurement, the mean absolute error is "
            f"{fmean(map(abs, errors)):.1%} and the mean error {fmean(errors):+z.1%}."
        )
    return "\n".join([*lines, *wrap(summary, width)])


def calibrated_text(result: "Calibrated", path: str, width: int) -> str:
    errors = [["Mean absolute error", "Rows", "Layouts", "Shipped", "Fitted", "Held out"]]
    moves = [["Constants that moved", "Shipped", "Fitted"]]
    for fit in result.fits:
        shares = fit.shipped_error, fit.fitted_error, fit.held_out_error
        shown = ("-" if share is None else f"{share:.1%}" for share in shares)
        errors.append([f"  {fit.kind}", f"{fit.rows:,}", f"{fit.layouts:,}", *shown])
        for each in fit.moved:
            moves.append(
                [f"  {fit.kind}.{each.constant}", f"{each.shipped:.4g}", f"{each.fitted:.4g}"]
            )
    use = (
        "Held out is the error to expect: each layout, predicted by a fit to the others. "
        f"Saved as {path}. To use it, give its path as an instance's `calibration`, or to "
        "`predict --calibration`."
    )
    moved = [*table(moves, "<>>"), ""] if moves[1:] else []
    return "\n".join([*table(errors, "<>>>>>"), "", *moved, *wrap(use, width)])
