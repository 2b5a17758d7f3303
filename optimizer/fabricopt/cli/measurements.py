"""`fabricopt predict` and `calibrate`, which read rows of measured runs."""

from pathlib import Path
from typing import Annotated

import typer

import fabricopt
from fabricopt.cli import console
from fabricopt.cli.options import Json, Out
from fabricopt.errors import InputError
from fabricopt.files.writing import json_text

_ROWS_HELP = (
    "Serving, training or collective rows as CSV or xlsx, or the results of srt-slurm, AIPerf or "
    "`vllm bench serve`, as files or folders."
)
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="COLUMN=VALUE",
        help="Give every row this value. With no --design, results need gpu, tp and dtype. "
        "Repeatable.",
    ),
]
Designs = Annotated[
    list[Path] | None,
    typer.Option(
        "--design",
        metavar="DESIGN",
        help="The saved design that the results measured. Repeat it to give each path its own.",
    ),
]


def _columns(settings: list[str] | None) -> dict[str, str]:
    columns = {}
    for setting in settings or []:
        column, equals, value = setting.partition("=")
        if not equals or not column.strip():
            raise InputError(f"--set {setting}: write COLUMN=VALUE, as in --set gpu=h100.")
        columns[column.strip()] = value.strip()
    return columns


def predict(
    rows: Annotated[
        list[Path],
        typer.Argument(metavar="ROWS...", help=f"{_ROWS_HELP} A saved design gives its pools."),
    ],
    calibration: Annotated[
        Path | None,
        typer.Option("--calibration", metavar="FILE", help="A file that `calibrate` wrote."),
    ] = None,
    settings: Columns = None,
    design: Designs = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Predict runs, and show the error where they were measured."""
    from fabricopt.calibration.text import predictions_text

    found = fabricopt.predict(
        rows, calibration=calibration, columns=_columns(settings), design=design
    )
    text = predictions_text(found, console.width())
    console.report(text, found.to_dict(), as_json=as_json, out=out, name="predictions.json")


def calibrate(
    rows: Annotated[list[Path], typer.Argument(metavar="ROWS...", help=_ROWS_HELP)],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Save the fit as this file.")],
    settings: Columns = None,
    design: Designs = None,
    as_json: Json = False,
) -> None:
    """Fit the model's constants to your measurements."""
    from fabricopt.calibration.text import calibrated_text

    result = fabricopt.calibrate(rows, out=out, columns=_columns(settings), design=design)
    text = calibrated_text(result, str(out), console.width())
    console.show(json_text(result.to_dict()) if as_json else text)
    console.warn(*result.warnings)
