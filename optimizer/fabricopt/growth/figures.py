"""Each phase of growth: what stands, what is bought, and what is moved."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from fabricopt.design import Design
from fabricopt.design.summary import summary
from fabricopt.fleet.group_figures import compute_figures
from fabricopt.goal import Goal
from fabricopt.growth.result import GrowthPremium, Phase
from fabricopt.money import figures as money
from fabricopt.money.result import BomLine
from fabricopt.network.figures import network_figures
from fabricopt.plan import Plan, estimated, tokens_per_s_range, with_no_node_down
from fabricopt.problem import Problem
from fabricopt_models.network.topology.clos import Clos
from fabricopt_models.network.topology.growth import links_to_move

Stock = dict[tuple[str, str | None], BomLine]  # by part and network


def with_growth(
    design: Design, built: Sequence[tuple[Problem, Plan]], unbound: Plan | None
) -> Design:
    """`built` starts with the first phase, and `unbound` is the best that need not grow."""
    problem, first = built[0]
    opening, *later = _phases(built)
    assert design.network
    # The spines' model may be bought only in a later phase.
    fabrics = (plan.cluster.fabric for _, plan in built)
    models = {x.id: asdict(x) for each in fabrics if each for x in each.template.switch_models}
    return replace(
        design,
        parts=design.parts | json.loads(json.dumps(models)),
        growth=[replace(opening, network=design.network), *later],  # which has the loads
        growth_premium=_premium(problem, first, unbound) if unbound else None,
    )


def _premium(problem: Problem, first: Plan, unbound: Plan) -> GrowthPremium:
    goal = Goal.of(problem)
    best = max(first, unbound, key=lambda each: each.rank(goal))  # they may differ by the gap
    return GrowthPremium(
        summary=summary(best),
        capex_usd=first.bill.outlay.capex_usd - best.bill.outlay.capex_usd,
        loss=max(1 - first.score(goal) / best.score(goal), 0.0),
    )


def _phases(built: Sequence[tuple[Problem, Plan]]) -> Iterator[Phase]:
    owned: Stock = {}
    before = None
    for problem, plan in built:
        lines = (money.bom_line(*each) for each in money.bill_lines(problem, plan))
        needed = {(line.part, line.network): line for line in lines}
        added, unused = _beyond(needed, owned), _beyond(owned, needed)
        for key, line in needed.items():
            had = owned.get(key, line)
            owned[key] = _counted(
                line, max(line.quantity, had.quantity), max(line.spares, had.spares)
            )
        fabric = plan.cluster.fabric if isinstance(plan.cluster.fabric, Clos) else None
        free_leaf_ports, free_upper_ports = _free_ports(fabric) if fabric else (0, 0)
        network = network_figures(plan.cluster)
        if before:  # what a failure costs is worked out for evenly loaded leaves
            network = replace(network, leaf_failure=None, spine_failure=None)
        whole = with_no_node_down(problem, plan)
        yield Phase(
            summary=summary(plan),
            compute=compute_figures(problem, plan.cluster),
            network=network,
            leaf_loads=list(fabric.loads) if fabric else [],
            free_leaf_ports=free_leaf_ports,
            free_upper_ports=free_upper_ports,
            links_to_move=links_to_move(before, fabric) if before and fabric else 0,
            tokens_per_s=estimated(problem, whole).tokens_per_s if plan.pools else None,
            tokens_per_s_range=tokens_per_s_range(problem, whole) if plan.pools else None,
            added_usd=sum(line.total_usd for line in added),
            added=added,
            unused=unused,
        )
        before = fabric


def _beyond(stock: Stock, other: Stock) -> list[BomLine]:
    found = []
    for key, line in stock.items():
        less = other.get(key) or _counted(line, 0, 0)
        quantity, spares = max(line.quantity - less.quantity, 0), max(line.spares - less.spares, 0)
        if quantity or spares:
            found.append(_counted(line, quantity, spares))
    return found


def _counted(line: BomLine, quantity: int, spares: int) -> BomLine:
    total_usd = (quantity + spares) * line.unit_price_usd
    return replace(line, quantity=quantity, spares=spares, total_usd=total_usd)


def _free_ports(fabric: Clos) -> tuple[int, int]:
    template, radix = fabric.template, fabric.template.radix
    taken = fabric.endpoint_links + template.shape.islands * template.policy.reserved_ports
    upper_ends = fabric.leaves * fabric.uplinks + 2 * fabric.spines * fabric.spine_uplinks
    return (
        fabric.leaves * radix.downlinks_beside(fabric.uplinks) - taken,
        (fabric.spines + fabric.cores) * radix.spine_ports - upper_ends,
    )
