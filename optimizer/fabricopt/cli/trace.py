"""`fabricopt trace`."""

from pathlib import Path
from typing import Annotated

import typer

from fabricopt.cli import console
from fabricopt.cli.options import Json, Out
from fabricopt.files.writing import json_text

_FILE_HELP = "Times, input tokens and output tokens, as CSV, TSV, JSONL or xlsx, or gzip of one."


def trace(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_FILE_HELP)],
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Summarise a request trace: its rate, lengths and prefix reuse."""
    from fabricopt.traffic.command import FILES, read_and_save
    from fabricopt.traffic.text import trace_text
    from fabricopt.traffic.trace import Trace

    read = read_and_save(file, out)
    kept = Trace.of(read)
    text = json_text(kept.summary.to_dict()) if as_json else trace_text(kept, console.width())
    console.show(text)
    console.warn(*read.notes)
    if out is not None:
        console.tell(f"Saved {', '.join(str(out / name) for name in FILES)}")
