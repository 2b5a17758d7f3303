"""The site in words: how the cluster reaches the outside, its subnet managers, and its power."""

from collections.abc import Iterator

from fabricopt.design import Design
from fabricopt.grouping import grouped
from fabricopt.site.result import Plant, Subnet
from fabricopt.text import Facts, count, joined, link_speed, number

_RUNS_ON = {
    "switch": "switch",
    "host": "host",
    "appliance": "UFM appliance",
    "server": "GPU server",
}


# https://docs.nvidia.com/networking/display/nvidiamlnxosusermanualv3113006/subnet+manager
SWITCH_LIMITS = (
    "a switch's own manager does no adaptive routing and no SHARP; for those, run OpenSM on two "
    "of the GPU servers instead, which takes no port and no licence"
)


def service_facts(design: Design) -> Facts:
    """Nothing where the bill leaves the services out, as it does under `free` alone."""
    plant = design.plant
    if plant and plant.feeds and (phrases := [*outside(plant), *subnet_managers(plant)]):
        yield "Services", "; ".join(phrases)


def outside(plant: Plant) -> Iterator[str]:
    if links := plant.outside:
        speed = f"{links.links} x {link_speed(links.gbps)}"
        yield f"{speed} to the outside, from {joined(links.switches)}"


def subnet_managers(plant: Plant) -> Iterator[str]:
    """A phrase for each fabric."""
    for _, (first, *others) in grouped(plant.subnets, lambda each: each.server):
        if not first.runs_on:
            yield f"no manager for a subnet of {first.adapters:,} adapters"
        elif others:
            where = f"on a {_RUNS_ON[first.runs_on]}" + " with a standby" * bool(first.standby)
            yield f"{1 + len(others)} subnets, each managed {where}, the first on {first.manager}"
        else:
            yield f"subnet managed {'by OpenSM ' * (first.runs_on == 'server')}on {_names(first)}"


def site_details(design: Design) -> Facts:
    yield from _power(design)
    plant = design.plant
    if plant and plant.feeds and any(each.runs_on == "switch" for each in plant.subnets):
        yield "Subnets", SWITCH_LIMITS


def _power(design: Design) -> Facts:
    if not ((plant := design.plant) and plant.feeds):
        return
    text = f"{count(plant.feeds, 'feed')} to a rack"
    if plant.pdu:
        pdus = count(plant.floor.pdus_per_rack // plant.feeds, "PDU")
        text += f", each with {pdus} of {number(design.parts[plant.pdu]['capacity_w'] / 1000)} kW"
    if any(design.parts[x.part].get("rack_system") for x in design.bom):
        text += "; a rack system has its own power shelves"
    if cdus := sum(line.quantity for line in design.bom if line.category == "cdu"):
        text += f"; {count(cdus, 'coolant unit')}, in the liquid-cooled racks"
    yield "Power", text


def _names(subnet: Subnet) -> str:
    return f"{subnet.manager}" + f", with {subnet.standby} as standby" * bool(subnet.standby)
