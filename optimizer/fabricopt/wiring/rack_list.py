"""Every rack, with its place on the floor and the devices in it."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from fabricopt.design import Design
from fabricopt.design.file import domain_of
from fabricopt.design.groups import by_group
from fabricopt.wiring.groups import CableRun, DeviceGroup, Inventory
from fabricopt.wiring.inventory import inventory
from fabricopt.wiring.side_inventory import side_wiring
from fabricopt.wiring.stacking import bottom_units
from fabricopt_models.arrays import Floats
from fabricopt_models.site.floor import COLUMN_DM, ROW_DM


@dataclass(frozen=True)
class Device:
    name: str
    role: str  # a kind of host, such as node; a tier, such as leaf; or pdu, cdu or nvlink-tray
    part: str
    network: str | None  # of a switch
    bottom_unit: int
    units: int
    power_w: float  # with its NICs and the modules of its links


@dataclass(frozen=True)
class Rack:
    name: str
    row: int
    position: int  # in its row; racks with one position stand in one line
    x_m: float
    y_m: float
    units: int
    power_w: float
    power_limit_w: float
    devices: list[Device]


def racks(design: Design) -> list[Rack]:
    """List the racks row by row. A rack system or a paper's part may exceed the rack limits."""
    return racks_of(design, *inventory(design))


def racks_of(design: Design, groups: list[DeviceGroup], runs: list[CableRun]) -> list[Rack]:
    if not (design.plant and design.compute):
        return []
    held: dict[tuple[int, int], list[Device]] = defaultdict(list)
    for group in groups:
        units = _units(design, group)
        places = zip(group.spots.rows.tolist(), group.spots.columns.tolist(), strict=True)
        powers = _powers_w(design, group, runs).tolist()
        for name, place, power_w in zip(group.names, places, powers, strict=True):
            held[place].append(
                Device(name, group.role, group.part, group.network, 0, units, power_w)
            )
    for place in _empty_places(design):
        held.setdefault(place, [])

    plant, first_column = design.plant, min(column for _, column in held)
    digits = max(len(str(max(max(row, column - first_column) for row, column in held) + 1)), 2)
    found, servers = [], {x.box.id: x for x in map(domain_of, by_group(design))}
    for (row, column), devices in sorted(held.items()):
        position = column - first_column
        power_w = sum(device.power_w for device in devices)
        server = servers.get(devices[0].part) if devices else None
        is_studied = not all(each.traits.standard_racks for each in servers.values())
        exempt = is_studied or (server and server.rack_system)
        units = max(plant.rack_units, sum(d.units for d in devices) if exempt else 0)
        found.append(
            Rack(
                name=f"r{row + 1:0{digits}}-{position + 1:0{digits}}",
                row=row + 1,
                position=position + 1,
                x_m=position * COLUMN_DM / 10,
                y_m=row * ROW_DM / 10,
                units=units,
                power_w=power_w,
                power_limit_w=max(plant.rack_power_limit_w, power_w if exempt else 0),
                devices=_stacked(devices, units, plant.switches_high),
            )
        )
    return found


def _stacked(devices: list[Device], rack_units: int, high: bool) -> list[Device]:
    """A coolant unit goes lowest, where a leak does least harm."""
    switches = [each for each in devices if high and each.network]
    hosts = [each for each in devices if not (high and each.network)]
    hosts.sort(key=lambda each: each.role not in ("pdu", "cdu"))
    bottoms = bottom_units([x.units for x in hosts], [x.units for x in switches], rack_units)
    pairs = zip((*hosts, *switches), bottoms, strict=True)
    return [replace(device, bottom_unit=bottom) for device, bottom in pairs]


def fullest_rack(design: Design, installed: Inventory) -> tuple[float, int]:
    """Return the most watts, and the most rack units, that any one rack holds. A rack system
    comes in a rack of its own, so its height does not count."""
    groups, runs = installed
    columns, rows = map(np.concatenate, zip(*(group.spots for group in groups), strict=True))
    rack = rows * (np.ptp(columns) + 1) + columns - columns.min()
    powers_w = np.concatenate([_powers_w(design, group, runs) for group in groups])
    heights = [_units(design, x) * (not design.parts[x.part].get("rack_system")) for x in groups]
    units = np.repeat(heights, list(map(len, groups)))
    return float(np.bincount(rack, powers_w).max()), int(np.bincount(rack, units).max())


def _units(design: Design, group: DeviceGroup) -> int:
    if group.units is not None:
        return group.units
    part = design.parts[group.part]
    return int(max(part["rack_units"] // part.get("nodes", 1), 1))


def _empty_places(design: Design) -> list[tuple[int, int]]:
    """A station, which is a group of racks, keeps them all even if some hold no node."""
    stations = (racked.stations for _, racked in side_wiring(design).banks)
    return [
        place
        for spots in stations
        for place in zip(spots.rows.tolist(), spots.columns.tolist(), strict=True)
    ]


def _powers_w(design: Design, group: DeviceGroup, runs: list[CableRun]) -> Floats:
    own_w = design.parts[group.part]["power_w"] * (group.role != "nvlink-tray")  # the nodes have it
    if group.role == "node":  # NICs and a scale-up fabric are spread over the nodes
        own = next(x for x in by_group(design) if x.compute and x.compute.server == group.part)
        lines = [
            line
            for line in own.bom
            if line.category in ("server", "nic") or line.network == "scale-up"
        ]
        total_w = sum(design.parts[line.part]["power_w"] * line.quantity for line in lines)
        own_w = total_w / len(group)
    powers = np.full(len(group), float(own_w))
    for run in runs:
        for side, ends in enumerate((run.a, run.b)):
            if ends.devices is group:
                each = np.array([(kit.a_power_w, kit.b_power_w)[side] for kit in run.kits])
                powers += np.bincount(ends.device, each[run.kit_of_link], len(group))
    return powers
