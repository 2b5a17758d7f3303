"""Default connectors for the user's own transceivers, and notes on their cabling parts."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from fabricopt_models.hardware.parts import Connector, Copper, Fibre, Part, Transceiver

# The usual reach of lanes this fast or faster. copper.toml and docs/network.md give the sources.
FAST_LANE_GBPS = 100
PASSIVE_STRAIGHT_M, PASSIVE_SPLITTER_M, ACTIVE_M, MULTIMODE_M = 2, 3, 5, 50


def with_usual_connector(module: Transceiver, base: Part | None) -> Transceiver:
    """A copy keeps the connector of `base`, unless its lanes or medium call for another."""
    usual = _usual_connector(module)
    if isinstance(base, Transceiver) and _usual_connector(base) == usual:
        return module
    return replace(module, connector=usual)


def _usual_connector(module: Transceiver) -> Connector:
    lanes = module.gbps / module.connectors / module.lane_gbps
    if module.form_factor == "generic":  # so that generic parts all fit each other
        return "mpo-12-apc"
    if lanes > 4:
        return "mpo-16-apc"
    if module.medium == "multimode":
        return "mpo-12-upc" if module.lane_gbps < FAST_LANE_GBPS else "mpo-12-apc"
    return "mpo-12-apc" if lanes > 1 else "lc-upc"


def cabling_notes(own: Iterable[Part], parts: Collection[Part]) -> Iterator[str]:
    for part in own:
        if isinstance(part, Transceiver) and not any(_takes(part, each) for each in parts):
            yield (
                f"parts.{part.id} is never chosen: no {part.medium} fibre has its {part.connector} "
                "connector. Correct its `connector`, or add such a fibre under `parts`."
            )
        if isinstance(part, Transceiver | Copper) and part.orderable:
            stated_m = part.length_m if isinstance(part, Copper) else part.reach_m
            if stated_m > (usual_m := _usual_reach_m(part) or stated_m):
                yield (
                    f"The rule that this {part.medium} reaches {usual_m} m at {part.lane_gbps:g}G "
                    f"a lane gives way to the {stated_m:g} m of parts.{part.id}."
                )


def _takes(module: Transceiver, fibre: Part) -> bool:
    return (
        isinstance(fibre, Fibre)
        and fibre.orderable
        and fibre.medium == module.medium
        and module.connector in fibre.ends
    )


def _usual_reach_m(part: Transceiver | Copper) -> int | None:
    if part.lane_gbps < FAST_LANE_GBPS:
        return None
    if isinstance(part, Copper) and part.medium == "passive-copper":
        return PASSIVE_SPLITTER_M if part.legs > 1 else PASSIVE_STRAIGHT_M
    return {"active-copper": ACTIVE_M, "multimode": MULTIMODE_M}.get(part.medium)
