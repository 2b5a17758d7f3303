"""One measured run as the user wrote it: cells by column name."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from fabricopt.errors import InputError
from fabricopt.files.cells import Cell
from fabricopt.instance.hints import suggest
from fabricopt.instance.readers import NO, YES
from fabricopt_models.hardware.parts import Server
from fabricopt_models.llm import Llm

W = TypeVar("W", bound=str)

_BLANK = ("", "-", "n/a", "na", "#n/a", "nan", "null", "none")
# In columns that end in these words, 1.024 means 1,024.
_COUNTED = ("tokens", "bytes", "gpus", "sequence", "batch")
_SHARES = ("acceptance", "prefix_hit_rate", "efficiency", "active_share")
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6}


class Refusal(Exception):
    """A well-formed row that the model cannot answer. The other rows are still predicted."""


@dataclass(frozen=True)
class Record:
    """An absent column reads as a blank cell. A blank with no default is bad input."""

    cells: Mapping[str, Cell]
    where: str
    directory: Path = Path()  # paths in the cells are relative to it
    decimal_comma: bool | None = False  # its file writes 1,5 for 1.5; None where nothing tells
    # A design gives these whole, since they need not be the catalog's.
    llm: Llm | None = None
    server: Server | None = None
    refusal: str | None = None  # why a run that failed cannot be used

    def text(self, column: str) -> str:
        cell = self.cells.get(column)
        return cell.text if cell else ""

    def has(self, column: str) -> bool:
        return self.text(column).casefold() not in _BLANK

    def error(self, column: str, cause: str) -> InputError:
        where = self.cells[column].where if column in self.cells else self.where
        return InputError(f"{where}: {column}: {cause}")

    def missing(self, column: str, example: str) -> InputError:
        fix = f"Give it in this row, or for all rows as in --set {column}={example}."
        return self.error(column, f"is missing. {fix}")

    def number(self, column: str, default: float | None = None, *, zero: bool = False) -> float:
        """The cell's number, which must be positive. With `zero` it may be 0 too."""
        if not self.has(column):
            if default is None:
                raise self.missing(column, "8")
            return default
        cell = self.cells[column]
        value = cell.number if cell.number is not None else self._parsed(column)
        if not (0 <= value < 1e18 if zero else 1e-9 < value < 1e18):
            least = "of zero or more" if zero else "above zero"
            raise self.error(column, f"{cell.text!r} is not a plain number {least}. Correct it.")
        return value

    def count(self, column: str, default: int | None = None, *, zero: bool = False) -> int:
        value = self.number(column, default, zero=zero)
        if value != int(value):
            raise self.error(column, f"{self.text(column)!r} is not a whole number. Correct it.")
        return int(value)

    def ratio(self, column: str) -> float:
        """The cell's ratio, written as 3 or as 3:1. A blank is 1."""
        if sides := re.fullmatch(r"(\d+(?:[.,]\d+)?) *: *([1-9]\d*)", self.text(column)):
            return float(sides[1].replace(",", ".")) / int(sides[2])
        return self.number(column, 1)

    def flag(self, column: str, default: bool = False) -> bool:
        return self.word(column, (*YES, *NO)) in YES if self.has(column) else default

    def word(self, column: str, options: Collection[W], default: W | None = None) -> W:
        typed = self.text(column)
        for option in options:
            if option == typed.casefold():
                return option
        if default is not None and not self.has(column):
            return default
        if not typed:
            raise self.missing(column, next(iter(options)))
        raise self.error(column, f"{typed!r} is not known. {suggest(typed, options)}")

    def measured(self, *columns: str) -> dict[str, float]:
        """The columns that hold a measurement. Benchmarks write 0 for what they did not measure."""
        for column in columns:
            if self.decimal_comma is None and re.fullmatch(r"\d+,\d{3}", text := self.text(column)):
                readings = f"{text.replace(',', '.')} or {text.replace(',', '')}"
                raise self.error(column, f"{text!r} could be {readings}. Write the one meant.")
        values = {column: self.number(column, 0, zero=True) for column in columns}
        return {column: value for column, value in values.items() if value}

    def _parsed(self, column: str) -> float:
        text, scale = _without_unit(self.text(column), column)
        group, point = (".", ",") if self.decimal_comma else (",", ".")
        if self.decimal_comma is None and column.endswith(_COUNTED):
            group = ".,"
        if re.fullmatch(rf"[1-9]\d{{0,2}}([{group} ']\d{{3}})+([{point}]\d+)?", text):
            text = re.sub(f"[{group} ']", "", text)
        try:
            return float(text.replace(point, ".")) * scale
        except ValueError:
            return math.nan


def _without_unit(text: str, column: str) -> tuple[str, float]:
    """The number in `17 ms`, `400G` or `80%`, and its factor to the column's unit."""
    number, unit = re.split(r"\s*(?=[^\d\s]*$)", text, maxsplit=1)
    own = column.rpartition("_")[2]
    if unit in _SECONDS and own in _SECONDS:
        return number, _SECONDS[unit] / _SECONDS[own]
    if "gbps" in column and unit in ("G", "Gb/s", "Gbps", "GbE"):
        return number, 1
    return (number, 0.01) if unit == "%" and column in _SHARES else (text, 1)
