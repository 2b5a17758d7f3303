"""What each requirement costs: the gain from loosening it by one step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fabricopt.analysis.pricing.repricing import Repricer
from fabricopt.analysis.pricing.results import Relaxation
from fabricopt.analysis.pricing.scores import advantage, turnover_usd
from fabricopt.clock import Clock
from fabricopt.deadline import check_time
from fabricopt.design.summary import summary
from fabricopt.diagnose.requirements import CONFIDENCE, given_requirements
from fabricopt.errors import InputError
from fabricopt.goal import LEAST_COST_USD, Goal
from fabricopt.instance.instance import Instance
from fabricopt.money.prices import TOLERANCE
from fabricopt.plan import Plan, evaluate
from fabricopt.problem import Problem
from fabricopt.program.menu import Menu
from fabricopt.program.search import optimum

STEP = 0.1
RATIO = "network.max_oversubscription"
LIMITS = (
    "size.budget",
    "size.power",
    "size.max_gpus",
    "size.demand",
    CONFIDENCE.key,
    "storage.model_load_time",
    "hardware.mix",
)


class _Step(NamedTuple):
    key: str
    asked: str
    relaxed: str
    along: dict[str, float] | None = None  # other keys that must move with it


def relaxations(instance: Instance, repricer: Repricer) -> Iterator[Relaxation]:
    base, goal, clock = repricer.base.plan, repricer.goal, repricer.clock
    for key, asked, relaxed, along in _steps(instance):
        clock.report(f"Loosening {key} to {relaxed}")
        try:
            problem = Problem.of(instance.changed({key: relaxed, **(along or {})}))
        except InputError:
            continue  # it is as loose as the key allows
        if len(problem.shares) > 1:  # so that their tokens count as they did
            problem = replace(problem, known_references=tuple(repricer.problem.references))
        is_timed_anew = ".slo." in key or key == CONFIDENCE.key
        menu = Menu.of(problem, like=None if is_timed_anew else repricer.menu)
        start = base
        if problem.loads:  # whose multiple and sales are worked out again
            start = evaluate(problem, Goal.of(problem), base.clusters, base.pools) or base
        best = optimum(menu, repricer.gap, Clock(clock.left_s, None), start=start).best
        check_time()
        assert best
        gain, gain_usd = advantage(goal, best, base), None
        if goal.seeks == "profit":
            measure, gain = "profit", gain if gain > TOLERANCE else 0.0
            gain_usd = gain * turnover_usd(base)
        elif goal.seeks == "cost" or gain < TOLERANCE:  # at equal throughput, cost decides
            measure, gain = "cost", 1 - _cost_usd(best) / _cost_usd(base)
        else:
            measure = "tokens/s" + " per dollar" * (goal.seeks == "ratio")
        yield Relaxation(
            key=key,
            asked=asked,
            relaxed=relaxed,
            gain=gain,
            measure=measure,
            gain_usd=gain_usd,
            summary=summary(best),
        )


def _cost_usd(plan: Plan) -> float:
    return max(plan.bill.outlay.cost_usd, LEAST_COST_USD)


def _steps(instance: Instance) -> Iterator[_Step]:
    loads = {each.key: each.load for each in instance.workloads if each.load}
    multiples = {f"{key}.max_multiple": load.max_multiple for key, load in loads.items()}
    sells = instance.objective == "max-profit"
    for each in given_requirements(instance):
        if each.scale and (".slo." in each.key or each.key in LIMITS or each.is_load):
            value = each.scale.read(each.asked(instance))
            looser = value * (1 + STEP if each.scale.loosest > value else 1 - STEP)
            looser = math.ceil(looser) if each.scale.whole else looser
            step = _Step(each.key, each.scale.write(value), each.scale.write(looser))
            if each.is_load and sells:  # less must be sold, and as much as before can be
                key = f"{each.key.rpartition('.')[0]}.max_multiple"
                step = step._replace(along={key: multiples[key] / (1 - STEP)})
            yield step
    for key, multiple in multiples.items() if sells else ():
        yield _Step(key, f"{multiple:.6g}", f"{multiple * (1 + STEP):.6g}")
    if not instance.network.oversubscription:
        ratio = instance.network.max_oversubscription
        yield _Step(RATIO, f"{ratio:.6g}:1", f"{math.floor(ratio) + 1}:1")
