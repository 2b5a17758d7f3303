"""Puts a Design together."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import starmap

from fabricopt.checkpoints.dimensions import llm_to_inline
from fabricopt.design import Design, needs_routers
from fabricopt.design.constraints import constraints
from fabricopt.design.judging import rules_asked, with_rules_judged
from fabricopt.design.proof import Alternative, Conflict, EvenChance, Margin, Objective, Solver
from fabricopt.design.summary import summary
from fabricopt.design.warnings import warnings
from fabricopt.fleet.figures import Workloads
from fabricopt.fleet.group_figures import (
    compute_figures,
    group_fabrics,
    reuse_figures,
    scale_up_figures,
)
from fabricopt.goal import Goal
from fabricopt.instance.instance import Instance
from fabricopt.money import figures as money
from fabricopt.money.exclusions import exclusions
from fabricopt.money.prices import TOLERANCE
from fabricopt.plan import Alone, Plan, counted_shares, estimated, tokens_per_s_range
from fabricopt.problem import Problem
from fabricopt.program.traits import differences
from fabricopt.scores import raised
from fabricopt.site.figures import plant_figures
from fabricopt.site.racks import with_rack_limits
from fabricopt.wiring.inventory import inventory
from fabricopt.wiring.moves import with_moves
from fabricopt_models.hardware.parts import Server


def design_of(
    instance: Instance,
    problem: Problem,
    best: Plan,
    others: Sequence[Plan],
    *,
    score_bound: float,
    gap: float,
    solver: Solver,
    alone: Sequence[Alone | None] = (),
    at_even_chance: Plan | None = None,
    finished: bool = True,
) -> Design:
    server, servers = best.cluster.server, [each.server for each in best.clusters]
    objective = _objective(problem, best, score_bound)
    proved = finished and objective.gap is not None and objective.gap <= gap
    workloads = Workloads(problem, best)
    performance = workloads.performance()
    items = money.bill_lines(problem, best)
    bom = money.with_host_memory(list(starmap(money.bom_line, items)), servers, workloads.pools)
    stopped = [] if proved else ["The search stopped early, so a better design may exist."]
    if proved and solver.stopped_early:
        stopped = ["The search stopped after the proof, so comparisons with others may be missing."]
    plant, networks = plant_figures(problem, best), list(map(workloads.network, best.clusters))
    bought = (item.part for item, spares, owned in items if item.quantity + spares > owned)
    rebuilt = (each for each in servers if each.box is not each)
    sold = all(each.orderable and not each.discontinued for each in (*bought, *rebuilt))
    design = Design(
        status="optimal" if proved else "feasible",
        name=instance.name,
        summary=summary(best),
        orderable=sold and plant.storage_is_cabled and not any(map(needs_routers, networks)),
        objective=objective,
        compute=compute_figures(problem, *best.clusters),
        scale_up=scale_up_figures(server),
        network=networks[best.clusters.index(best.cluster)],
        plant=plant,
        fabrics=group_fabrics(problem, best, networks),
        pools=workloads.pools,
        performance=performance,
        workloads=workloads.results(alone),
        margin=_margin(problem, best, at_even_chance),
        cost=money.cost(problem, best, bom, workloads),
        bom=bom,
        reuse=reuse_figures(problem, best, bom),
        rule_set=rules_asked(instance),
        constraints=constraints(problem, best, workloads),
        alternatives=[
            alternative(problem, best, other, performance.unclear_lead) for other in others
        ],
        warnings=[
            *stopped,
            *instance.notes,
            *_unsold(server),
            *filter(None, [instance.rounding_notes.get(server.id)] * (len(servers) == 1)),
            *warnings(problem, best, others, workloads),
        ],
        solver=solver,
        instance=instance.to_dict(),
        parts=json.loads(json.dumps({item.part.id: asdict(item.part) for item, *_ in items})),
        models={each.name: llm_to_inline(each.llm) for each in instance.workloads},
    )
    design = replace(design, exclusions=exclusions(design, problem))
    installed = inventory(design)
    design = with_moves(with_rules_judged(design, installed), instance.existing.design)
    return with_rack_limits(design, installed, list(map(problem.site.sizer_of, best.clusters)))


def no_design(instance: Instance, conflicts: list[Conflict] | None, solver: Solver) -> Design:
    """With `conflicts` None, time ran out before anything was found or proved."""
    return Design(
        status="stopped" if conflicts is None else "infeasible",
        name=instance.name,
        summary="The search was stopped before any design was found"
        if conflicts is None
        else "No design meets the requirements",
        objective=Objective(name=instance.objective),
        rule_set=rules_asked(instance),
        conflicts=conflicts or [],
        warnings=list(instance.notes),
        solver=solver,
        instance=instance.to_dict(),
        parts={},
    )


def _margin(problem: Problem, best: Plan, even: Plan | None) -> Margin | None:
    if not (shares := counted_shares(problem, best)):
        return None
    assert problem.size.confidence
    margin = Margin(confidence=problem.size.confidence, counted_shares=[min(shares), max(shares)])
    if not even:
        return margin
    return replace(margin, at_even_chance=in_brief(problem, even))


def in_brief(problem: Problem, plan: Plan) -> EvenChance:
    value, cost_usd = _value(problem, plan), plan.bill.outlay.cost_usd
    return EvenChance(summary=summary(plan), objective=value, cost_usd=cost_usd)


def _unsold(server: Server) -> list[str]:
    if server.box is server:
        return []
    return [
        f"{server.label} is not orderable: that scale-up fabric exists only in papers. "
        "It is priced per GB/s, and the server without the fabric that it is sold with."
    ]


def _value(problem: Problem, plan: Plan) -> float:
    name, cost_usd = problem.objective, plan.bill.outlay.cost_usd
    if name == "min-cost":
        return cost_usd
    if name == "max-profit":
        return plan.revenue_usd - cost_usd
    rate = problem.demand_tokens_per_s or plan.weighted_tokens_per_s
    return rate if name == "max-throughput" else float(Goal("ratio").score(rate, cost_usd))


def _objective(problem: Problem, best: Plan, score_bound: float) -> Objective:
    name, value = problem.objective, _value(problem, best)
    if name == "max-profit":
        bound = max(score_bound, value) if score_bound > raised(value, 1e-6) else value
        known = math.isfinite(bound)
        return (
            Objective(name=name, value=value, bound=bound, gap=(bound - value) / max(abs(value), 1))
            if known
            else Objective(name=name, value=value)
        )
    headroom = score_bound / best.score(Goal.of(problem))
    if headroom <= 1 + 2 * TOLERANCE or (name == "max-throughput" and problem.demand_tokens_per_s):
        headroom = 1.0
    if not math.isfinite(headroom):
        return Objective(name=name, value=value)
    factor = 1 / headroom if name == "min-cost" else headroom
    return Objective(name=name, value=value, bound=value * factor, gap=abs(factor - 1))


def alternative(problem: Problem, best: Plan, other: Plan, unclear_lead: float) -> Alternative:
    """With one layout on one GPU the model errs alike for both, but for what the fabric adds."""
    goal, fabric = Goal.of(problem), other.cluster.fabric
    shared = bool(best.pools) and _layouts(best) == _layouts(other)
    speed_gap = (
        abs(1 - other.weighted_tokens_per_s / best.weighted_tokens_per_s) if shared else math.inf
    )
    speed_counts = bool(best.pools) and (goal.seeks != "cost" or goal.floor_tokens_per_s > 0)
    doubt = min(unclear_lead, speed_gap) if speed_counts else 0
    only_price = speed_gap < TOLERANCE
    return Alternative(
        summary=summary(other),
        objective=_value(problem, other),
        differs_in=differences(best, other),
        too_close_to_call=not only_price and _lead(goal, best, other) < doubt,
        same_layout=only_price,
        rails_joined=fabric.template.shape.rails_joined if fabric else None,
        tokens_per_s=estimated(problem, other).tokens_per_s if other.pools else None,
        tokens_per_s_range=tokens_per_s_range(problem, other) if other.pools else None,
        cost_usd=other.bill.outlay.cost_usd,
    )


def _lead(goal: Goal, best: Plan, other: Plan) -> float:
    """As a share of the score, or of the revenue, which is what an error of the model scales."""
    whole = best.revenue_usd if goal.seeks == "profit" else best.score(goal)
    return abs(best.score(goal) - other.score(goal)) / (whole or 1e-300)


def _layouts(plan: Plan) -> object:
    return [each.server.gpu for each in plan.clusters], [
        (pool.role, pool.layout) for pool in plan.pools
    ]
