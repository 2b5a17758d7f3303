"""How a fitted constant is declared: a first guess, physical bounds and a meaning."""

from dataclasses import field, fields
from typing import Any, NamedTuple


class ConstantBounds(NamedTuple):
    low: float
    high: float
    meaning: str


def constant(guess: float, low: float, high: float, meaning: str) -> float:
    """A field of a frozen dataclass. A fit keeps to the guess where no measurement speaks."""
    assert low <= guess <= high, meaning
    return field(default=guess, metadata={"bounds": ConstantBounds(low, high, meaning)})


def assumed(value: float, low: float, high: float, meaning: str) -> float:
    """A constant that runs cannot tell from the others, so that no fit moves it."""
    return field(default=value, metadata={"bounds": ConstantBounds(low, high, meaning), "held": 1})


def fitted_bounds_of(constants: Any) -> dict[str, ConstantBounds]:
    return {x.name: x.metadata["bounds"] for x in fields(constants) if "held" not in x.metadata}


def bounds_of(constants: Any) -> dict[str, ConstantBounds]:
    return {each.name: each.metadata["bounds"] for each in fields(constants)}
