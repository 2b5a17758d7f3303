"""The limits of a rack, against everything that the rack list puts in the fullest one."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fabricopt.design import Design
from fabricopt.design.proof import Constraint
from fabricopt.site.sizer import SiteSizer
from fabricopt.text import joined
from fabricopt.wiring.groups import Inventory
from fabricopt.wiring.rack_list import fullest_rack


def with_rack_limits(design: Design, installed: Inventory, sizers: Sequence[SiteSizer]) -> Design:
    """A limit binds if it keeps one more server out of a rack. There is a sizer for each group."""
    assert design.plant and design.compute
    hottest = max(sizers, key=lambda each: each.rack_w(1))
    facility, (power_w, units) = hottest.problem.facility, fullest_rack(design, installed)
    limit_w = facility.rack_power_w or _default_or_needed_w(hottest, power_w)
    one_more = [
        (sizer, sizer.boxes_per_rack + 1)
        for sizer, group in zip(sizers, design.compute.groups, strict=True)
        if not sizer.server.box.rack_system and group.servers > sizer.boxes_per_rack
    ]
    rows = [
        Constraint(
            name="rack_power",
            value=power_w / 1000,
            limit=limit_w / 1000,
            binding=any(each.rack_w(boxes) > limit_w for each, boxes in one_more),
            unit="kW",
        )
    ]
    # Other servers come in racks of their own.
    if any(x.server.box.traits.standard_racks and not x.server.box.rack_system for x in sizers):
        limit = facility.rack_units
        binding = any(each.rack_height(boxes) > limit for each, boxes in one_more)
        rows.append(
            Constraint(name="rack_height", value=units, limit=limit, binding=binding, unit="U")
        )
    notes = [_gives_way(hottest, sizers, limit_w)] if limit_w > hottest.rack_power_w else []
    return replace(
        design,
        plant=replace(design.plant, rack_power_limit_w=limit_w),
        constraints=[*design.constraints, *rows],
        warnings=[*design.warnings, *notes],
    )


def _gives_way(hottest: SiteSizer, sizers: Sequence[SiteSizer], limit_w: float) -> str:
    default_w, others = hottest.rack_power_w, [each for each in sizers if each is not hottest]
    sentences = [
        f"The default of {default_w / 1000:g} kW a rack gives way to your choice of "
        f"{hottest.server.box.id}, which needs {limit_w / 1000:,.0f} kW."
    ]
    hot = [each for each in others if each.rack_w(1) > default_w]
    sentences += [
        f"A rack of {x.server.id} needs {math.ceil(x.rack_w(1) / 1000):,} kW." for x in hot
    ]
    if cool := [each.server.id for each in others if each not in hot]:
        sentences.append(f"Racks of {joined(cool)} are still filled to {default_w / 1000:g} kW.")
    sentences.append("To hold racks to your hall's own limit, state facility.rack_power.")
    return " ".join(sentences)


def _default_or_needed_w(sizer: SiteSizer, fullest_w: float) -> float:
    """In whole kilowatts, and enough for the same servers if it is stated as the limit."""
    return max(sizer.rack_power_w, math.ceil(max(sizer.rack_w(1), fullest_w) / 1000) * 1000.0)
