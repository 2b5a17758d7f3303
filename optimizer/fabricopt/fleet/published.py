"""The published runs that ship with the fitted constants, for a design to cite."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from importlib.resources import files
from typing import TypeVar

from fabricopt.fleet.result import NearestRun

Run = TypeVar("Run", bound=NearestRun)


def read(kind: str, run: type[Run]) -> list[Run]:
    path = files("fabricopt.instances") / "fitted" / f"{kind}_runs.json"
    return [run(**each) for each in json.loads(path.read_bytes())]


def file_text(runs: Iterable[NearestRun]) -> str:
    """With a run on each line."""
    return "[\n" + ",\n".join(json.dumps(asdict(each)) for each in runs) + "\n]\n"


def nearest(runs: Iterable[Run], distance: Callable[[Run], float]) -> NearestRun:
    """Without the figures that only serve to compare runs."""
    found = min(runs, key=distance)
    return NearestRun(**{each.name: getattr(found, each.name) for each in fields(NearestRun)})
