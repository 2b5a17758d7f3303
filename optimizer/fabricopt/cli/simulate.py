"""`fabricopt simulate`."""

from pathlib import Path
from typing import Annotated

import typer

import fabricopt
from fabricopt.cli import console
from fabricopt.cli.options import Json, Out, SavedDesign, overrides_of
from fabricopt.cli.progress import progress
from fabricopt.files.writing import json_text


def simulate(
    design: SavedDesign,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replay this trace, at its own rate.")
    ] = None,
    load: Annotated[float, typer.Option(metavar="X", help="Multiply the rate by X.")] = 1.0,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives one result.")] = 0,
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="Replay only this workload of a fleet.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Try another SLO or other lengths, as in workload.slo.ttft_p99=4s. Repeatable.",
        ),
    ] = None,
    requests: Annotated[
        int, typer.Option(metavar="N", help="About how many to generate for each workload.")
    ] = 50_000,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Replay a saved design request by request, and check its SLOs."""
    from fabricopt.replay.command import FILES
    from fabricopt.replay.text import replay_text

    with progress("Reading the design") as update:
        result = fabricopt.simulate(
            design,
            trace=trace,
            load=load,
            seed=seed,
            workload=workload,
            overrides=overrides_of(settings),
            requests=requests,
            out=out,
            progress=update,
        )
    console.show(json_text(result.to_dict()) if as_json else replay_text(result, console.width()))
    console.warn(*result.warnings)
    if out is not None:
        console.tell(f"Saved {', '.join(str(out / name) for name in FILES)}")
