"""Measured runs from the files that users bring: tables, and the results of benchmarks."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fabricopt.calibration import collectives, fabrics, serving, training
from fabricopt.calibration.benchmarks import benchmark_records
from fabricopt.calibration.benchmarks.results import holds_results
from fabricopt.calibration.kind import Measurement, RowKind
from fabricopt.calibration.records import Record, Refusal
from fabricopt.errors import InputError
from fabricopt.files.cells import Cell, Row
from fabricopt.files.reading import Sources, paths_of
from fabricopt.files.tables import read_sheets
from fabricopt.instance.hints import either
from fabricopt.text import count

# In the order of fitting: the later models are built on the collective model.
FITTED: tuple[RowKind[Any], ...] = (collectives.KIND, serving.KIND, training.KIND)
KINDS = (*FITTED, fabrics.KIND)


_SUMMARIES = ("total", "totals", "grand_total", "sum", "average", "mean", "median")
# Numbers whose separator cannot be one between thousands.
_DECIMAL = r"(\d+{0}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}}){0}\d+)([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Entry:
    """One row of a file: its run, or else the reason why the model cannot answer it."""

    id: str
    where: str
    kind: RowKind[Any]
    run: Measurement | None
    refusal: str | None = None


def read_entries(
    sources: Sources, columns: Mapping[str, object] | None = None, design: Sources | None = None
) -> list[Entry]:
    """`columns` gives every row these values. `design` is what the benchmarks measured."""
    given = {_name(key): Cell(str(value), "--set") for key, value in (columns or {}).items()}
    paths = paths_of(sources)
    designs = iter(_design_of_each(sum(map(holds_results, paths)), paths_of(design or [])))
    entries: list[Entry] = []
    for path in paths:
        if holds_results(path):
            records = [
                (serving.KIND, x) for x in benchmark_records(path, given, next(designs, None))
            ]
        else:
            records = _table_records(path, given)
        for kind, record in records:
            directory = Path() if "model" in given else record.directory
            record = replace(record, cells={**record.cells, **given}, directory=directory)
            entries.append(_entry(kind, record, record.text("id") or str(len(entries) + 1)))
    return entries


def _design_of_each(results: int, designs: list[Path]) -> list[Path]:
    """One design is that of all the files or folders of results. Several go with them in order."""
    if designs and not results:
        raise InputError("--design: is for JSON results of benchmarks, and none are given.")
    if len(designs) not in (0, 1, results):
        raise InputError(
            f"--design: {len(designs)} designs are given for {count(results, 'path')} of results. "
            "Give one for all, or one for each in the same order."
        )
    return designs * results if len(designs) == 1 else designs


def _entry(kind: RowKind[Any], record: Record, row_id: str) -> Entry:
    if record.refusal:
        return Entry(row_id, record.where, kind, None, record.refusal)
    if not record.has("gpu") and kind in (serving.KIND, training.KIND):
        raise record.missing("gpu", "h100")
    try:
        return Entry(row_id, record.where, kind, kind.read(record))
    except Refusal as refusal:
        return Entry(row_id, record.where, kind, None, str(refusal))


def _table_records(path: Path, given: Iterable[str]) -> list[tuple[RowKind[Any], Record]]:
    def kind_of(row: Row) -> RowKind[Any] | None:
        names = {_name(cell.text) for cell in row.cells}
        fits = (kind for kind in KINDS if set(kind.columns) <= {*names, *given})
        return next((kind for kind in fits if names & set(kind.columns)), None)

    found = []
    pages = read_sheets(path, lambda row: kind_of(row) is not None)
    for rows in (page.rows for page in pages if not page.is_hidden):
        comma = _decimal_comma(rows)
        kind, names = None, list[str]()
        for row in rows:
            if heads := kind_of(row):  # joined files repeat their header
                kind, names = heads, _header(row)
            elif kind and not _is_remark(row):
                found.append((kind, Record(_cells(names, row), row.where, path.parent, comma)))
    if not found:
        headers = either(f"{' and '.join(kind.columns)} ({kind.name})" for kind in KINDS)
        raise InputError(f"{path}: no rows under a known header. It needs the columns {headers}.")
    return found


def _is_remark(row: Row) -> bool:
    """A comment, a summary, or a line with no figure at all, such as one of units."""
    first = next((cell.text for cell in row.cells if cell.text), "")
    return first.startswith("#") or _name(first) in _SUMMARIES or not re.search(r"\d", row.text())


def _name(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def _header(row: Row) -> list[str]:
    names = [_name(cell.text) for cell in row.cells]
    for place, name in enumerate(names):
        if name and name in names[:place]:
            raise row.cells[place].error(f"a second column {name}. Remove one.")
    return names


def _cells(names: list[str], row: Row) -> dict[str, Cell]:
    if any(cell.text for cell in row.cells[len(names) :]):
        raise row.error("more cells than the header. Quote any that hold a comma.")
    for cell in row.cells:
        if cell.is_uncomputed:
            raise cell.error("a formula with no value. Open and save the workbook.")
    return dict(zip(names, row.cells, strict=False))


def _decimal_comma(rows: list[Row]) -> bool | None:
    """Whether the table writes 1,5 for 1.5, or None if no number tells."""
    texts = [cell.text for row in rows for cell in row.cells if cell.number is None]
    commas, points = (
        sum(map(bool, map(re.compile(_DECIMAL.format(mark)).fullmatch, texts)))
        for mark in (",", r"\.")
    )
    return commas > points if commas or points else None
