"""`fabricopt.trace`: a trace's figures, and a page of charts."""

import warnings
from pathlib import Path

from fabricopt.files.reading import FilePath, paths_of
from fabricopt.files.writing import check_folder, json_text, write_together
from fabricopt.traffic.reading import TraceFile, read_trace
from fabricopt.traffic.summary import TraceSummary

FILES = ("trace.json", "trace.html", "trace.svg")


def trace(file: FilePath, *, out: FilePath | None = None) -> TraceSummary:
    """Summarise a request trace. `out` is a folder for the figures and their charts.

    Rows that were left out, and a unit that was assumed, are reported as warnings. Bad input
    raises InputError.
    """
    read = read_and_save(file, out)
    for note in read.notes:
        warnings.warn(note, stacklevel=2)
    return TraceSummary.of(read)


def read_and_save(file: FilePath, out: FilePath | None) -> TraceFile:
    if out is not None:
        check_folder(Path(out), FILES)
    read = read_trace(paths_of(file)[0])
    if out is not None:
        from fabricopt.report.trace import trace_pages

        contents = json_text(TraceSummary.of(read).to_dict()), *trace_pages(read)
        write_together(Path(out), dict(zip(FILES, contents, strict=True)))
    return read
