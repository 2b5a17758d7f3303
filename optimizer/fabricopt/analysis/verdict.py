"""Which value of a comparison wins, why, and whether the model can tell."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fabricopt.analysis.input_keys import is_input
from fabricopt.analysis.points import Point, has_loads
from fabricopt.design import Design, ranking
from fabricopt.instance.key_titles import setting_name
from fabricopt.money.against import SAME_RATE
from fabricopt.scores import raised
from fabricopt.text import joined, percent, usd_short

TIE = 1e-9
MOST_PRICED = 2  # of the strictest rule sets; the table has them all
_LAYOUT = (
    *("role", "tp", "pp", "dp", "ep", "es", "cp", "overlap"),
    *("micro_batch", "interleave", "recompute", "sharding", "offload"),
)
_FABRIC_PARTS = {"switch": "switches", "transceiver": "optics", "cable": "cables", "nic": "NICs"}
_FABRIC_PARTS |= {"licence": "licences"}
_OTHER_PARTS = {"server": "the servers", "facility": "power, cooling and space", "rack": "racks"}


class Verdict(NamedTuple):
    best: Point
    headline: str
    reasons: list[str]


def verdict(points: list[Point]) -> Verdict | None:
    """Return None if no point has a design, or if the points answer different questions."""
    order = sorted((each for each in points if each.design.cost), key=_rank, reverse=True)
    if not order or any(map(is_input, points[0].settings)):
        return None
    best = order[0]
    if list(best.settings) in (["network.rules"], ["network.waive"]) and order[1:]:
        return _of_rules(order)
    tied = [each for each in order if _rank(each) == _rank(best)]
    behind = order[len(tied) :]
    reasons = list(_reasons(best, behind[0])) if behind else []
    if len(tied) > 1 and len({each.design.summary for each in tied}) == 1:
        reasons.insert(0, f"{_names(tied)} give the same design.")
    reasons += _cautions(best, order, points)
    return Verdict(best, _headline(tied, behind), reasons)


def _of_rules(order: list[Point]) -> Verdict:
    """Fewer rules always win, so the finding is what the stricter designs cost."""
    best, *others = order
    ours, reasons = best.design, []
    for point in (each for each in others if _rank(each) != _rank(best)):
        assert ours.cost and point.design.cost
        more_usd = point.design.cost.capex_usd - ours.cost.capex_usd
        reasons.append(
            f"With {setting_name(point)}, the purchase is {usd_short(abs(more_usd))} "
            f"{'lower' if more_usd < 0 else 'higher'}, for {standing(point.design, ours)} in "
            f"{ranking.measure(ours)}."
        )
    if not reasons:
        return Verdict(best, "These rules cost nothing here.", [])
    return Verdict(best, f"The optimum is that of {setting_name(best)}.", reasons[-MOST_PRICED:])


def standing(design: Design, best: Design) -> str:
    """The design's objective relative to the best one's, as text."""
    if design is best:
        return "best"
    return ranking.objective_change(best, design.objective.value or 0)


def too_close_to_call(design: Design, best: Design) -> bool:
    """Whether the best design leads by less than the model can tell.

    With the same GPU and layout the model errs alike for both, so only their speeds' gap counts.
    """
    speed_counts = best.objective.name != "min-cost" or ranking.demand_tokens_per_s(best)
    if not (best.performance and best.pools and design.pools and speed_counts):
        return False
    doubt = best.performance.unclear_lead
    if _layouts(design) == _layouts(best):
        doubt = min(doubt, abs(1 - _speed(design) / _speed(best)))
    whole = ranking.revenue_usd(best) if ranking.seeks_profit(best) else ranking.score(best)
    return doubt > TIE and ranking.score(best) - ranking.score(design) < doubt * whole


def _headline(tied: list[Point], behind: list[Point]) -> str:
    best = tied[0].design
    if close := [each for each in behind if too_close_to_call(each.design, best)]:
        assert best.performance
        return (
            f"Too close to call: {_names(tied)} {'leads' if len(tied) == 1 else 'lead'} "
            f"{_names(close)} by less than the model can tell, which is "
            f"{percent(best.performance.unclear_lead)}."
        )
    if len(tied) > 1:
        return f"A tie for the {ranking.goal(best)}: {_names(tied)}."
    if not behind:
        return f"Only {_names(tied)} has a design."
    return f"The winner is {_names(tied)}, with the {ranking.goal(best)}."


def _reasons(best: Point, second: Point) -> Iterator[str]:
    ours, theirs = best.design, second.design
    saved_usd = (theirs.cost_usd or 0) - (ours.cost_usd or 0)
    cost = f"has the same {ranking.cost_name(ours)}"
    if abs(saved_usd) >= 1:
        share = abs(saved_usd) / max((theirs.cost_usd or 0), 1)
        cost = (
            f"has a {ranking.cost_name(ours)} that is {usd_short(abs(saved_usd))} "
            f"({percent(share)}) {'lower' if saved_usd > 0 else 'higher'}"
        )
    speed, meets_loads = "", has_loads(ours) and ranking.demand_tokens_per_s(ours)
    if ranking.seeks_profit(ours):
        more_usd = round(ranking.revenue_usd(ours) - ranking.revenue_usd(theirs))
        earned = f"{usd_short(abs(more_usd))} {'more' if more_usd > 0 else 'less'}"
        speed = f"takes in {earned if more_usd else 'the same'} revenue and "
    elif meets_loads:
        speed = "carries the same loads and "
    elif ours.pools:
        gain = _speed(ours) / _speed(theirs) - 1
        speed = f"is {percent(abs(gain))} {'faster' if gain > 0 else 'slower'} and "
        if ranking.is_weighted(ours):
            speed = speed.replace(" and ", ", by weighted throughput, and ")
        speed = speed if abs(gain) > SAME_RATE else "is as fast and "
    yield f"Against {setting_name(second)}, the runner-up, {setting_name(best)} {speed}{cost}."
    if _servers(ours) != _servers(theirs) and (meets_loads or ours.fabrics or theirs.fabrics):
        yield f"It has {_servers(ours)} against {_servers(theirs)}."
    elif ours.pools and not math.isclose(_speed(ours), _speed(theirs), rel_tol=SAME_RATE):
        yield from _why_the_speed_differs(ours, theirs)
    elif ours.pools and _layouts(ours) == _layouts(theirs):
        yield "Only prices part the two, so the model's error does not apply."
    yield from _where_the_bill_differs(ours, theirs)


def _why_the_speed_differs(ours: Design, theirs: Design) -> Iterator[str]:
    assert ours.compute and theirs.compute and ours.performance and theirs.performance
    waits = [each.exposed_communication or 0 for each in (ours.performance, theirs.performance)]
    if (ours.compute.server, ours.compute.gpus) != (theirs.compute.server, theirs.compute.gpus):
        yield f"It has {_servers(ours)} against {_servers(theirs)}."
        return
    if _layouts(ours) != _layouts(theirs):
        yield "It runs another layout on the same servers."
    waits_less = waits[0] < waits[1]
    if abs(waits[0] - waits[1]) >= 0.001 and waits_less == (_speed(ours) > _speed(theirs)):
        yield f"It waits on communication for {waits[0]:.1%} of a step, against {waits[1]:.1%}."


def _where_the_bill_differs(ours: Design, theirs: Design) -> Iterator[str]:
    more_usd: dict[str, float] = defaultdict(float)
    for design, sign in (ours, 1), (theirs, -1):
        for line in design.bom:
            name = _OTHER_PARTS.get(line.category, "storage and the side networks")
            if line.network == "compute":
                name = f"the GPU fabric's {_FABRIC_PARTS.get(line.category, 'other parts')}"
            elif line.network == "scale-up":
                name = "the scale-up fabric"
            more_usd[name] += sign * line.total_usd
    name, usd = max(more_usd.items(), key=lambda each: abs(each[1]))
    if abs(usd) >= 1:
        way = "more" if usd > 0 else "less"
        yield f"The bills differ most in {name}, on which it spends {usd_short(abs(usd))} {way}."


def _cautions(best: Point, order: list[Point], points: list[Point]) -> Iterator[str]:
    if best.design.has_unjoined_rails:
        yield f"No switch joins the rails of {setting_name(best)}."
        if other := next((x for x in order if not x.design.has_unjoined_rails), None):
            behind = standing(other.design, best.design)
            yield f"The best with joined rails is {setting_name(other)} ({behind})."
    if not best.design.orderable:
        yield f"The design for {setting_name(best)} cannot be ordered."
    if unsettled := [
        each for each in points if each is not best and _may_win(each.design, best.design)
    ]:
        yield f"The search does not rule out that {_names(unsettled, 'or')} is better."


def _may_win(design: Design, best: Design) -> bool:
    """Whether its search left a gap so large that it could still beat the best."""
    if not design.cost:
        return design.status == "stopped"
    gap = design.objective.gap
    return gap is None or raised(ranking.score(design), gap) > raised(ranking.score(best), 1e-6)


def _rank(point: Point) -> tuple[float, ...]:
    """Ties go to the lower cost. Rounding error breaks no tie."""
    figures = ranking.score(point.design), -(point.design.cost_usd or 0)
    return tuple(float(f"{figure:.10g}") for figure in figures)


def _speed(design: Design) -> float:
    assert design.performance
    if not ranking.is_weighted(design):
        return design.performance.assured_tokens_per_s or 0
    return sum(
        each.share
        * (each.performance.assured_tokens_per_s or 0)
        / (each.reference_tokens_per_s_per_gpu or 1)
        for each in design.workloads
    )


def _layouts(design: Design) -> object:
    assert design.compute
    gpus = [design.parts.get(each.server, {}).get("gpu") for each in design.compute.groups]
    return gpus, [[getattr(pool, name) for name in _LAYOUT] for pool in design.pools]


def _servers(design: Design) -> str:
    assert design.compute
    return " + ".join(f"{each.servers:,} x {each.server}" for each in design.compute.groups)


def _names(points: list[Point], last: str = "and") -> str:
    return joined([setting_name(point) for point in points], last)
