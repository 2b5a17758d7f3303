"""What a design's report needs beyond the design: its rivals, and its break-even prices."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from fabricopt.analysis.pricing.repricing import GAP
from fabricopt.analysis.pricing.results import Sensitivity
from fabricopt.analysis.sensitivity import sensitivity_of
from fabricopt.clock import Clock
from fabricopt.deadline import check_time, until
from fabricopt.design.assembly import alternative
from fabricopt.design.proof import Alternative
from fabricopt.errors import InputError
from fabricopt.goal import Goal
from fabricopt.money.prices import TOLERANCE
from fabricopt.plan import Plan
from fabricopt.problem import Problem
from fabricopt.program.menu import Menu
from fabricopt.program.search import optimum, search
from fabricopt.program.traits import Traits, fabric_traits, traits_of
from fabricopt.replay.result import LoadCurve
from fabricopt.replay.trials import curve_of, highest_met
from fabricopt.scores import raised
from fabricopt.solving import Solved
from fabricopt.tails.checks import SEEDS, Passed
from fabricopt.text import link_speed

KEYS = {
    "topology": "network.topology",
    "protocol": "network.protocol",
    "link speed": "network.link_speed",
}
RIVALS_SHARE = 0.5  # of the time at most, so that some is left for the prices
LOAD_SHARES = (0.2, 0.5, 0.8, 1.05, 1.12, 1.25, 1.5, 2, 3)  # of what a workload can carry
CURVE_REQUESTS = 8000


@dataclass(frozen=True)
class Rival:
    """The best design with another value of one trait."""

    trait: str
    value: object
    best: Alternative | None
    proved: bool  # that it is the best, or that there is none
    ruled_out: bool  # by the instance's own key for this trait


@dataclass(frozen=True)
class ReportData:
    rivals: list[Rival]
    prices: Sensitivity | None  # None if time ran out first
    curves: dict[str, LoadCurve] = field(default_factory=dict)  # of the replayed workloads


class _Found(NamedTuple):
    rival: Rival
    plan: Plan | None


def report_data(solved: Solved, gap: float, clock: Clock) -> ReportData:
    """As much as the clock allows. What the instance rules out comes last."""
    best, menu = solved.plan, solved.menu
    assert best
    curves = {}
    with until(clock.stopped):
        for each in solved.passed:
            clock.report(f"For the report: {each.replay.name} at other loads")
            curves[each.replay.name] = _by_load(each)
    early = Clock(clock.left_s * RIVALS_SHARE, clock.report)
    found: list[_Found] = []
    with until(clock.stopped):
        # Without a fabric there is no protocol or speed to differ from.
        for trait in KEYS if best.cluster.fabric else ["topology"]:
            others = [each for each in _values(menu, trait) if each != traits_of(best)[trait]]
            found += [_rival(solved, menu, trait, value, gap, early) for value in others]
    plans = [*solved.rivals, *(each.plan for each in found if each.plan)]
    prices = None if clock.stopped() else _prices(solved, plans, clock)
    rivals = [each.rival for each in found]
    for number, rival in enumerate(rivals):
        if not rival.proved and not clock.stopped():
            again = _rival(solved, menu, rival.trait, rival.value, gap, clock).rival
            rivals[number] = again if again.proved else rival
    with until(clock.stopped):
        rivals.extend(_ruled_out(solved, gap, clock))
    return ReportData(rivals, prices, curves)


def _by_load(passed: Passed) -> LoadCurve:
    """From a light load up to the first that misses a bound."""
    rate, replays = passed.replay.requests_per_s, [passed.replay]
    for share in LOAD_SHARES:
        check_time()
        replays.append(passed.running.replay(share * rate, CURVE_REQUESTS, SEEDS[0]))
        if share > 1 and not replays[-1].slo_met:
            break
    return curve_of(max(highest_met(replays), rate), replays)


def _values(menu: Menu, trait: str) -> list[object]:
    found = (fabric_traits(each)[trait] for server in menu.servers for each in server.fabrics)
    return [value for value in dict.fromkeys(found) if value is not None]


def _rival(
    solved: Solved, menu: Menu, trait: str, value: object, gap: float, clock: Clock
) -> _Found:
    design, best = solved.design, solved.plan
    assert best and design.performance
    name = link_speed(value) if isinstance(value, int | float) else value
    clock.report(f"For the report: the best design whose {trait} is {name}")
    quiet = Clock(clock.left_s, None)
    found = None
    if not quiet.stopped():
        found = optimum(menu, gap, quiet, partial(_has, trait, value)).best
    error = design.performance.unclear_lead
    told = alternative(menu.problem, best, found, error) if found else None
    return _Found(Rival(trait, value, told, not quiet.stopped(), menu is not solved.menu), found)


def _has(trait: str, value: object, traits: Traits) -> bool:
    return traits.get(trait, value) == value


def _ruled_out(solved: Solved, gap: float, clock: Clock) -> Iterator[Rival]:
    """What each pinned key would give if it alone were left out."""
    instance = solved.instance
    if len(solved.menu.problem.shares) > 1:  # weights come from the candidates, so would differ
        return
    for trait, key in KEYS.items():
        if instance.given(key) is None or clock.stopped():
            continue
        try:
            menu = Menu.of(Problem.of(instance.changed({key: None})))
        except InputError:  # other keys need this one
            continue
        allowed = _values(solved.menu, trait)
        for value in (each for each in _values(menu, trait) if each not in allowed):
            yield _rival(solved, menu, trait, value, gap, clock).rival


def _prices(solved: Solved, next_best: Iterable[Plan], clock: Clock) -> Sensitivity:
    design, best = solved.design, solved.plan
    assert best
    if design.objective.gap and _is_exact(solved.menu, best, clock):
        design = replace(design, objective=replace(design.objective, gap=0.0))
    return sensitivity_of(solved._replace(design=design, rivals=tuple(next_best)), clock)


def _is_exact(menu: Menu, best: Plan, clock: Clock) -> bool:
    """The usual gap is worth a large move of a small price, so break-evens need a finer proof."""
    clock.report("For the report: closing the gap")
    goal = Goal.of(menu.problem)
    bound = search(menu, goal, GAP, Clock(clock.left_s / 4, None), start=best).bound
    return bound <= raised(best.score(goal), GAP + 2 * TOLERANCE)
