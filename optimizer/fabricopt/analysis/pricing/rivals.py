"""A rival in a buyer's words."""

from collections.abc import Sequence

from fabricopt.analysis.pricing.break_even import PriceMove
from fabricopt.analysis.pricing.offers import Offer
from fabricopt.analysis.pricing.repricing import Repricer
from fabricopt.analysis.pricing.results import Beyond, Rival, Takeover
from fabricopt.analysis.pricing.scores import advantage
from fabricopt.fleet.accounts import Accounts
from fabricopt.instance.hints import listed
from fabricopt.network.cluster import Cluster
from fabricopt.network.figures import network_figures
from fabricopt.plan import Plan, estimated
from fabricopt.problem import Problem
from fabricopt.program.traits import differences
from fabricopt.text import joined
from fabricopt_models.hardware.parts import PROTOCOL_NAMES

BEYOND = 0.1  # how far past a break-even its stake is measured


def takeover(
    repricer: Repricer, move: PriceMove, places: dict[Offer, int], price_usd: float | None
) -> Takeover | None:
    """`places` numbers the rivals, and gains this one."""
    if not (edge := move.edge):
        return None
    base, rival = repricer.base, edge.rival
    if rival is None:
        text = "No design is within the budget" if move.proved else "This design is over the budget"
        return Takeover(summary=text, headline=text, substitution=False, rival=None, stake=-1.0)
    scales = repricer.market.scales(
        move.members, edge.scale * (1 + BEYOND if move.rises else 1 - BEYOND)
    )
    stake = advantage(repricer.goal, rival.at(scales), move.base.at(scales))
    substitution = rival.summary == base.summary
    return Takeover(
        summary=named(rival, base),
        headline=_swap(rival, base) if substitution else _difference(rival, base),
        substitution=substitution,
        rival=places.setdefault(rival, len(places)),
        stake=stake,
        beyond=_beyond(repricer, move.last, places, price_usd) if move.onward else None,
    )


def _beyond(
    repricer: Repricer, move: PriceMove, places: dict[Offer, int], price_usd: float | None
) -> Beyond | None:
    if not move.proved:
        return None
    multiple = move.edge.scale if move.edge else None
    return Beyond(
        multiple=multiple,
        usd=multiple * price_usd if multiple and price_usd else None,
        takeover=takeover(repricer, move, places, price_usd),
    )


def rival_of(repricer: Repricer, offer: Offer) -> Rival:
    base, plan = repricer.base, offer.plan
    cost_usd, capex_usd = offer.usd(repricer.market.today).tolist()
    cost, capex = (
        {name: usd for name, usd in zip(repricer.market.names, row, strict=True) if usd}
        for row in offer.spent_usd.tolist()
    )
    return Rival(
        summary=named(offer, base),
        substitution=offer is not base and offer.summary == base.summary,
        differs_in=differences(base.plan, plan),
        rails_joined=rails_joined(plan),
        tokens_per_s_by_workload=_rates(repricer.problem, plan),
        tokens_per_s=(repricer.problem.demand_tokens_per_s or offer.weighted_tokens_per_s)
        if plan.pools
        else None,
        cost_usd=cost_usd,
        capex_usd=capex_usd,
        revenue_usd=plan.revenue_usd if plan.sales else None,
        cost_shares_usd=cost,
        capex_shares_usd=capex,
    )


def rails_joined(plan: Plan) -> bool | None:
    """In every group that has a fabric."""
    joined = (network_figures(each).rails_joined for each in plan.clusters)
    return min((each for each in joined if each is not None), default=None)


def _rates(problem: Problem, plan: Plan) -> dict[str, float]:
    rates = list(estimated(problem, plan).rates)
    if problem.loads and problem.is_fleet:
        rates = [max(Accounts(problem, plan).served_tokens_per_s(x.number)) for x in problem.jobs]
    return {job.workload.name: rate for job, rate in zip(problem.jobs, rates, strict=True)}


def named(offer: Offer, base: Offer) -> str:
    if offer is base or offer.summary != base.summary:
        return offer.summary
    return f"{offer.summary}; with {_swap(offer, base)}"


def _swap(rival: Offer, base: Offer) -> str:
    ours, theirs = base.quantities, rival.quantities
    more = [name for name in theirs if theirs[name] > ours.get(name, 0)]
    fewer = [name for name in ours if ours[name] > theirs.get(name, 0)]
    if more and fewer:
        return f"{listed(more)} in place of {listed(fewer)}"
    if more or fewer:
        return f"{'more' if more else 'fewer'} of {listed(more or fewer)}"
    return "its replicas split another way"


def _difference(rival: Offer, base: Offer) -> str:
    """The weightiest choice that differs."""
    theirs, ours = rival.plan.clusters, base.plan.clusters
    if len(theirs) + len(ours) > 2 and _servers(theirs) != _servers(ours):
        return f"a fleet of {_servers(theirs)}"
    changes = (
        (rank, choice + f" for the {own.server.label}" * (len(theirs) > 1))
        for own, other in zip(theirs, ours, strict=True)
        for rank, (choice, before) in enumerate(zip(_choices(own), _choices(other), strict=True))
        if choice != before
    )
    return min(changes, default=(0, "another layout"))[1]


def _servers(clusters: Sequence[Cluster]) -> str:
    return joined([f"{x.servers * x.server.boxes:,} x {x.server.label}" for x in clusters], "and")


def _choices(cluster: Cluster) -> list[str]:
    network = network_figures(cluster)
    fabric = ["no GPU fabric"] * 5
    if network.protocol:
        fabric = [
            PROTOCOL_NAMES[network.protocol],
            " under ".join(network.switches_by_model),
            f"a {network.topology} fabric",
            f"a {network.port_prefix}{network.link_gbps:g}G fabric",
            f"a fabric of {network.switch_list}",
        ]
    size = f"a cluster of {cluster.gpus:,} GPUs"
    return [cluster.server.label, *fabric[:4], size, fabric[4]]
