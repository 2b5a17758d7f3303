"""What a design says of its tails."""

from fabricopt.design import Design
from fabricopt.fleet.range_text import price_against
from fabricopt.text import Facts, joined, number


def tail_facts(design: Design) -> Facts:
    if not (tails := design.tails):
        return
    if design.workloads[1:]:
        text = f"{joined([each.name for each in tails.workloads])} passed at full load"
    else:
        text = f"passed at {number(tails.workloads[0].requests_per_s)} requests/s"
    if plain := tails.for_the_mean:
        text += "; " + price_against(design, plain, "the tail", "sizing for the mean")
    yield "Replay", text
