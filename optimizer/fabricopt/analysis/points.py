"""Designs side by side, each with the settings that led to it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from fabricopt.design import Design
from fabricopt.design.groups import by_group
from fabricopt.text import csv_text, printable, written

PointsCommand = Literal["compare", "sweep", "pareto"]
CSV_FIELDS = {
    "compute": "server servers gpus",
    "network": "topology protocol switch link_gbps planes tiers oversubscription switches",
    "performance": "tokens_per_s tpot_ms ttft_ms tpot_p99_ms ttft_p99_ms step_time_s days_to_train",
    "cost": "capex_usd network_usd tco_usd usd_per_million_tokens power_kw",
}


@dataclass(frozen=True)
class Point:
    settings: dict[str, Any]  # by dotted key, as `--set` would take them
    design: Design

    @property
    def label(self) -> str:
        return ", ".join(map(written, self.settings.values()))


@dataclass(frozen=True)
class Points:
    points: list[Point]
    own_limit: Any = None  # for `pareto`: the instance's own limit, as the user wrote it

    @property
    def solved(self) -> list[Point]:
        return [point for point in self.points if point.design.cost]

    def labels_by_warning(self) -> dict[str, list[str]]:
        """For each warning, the labels of its points. They are left out if every point has it."""
        solved, labels = self.solved, defaultdict(list)
        for point in solved:
            for warning in point.design.warnings:
                labels[warning].append(point.label)
        return {text: each if len(each) < len(solved) else [] for text, each in labels.items()}

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--json` prints."""
        return {
            "points": [
                {"settings": dict(point.settings), "design": point.design.to_dict()}
                for point in self.points
            ]
        }

    def to_csv(self) -> str:
        """A row for each point: its settings, and then the main fields of its design."""
        rows = [_csv_row(point) for point in self.points]
        names = list(dict.fromkeys(name for row in rows for name in row))
        lines = (names, *(map(row.get, names) for row in rows))
        return csv_text([map(_cell, line) for line in lines], "\n")


def _csv_row(point: Point) -> dict[str, object]:
    design = point.design
    low, high = (design.performance and design.performance.tokens_per_s_range) or (None, None)
    return {
        **{
            key: value if type(value) in (int, float) else written(value)
            for key, value in point.settings.items()
        },
        "status": design.status,
        "objective_value": design.objective.value,
        "gap": design.objective.gap,
        "orderable": written(design.orderable) if design.cost else None,
        **{
            name: getattr(getattr(design, section), name, None)
            for section, names in CSV_FIELDS.items()
            for name in names.split()
        },
        "summary": " ".join(each.message for each in design.conflicts) or design.summary,
        "gbps_per_gpu": design.gbps_per_gpu,
        "tokens_per_s_low": low,
        "tokens_per_s_high": high,
        **_of_groups(design),
        **_of_loads(design),
    }


def _of_groups(design: Design) -> dict[str, object]:
    """With several groups, a cell has each one's value, and the switches are added up."""
    if not (design.compute and (design.fabrics or design.reuse)):
        return {}
    groups, networks = design.compute.groups, [each.network for each in design.fabrics]
    cells: dict[str, list[object]] = {
        "servers_by_group": [each.servers for each in groups],
        "owned_by_group": [each.owned for each in groups],
    }
    if networks:
        cells |= {x: [getattr(each, x) for each in networks] for x in CSV_FIELDS["network"].split()}
        cells |= {
            "server": [each.server for each in groups],
            "switches": [sum(each.switches for each in networks)],
            "gbps_per_gpu": [each.gbps_per_gpu for each in by_group(design)],
        }
    return {
        name: " + ".join("none" if x is None else written(x) for x in own) if own[1:] else own[0]
        for name, own in cells.items()
    }


def _of_loads(design: Design) -> dict[str, object]:
    if not (design.cost and design.performance and has_loads(design)):
        return {}
    return {
        "load_multiple": design.performance.load_multiple,
        "revenue_usd_per_year": design.cost.revenue_usd_per_year,
        **{f"{x.name}.usd_per_million_tokens": x.usd_per_million_tokens for x in design.workloads},
    }


def has_loads(design: Design) -> bool:
    """Whether its workloads state their own, and not `size.demand` for them all."""
    keys = design.instance.get("workloads") or [design.instance.get("workload", {})]
    return any(name in each for each in keys for name in ("demand", "requests_per_s"))


def _cell(value: object) -> object:
    return printable(value) if isinstance(value, str) else value
