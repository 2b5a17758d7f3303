"""The lists that a design would export, with no text made, which keeps a large one quick."""

from functools import partial

import numpy as np

from fabricopt.checks.rules.lists import RACKS_IN_A_ROW, Bought, Devices, Ends, Lists, Make, Rows
from fabricopt.design import Design
from fabricopt.wiring.groups import CableRun, DeviceGroup, Inventory, LinkEnds
from fabricopt.wiring.inventory import inventory
from fabricopt.wiring.pieces import strands
from fabricopt_models.arrays import Ints


def lists_of(design: Design, installed: Inventory | None = None) -> Lists:
    groups, runs = installed or inventory(design)
    linked = (end.devices for run in runs for end in (run.a, run.b))
    kinds = {each: _devices(each) for each in dict.fromkeys([*groups, *linked])}
    first_column = min(int(each.spots.columns.min()) for each in groups)

    def ends(end: LinkEnds) -> Ends:
        spots, devices = end.devices.spots, kinds[end.devices]
        racks = spots.rows * RACKS_IN_A_ROW + spots.columns - first_column
        racks = np.full_like(racks, -1) if devices.role == "outside" else racks
        return Ends(devices, end.device, end.port, racks[end.device])

    rows = [
        Rows(x.network, ends(x.a), ends(x.b), _makes(x), x.kit_of_link, partial(_pieces, design, x))
        for x in runs
    ]
    bill = [Bought(x.part, x.category, x.network, x.quantity, x.to_buy) for x in design.bom]
    return Lists(design, bill, list(kinds.values()), rows)


def _devices(group: DeviceGroup) -> Devices:
    devices = Devices.named(group.prefix, len(group), lambda number: group.names[number])
    assert devices, group.prefix
    return devices


def _makes(run: CableRun) -> list[Make]:
    return [
        Make(run.gbps, x.length_m, x.medium, x.part, x.a_module or "", x.b_module or "")
        for x in run.kits
    ]


def _pieces(design: Design, run: CableRun) -> Ints:
    found, pieces = strands([run], design.parts)[0], np.empty_like(run.runs_dm)
    pieces[found.link] = found.piece
    return pieces
