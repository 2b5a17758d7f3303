"""What a result rests on: assumptions, sources, and the instance that reproduces it."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from pydantic.fields import FieldInfo
from ruamel.yaml import YAML

from fabricopt.design import Design
from fabricopt.instance.fields import Section
from fabricopt.instance.key_titles import SECTIONS, key_title, without_owner, workload_name
from fabricopt.instance.keys import InstanceKeys
from fabricopt.instance.readers import Reader
from fabricopt.text import written

DAY_S = 86_400
_SHOWN_ELSEWHERE = ("name", "parts", "prices", "calibration")
_STORAGE_KEYS_FOR = {  # the kinds of workload on which each has an effect
    "kv_cache_hit_rate": {"serving"},
    "checkpoint_time": {"training"},
    "model_load_time": {"serving", "training"},
}


class Assumption(NamedTuple):
    key: str
    value: str
    meaning: str

    @property
    def title(self) -> str:
        """The key in words. The section's heading already names the workload."""
        return key_title(without_owner(self.key))


class PartSources(NamedTuple):
    part: str
    price: str
    date: str | None
    specification: str | None


class Basis:
    def __init__(self, design: Design) -> None:
        instance = _in_effect(design.instance)
        stated = {key: value for key, value in instance.items() if key not in _SHOWN_ELSEWHERE}
        self.assumptions: dict[str, list[Assumption]] = defaultdict(list)  # by heading
        for each in _assumptions(stated, [InstanceKeys]):
            self.assumptions[_heading(each.key, instance)].append(each)
        self.sources = _sources(design)
        self.instance = _yaml(instance)
        # Every second piece is a trace's packed requests, which are there to be copied, not read.
        self.instance_pieces = re.split(r"([A-Za-z0-9+/=]{200,})", self.instance)


def _in_effect(instance: dict[str, Any]) -> dict[str, Any]:
    """Drop the storage keys that affect none of the instance's workloads."""
    workloads = instance.get("workloads") or filter(None, [instance.get("workload")])
    kinds = {each.get("kind") for each in workloads}
    storage = {
        key: value
        for key, value in instance.get("storage", {}).items()
        if key not in _STORAGE_KEYS_FOR or kinds & _STORAGE_KEYS_FOR[key]
    }
    kept = instance | {"storage": storage}
    return {key: value for key, value in kept.items() if key != "storage" or storage}


def _heading(key: str, instance: dict[str, Any]) -> str:
    section, *below = key.split(".")
    if section == "workloads":
        return f"Workload: {workload_name(below[0], instance)}"
    return SECTIONS.get(section, "The question")


def _sources(design: Design) -> list[PartSources]:
    """Parts with the same sources, such as the lengths of one cable, share a row."""
    parts = defaultdict(list)
    for line in design.bom:
        specification = design.parts.get(line.part, {}).get("spec_source")
        parts[line.price_source, line.price_date, specification].append(line.part)
    return [
        PartSources(", ".join(dict.fromkeys(names)), *sources) for sources, names in parts.items()
    ]


def _assumptions(data: dict[str, Any], sections: list[type[Section]]) -> Iterator[Assumption]:
    sections = [each for each in sections if data.keys() <= {*each.user_keys()}] or sections
    fields = {
        field.alias or name: field for each in sections for name, field in each.model_fields.items()
    }
    for key, value in data.items():
        field = fields.get(key)
        if key == "trace" and isinstance(value, dict):
            value = value["file"]
        below = list(_sections(field.annotation)) if field else []
        for label, group in _groups(key, value) if below else ():
            for each in _assumptions(group, below):
                yield each._replace(key=f"{label}.{each.key}")
        if not (below and _groups(key, value)):
            meaning = re.sub(r"\[(.*?)\]\(\S+?\)", r"\1", (field and field.description) or "")
            yield Assumption(key, _with_unit(value, field), meaning.replace("`", ""))


def _groups(key: str, value: object) -> list[tuple[str, dict[str, Any]]]:
    if isinstance(value, list):
        return [(f"{key}.{n}", each) for n, each in enumerate(value) if isinstance(each, dict)]
    return [(key, value)] if isinstance(value, dict) else []


def _sections(annotation: object) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for each in get_args(annotation):
        yield from _sections(each)


def _with_unit(value: object, field: FieldInfo | None) -> str:
    """A saved instance holds shares and dollars as bare numbers."""
    reads = [each.takes for each in field.metadata if isinstance(each, Reader)] if field else []
    if "list of shares" in reads and isinstance(value, list):
        return ", ".join(f"{100 * each:.10g}%" for each in value)
    if not isinstance(value, int | float):
        return _written(value)
    if "share" in reads:
        return f"{100 * value:.10g}%"
    if any(each.endswith("US dollars") for each in reads):
        return f"${value:,.2f}" if 0 < round(value, 2) == value < 100 else f"${_written(value)}"
    return _written(value)


def _written(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_written(each)}" for key, each in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(_written, value)) or "none"
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? s", value):
        return _time(float(value.removesuffix(" s")))
    return f"{value:,.15g}" if type(value) in (int, float) else written(value)


def _time(seconds: float) -> str:
    if seconds > DAY_S:
        return f"{seconds / DAY_S:,.6g} days"
    return f"{seconds * 1000:g} ms" if 0 < seconds < 1 else f"{seconds:,g} s"


def _yaml(instance: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.default_flow_style = 1000, None
    yaml.dump(json.loads(json.dumps(instance)), text)  # fresh copies, so that none gets an anchor
    return text.getvalue()
