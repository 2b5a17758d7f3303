"""From a trace's file to its requests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fabricopt.files.reading import errors_at
from fabricopt.text import count
from fabricopt.traffic.blocks import read_prefixes
from fabricopt.traffic.columns import Columns, read_columns
from fabricopt.traffic.numbers import token_counts
from fabricopt.traffic.times import LONGEST_S, read_times_s
from fabricopt_models.traffic.requests import NO_PARENT, Requests


@dataclass(frozen=True)
class TraceFile:
    name: str
    requests: Requests  # at least one, from time zero, in whole microseconds
    has_prefixes: bool
    notes: tuple[str, ...]


def read_trace(path: Path) -> TraceFile:
    notes: list[str] = []
    with errors_at(path):
        requests, has_prefixes = _requests(read_columns(path), notes)
    return TraceFile(path.name, requests, has_prefixes, tuple(f"{path.name}: {x}" for x in notes))


def _requests(columns: Columns, notes: list[str]) -> tuple[Requests, bool]:
    if not columns.lines:
        raise ValueError("it has headings, but no requests. Add a row for each.")
    inputs, outputs = token_counts(columns, "input"), token_counts(columns, "output")
    times_s = read_times_s(columns, notes)
    is_served = (inputs > 0) & (outputs > 0) & ~np.isnan(times_s)
    if not is_served.any():
        raise ValueError("no row has a time, input tokens and output tokens. Fill those columns.")
    if left_out := int((~is_served).sum()):
        notes.append(
            f"left out {count(left_out, 'row')} of {len(is_served):,} with no time, no prompt or "
            f"no reply. The first is {columns.line_word} {columns.lines[is_served.argmin()]}."
        )
    rows = np.flatnonzero(is_served)
    rows = rows[np.argsort(times_s[rows], kind="stable")]
    arrival_s = times_s[rows] - times_s[rows[0]]
    if arrival_s[-1] > LONGEST_S:
        stray = rows[0 if np.median(arrival_s) > arrival_s[-1] / 2 else -1]
        cause = "is over ten years from other requests. Correct it, or the unit in the heading."
        raise columns.error(stray, "time", cause)
    if not (arrival_s % 60).any() and 1 < len(np.unique(arrival_s)) < len(rows) / 2:
        notes.append("its times are whole minutes, so its requests seem to come in bursts.")
    input_tokens = inputs[rows].astype(np.int64)
    parent, shared = np.full(len(rows), NO_PARENT), np.zeros(len(rows), np.int64)
    if has_prefixes := bool(columns.blocks and np.array(columns.blocks)[rows].any()):
        parent, shared = read_prefixes(columns, rows, input_tokens)
    requests = Requests(
        arrival_s=np.rint(arrival_s * 1e6) / 1e6,
        input_tokens=input_tokens,
        output_tokens=outputs[rows].astype(np.int64),
        parent=parent,
        shared_tokens=shared,
    )
    return requests, has_prefixes
