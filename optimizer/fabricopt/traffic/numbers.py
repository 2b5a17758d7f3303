"""A trace's columns as numbers, with NaN for an empty cell."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from fabricopt.files.cells import tidy
from fabricopt.instance.quantities import SEQUENCE
from fabricopt.traffic.columns import Columns
from fabricopt_models.arrays import Floats

_EMPTY = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([, '\u2019]\d{2,3})*[, '\u2019]\d{3}(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def text_of(cell: Any) -> str:
    """Empty for any of the ways in which programs write that there is no value."""
    text = tidy(str(cell))
    return "" if text.lower() in _EMPTY else text


def numbers(columns: Columns, role: str, fix: str) -> Floats:
    cells = columns.cells[role]
    with suppress(ValueError, TypeError, OverflowError):
        return np.fromiter(map(float, cells), float, len(cells))
    values, odd = np.full(len(cells), math.nan), {}
    for row, cell in enumerate(cells):
        try:
            values[row] = float(cell)
        except (ValueError, TypeError, OverflowError):
            if text := text_of(cell):
                odd[row] = text
    commas = {row: text for row, text in odd.items() if _DECIMAL_COMMA.fullmatch(text)}
    is_decimal = not all(map(_GROUPED.fullmatch, commas.values()))
    if commas and role == "time" and not is_decimal and not (values % 1 >= 0).any():
        cause = "may have a decimal comma or one for thousands. Write it with a point, or neither."
        raise columns.error(next(iter(commas)), role, cause)
    for row, text in odd.items():
        if is_decimal and row in commas:
            text = text.replace(",", ".")
        elif _GROUPED.fullmatch(text):
            text = re.sub(r"[^\d.]", "", text)
        try:
            values[row] = float(text)
        except ValueError:
            raise columns.error(row, role, f"is not a number. {fix}") from None
    return values


def token_counts(columns: Columns, role: str) -> Floats:
    fix = "Give each request's count of tokens, in plain digits."
    counts = numbers(columns, role, fix)
    for is_wrong, cause in (
        (counts < 0, "is negative. Correct it, or remove the request."),
        (counts > SEQUENCE.high, f"is over {SEQUENCE.high:,} tokens. Correct or remove it."),
        (np.floor(counts) < counts, f"is not a whole number. {fix}"),
    ):
        if is_wrong.any():
            raise columns.error(int(is_wrong.argmax()), role, cause)
    return counts
