"""The phases of growth, in phrases and as `growth.csv`."""

from fabricopt.design import Design
from fabricopt.fleet.range_text import with_range
from fabricopt.growth.result import GrowthPremium, Phase
from fabricopt.money.bom_csv import COLUMNS, SELLER_COLUMNS, bom_row, seller_row
from fabricopt.text import Facts, count, csv_text, link_speed, percent, usd_short


def growth_facts(design: Design) -> Facts:
    if not design.growth:
        return
    yield "To grow", f"{premium_text(design.growth_premium)}; {_free(design.growth[0])}"
    for place, phase in enumerate(design.growth[1:], 2):
        unused_usd = sum(line.total_usd for line in phase.unused)
        parts = [
            f"{count(phase.compute.gpus, 'GPU')} for {usd_short(phase.added_usd)} more",
            _switches(phase),
            f"{count(phase.links_to_move, 'link')} to move{_spines_now(design.growth[0], phase)}",
            f"{usd_short(unused_usd)} of parts out of use" if unused_usd else "",
            with_range(phase.tokens_per_s, phase.tokens_per_s_range) if phase.tokens_per_s else "",
        ]
        yield f"Phase {place}", "; ".join(filter(None, parts))


def premium_text(premium: GrowthPremium | None) -> str:
    if premium is None:
        return "the search stopped before the premium was known"
    if premium.loss < 1e-9 and abs(premium.capex_usd) < 0.5:
        return "no premium now: the best design can grow as it is"
    side = "more" if premium.capex_usd >= 0 else "less"
    return (
        f"{usd_short(abs(premium.capex_usd))} {side} to buy now and {percent(premium.loss)} worse "
        f"on the objective than the best that need not grow ({premium.summary})"
    )


def _free(phase: Phase) -> str:
    return f"{phase.free_leaf_ports:,} leaf and {phase.free_upper_ports:,} upper ports are free"


def _switches(phase: Phase) -> str:
    network = phase.network
    if not network.link_gbps:
        return ""
    tiers = [
        count(network.leaves, "leaf", "leaves"),
        count(network.spines, "spine") * bool(network.spines),
        count(network.cores, "core") * bool(network.cores),
    ]
    return f"{', '.join(filter(None, tiers))} at {link_speed(network.link_gbps)}"


def _spines_now(first: Phase, phase: Phase) -> str:
    """In two tiers, buying the later spines at the start would avoid moving any link."""
    old, new = first.network, phase.network
    if not phase.links_to_move or new.tiers != 2 or old.uplinks_per_leaf != new.uplinks_per_leaf:
        return ""
    switch = next(line for line in first.added if line.part == old.upper_switch)
    early_usd = (new.spines - old.spines) * switch.unit_price_usd
    return f" (none with these spines from the start, {usd_short(early_usd)} more now)"


def growth_csv(design: Design) -> str:
    rows = [
        (place, phase.compute.gpus, change, *bom_row(line), *seller_row(line))
        for place, phase in enumerate(design.growth, 1)
        for change, lines in (("buy", phase.added), ("unused", phase.unused))
        for line in lines
    ]
    return csv_text([("phase", "gpus", "change", *COLUMNS, *SELLER_COLUMNS), *rows])
