"""The phases of growth side by side."""

from fabricopt.design import Design
from fabricopt.fleet.range_text import HOLDS, between
from fabricopt.growth.result import Phase
from fabricopt.text import link_speed, number, usd_short


def growth(design: Design) -> list[tuple[str, list[str]]]:
    """A row for each figure that some phase has."""
    columns = [_figures(phase) for phase in design.growth]
    rows = [(label, [each[label] for each in columns]) for label in next(iter(columns), ())]
    return [(label, cells) for label, cells in rows if any(cells)]


def _figures(phase: Phase) -> dict[str, str]:
    network = phase.network
    return {
        "GPUs": f"{phase.compute.gpus:,}",
        "Tokens/s": number(phase.tokens_per_s) if phase.tokens_per_s else "",
        f"Range, {HOLDS}": between(ends) if (ends := phase.tokens_per_s_range) else "",
        "Link speed": link_speed(network.link_gbps) if network.link_gbps else "",
        "Oversubscription": f"{network.oversubscription:.3g}:1" if network.switches else "",
        "Leaves": f"{network.leaves:,}",
        "Spines": f"{network.spines:,}",
        "Cores": f"{network.cores:,}",
        "Server links": f"{network.endpoint_links:,}",
        "Links between switches": f"{network.fabric_links:,}",
        "Free leaf ports": f"{phase.free_leaf_ports:,}",
        "Free spine and core ports": f"{phase.free_upper_ports:,}",
        "Links to move": f"{phase.links_to_move:,}",
        "To buy": usd_short(phase.added_usd),
        "Out of use": usd_short(sum(line.total_usd for line in phase.unused)),
    }
