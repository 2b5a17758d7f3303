"""How often each design wins under uncertain prices, and the one with least regret."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fabricopt.analysis.pricing.fleet_repricing import repricer_of, solved_today
from fabricopt.analysis.pricing.regret import Regrets
from fabricopt.analysis.pricing.repricing import GAP, Repricer
from fabricopt.analysis.pricing.results import Contender, Risk
from fabricopt.analysis.pricing.sample_winners import find_winners
from fabricopt.analysis.pricing.sampling import draw_scales, draw_speed
from fabricopt.analysis.pricing.scaled_prices import ScaledPrices
from fabricopt.clock import Clock, stoppable
from fabricopt.design import Design
from fabricopt.design.assembly import design_of
from fabricopt.errors import InputError
from fabricopt.instance.instance import Instance
from fabricopt.instance.quantities import SHARE
from fabricopt.plan import Plan
from fabricopt.program.alternatives import alternatives
from fabricopt.tails.storage import FIXED_STORAGE, is_open

MOST_SAMPLES = 10_000
ALTERNATIVES = 8  # that the model's error may lift above the best


@stoppable()
def risk(
    instance: Instance,
    spread: float | str = 0.3,
    *,
    samples: int = 1000,
    seed: int = 0,
    per: str = "part",
    model_error: bool = False,
    proofs: int = 100,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Risk:
    """Monte Carlo over prices within `spread` of today's, each `per` part or category.

    For a fleet, under a budget, or where many sizes may win, only `proofs` samples are searched.
    An instance with no design gives a result with that Design and no `designs`.
    """
    spread = _checked(instance, spread, samples, seed, per, proofs)
    clock = Clock(time_limit, progress)
    instance, design, menu, best, _, _ = solved_today(instance, GAP, time_limit, progress)
    empty = Risk(
        least_regret=design,
        best_today=design.summary,
        samples=samples,
        seed=seed,
        spread=spread,
        per=per,
    )
    if not best:
        return empty
    repricer = repricer_of(menu, best, GAP, clock)
    prices = ScaledPrices(repricer.market, draw_scales(repricer.market, spread, per, samples, seed))
    proved, plans = find_winners(repricer, prices, proofs), repricer.plans
    error = design.performance.throughput_error if model_error and design.performance else 0
    speeds = None
    if error:
        plans += alternatives(menu, best, ALTERNATIVES, GAP, clock)
        speeds = np.array([draw_speed(menu.problem, each, samples, seed) for each in plans])
    regrets = Regrets(prices, plans, speeds)
    ranked = sorted(regrets.contenders(), key=lambda each: _regrets(each[0]))
    affordable = (
        [o for o in own if menu.problem.prices.allows(o.bill.outlay)] for _, own in ranked
    )
    safest = max(next(filter(None, affordable)), key=lambda each: each.rank(repricer.goal))
    least_regret = _described(instance, repricer, design, safest)
    listed = [
        each
        for each, _ in ranked
        if each.win_share or each.summary in (design.summary, least_regret.summary)
    ]
    certain = "The storage sets the throughput" if design.pools else "There is no workload"
    warnings = {
        FIXED_STORAGE: is_open(menu.problem),
        "Time ran out, so designs that win some samples may be missing.": clock.stopped(),
        f"{certain}, so --model-error changes nothing.": model_error and not error,
        f"No design was found within the budget in {(~regrets.has_design).mean():.1%} of the "
        "samples.": not regrets.has_design.all(),
    }
    return replace(
        empty,
        designs=sorted(listed, key=lambda each: -each.win_share),
        least_regret=least_regret,
        proved_samples=0 if error or is_open(menu.problem) else proved,
        model_error=error or None,
        turnover_usd=regrets.turnover_usd,
        warnings=[text for text, applies in warnings.items() if applies],
    )


def _regrets(contender: Contender) -> tuple[float, ...]:
    return round(contender.max_regret, 9), round(contender.mean_regret, 9), -contender.win_share


def _described(instance: Instance, repricer: Repricer, best: Design, plan: Plan) -> Design:
    score = repricer.base.plan.score(repricer.goal)
    design = design_of(
        instance, repricer.problem, plan, [], score_bound=score, gap=math.inf, solver=best.solver
    )
    if design.summary == best.summary:
        return best
    note = (
        f"The design with the least regret is {design.summary}. "
        f"At today's prices the best is {best.summary}."
    )
    if best.tails:
        note += " Only that one was replayed. Check this one with `fabricopt simulate`."
    return replace(design, status="feasible", warnings=[note, *design.warnings])


def _checked(
    instance: object, spread: float | str, samples: int, seed: int, per: str, proofs: int
) -> float:
    if not isinstance(instance, Instance):
        raise InputError("risk takes an Instance. Get one with fabricopt.load(path).")
    if not 1 <= samples <= MOST_SAMPLES:
        raise InputError(f"--samples: {samples} is not from 1 to {MOST_SAMPLES:,}. Try 1000.")
    for flag, number in ("--seed", seed), ("--proofs", proofs):
        if number < 0:
            raise InputError(f"{flag}: {number} is negative. Give 0 or more.")
    if per not in ("part", "category"):
        raise InputError(f"--per: {per!r} is not known. Write part or category.")
    try:
        return SHARE.within(0, 0.99).read(spread)
    except ValueError as error:
        raise InputError(f"--spread: {error}") from None
