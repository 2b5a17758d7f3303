"""What the solver chose, evaluated exactly. Every figure that a user sees starts here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fabricopt.chance import range_of
from fabricopt.fleet.delivery import (
    ByJob,
    capacities,
    rates_of,
    revenue_usd,
    sold,
    supplied_by,
    weighted,
)
from fabricopt.fleet.job import Job
from fabricopt.fleet.pools import Deployment, PoolChoice
from fabricopt.goal import Goal
from fabricopt.grouping import grouped
from fabricopt.money.bill import Bill, bill_of
from fabricopt.network.cluster import Cluster
from fabricopt.problem import Problem

Rates = tuple[float, ...]


@dataclass(frozen=True)
class Plan:
    """Its throughputs are those that are counted on, at `size.confidence`."""

    clusters: tuple[Cluster, ...]  # one for each server model
    pools: tuple[PoolChoice, ...]  # by workload and then by cluster, prefill before decode
    bill: Bill
    rates: Rates  # tokens/s of each turn, while it has the cluster
    tokens_per_s: float  # over time. Infinite with no pools, so that they set no floor or minimum
    weighted_tokens_per_s: float  # as the objective counts them
    sales: tuple[ByJob, ...] = ()  # in each period, under max-profit
    revenue_usd: float = 0.0  # of those, over the years that are costed

    @property
    def cluster(self) -> Cluster:
        """The one with the most GPUs."""
        return max(self.clusters, key=lambda each: each.gpus)

    @property
    def gpus(self) -> int:
        return sum(each.gpus for each in self.clusters)

    def gain(self, goal: Goal) -> float:
        return self.revenue_usd if goal.seeks == "profit" else self.weighted_tokens_per_s

    def score(self, goal: Goal) -> float:
        return float(goal.score(self.gain(goal), self.bill.outlay.cost_usd))

    def rank(self, goal: Goal) -> tuple[float, ...]:
        """Ties go to the lower cost, then to more throughput. Rounding error breaks no tie."""
        figures = self.score(goal), -self.bill.outlay.cost_usd, self.weighted_tokens_per_s
        return tuple(float(f"{figure:.12g}") for figure in figures)

    def pools_of(self, job: Job) -> list[PoolChoice]:
        return [pool for pool in self.pools if pool.job == job.number]

    def gpus_used(self, problem: Problem) -> list[int]:
        """In each period, with those that are kept in case a node fails."""

        def gpus(pool: PoolChoice) -> int:
            spare = problem.jobs[pool.job].spare_gpus(pool, self.clusters[pool.group].server)
            return int(pool.layout.gpus * pool.placed + spare)

        return [
            sum(gpus(x.in_period(number)) for x in self.pools if x.job in loads)
            for number, (_, loads) in enumerate(problem.periods)
        ]


class Alone(NamedTuple):
    """The best plan for one of several workloads, and the share of its score given up."""

    plan: Plan
    loss: float


def evaluate(
    problem: Problem, goal: Goal, clusters: Sequence[Cluster], pools: Sequence[PoolChoice]
) -> Plan | None:
    """None if the choices break any rule or requirement."""
    plan = evaluate_at_any_cost(problem, goal, clusters, pools)
    return plan if plan and problem.prices.allows(plan.bill.outlay) else None


def evaluate_at_any_cost(
    problem: Problem, goal: Goal, clusters: Sequence[Cluster], pools: Sequence[PoolChoice]
) -> Plan | None:
    """Without the budget and the power limit, which other prices may meet."""
    if not all(_keeps_rules(problem, cluster) for cluster in clusters):
        return None
    training = (clusters[pool.group] for pool in pools if pool.role == "training")
    if any(each.servers < problem.site.sizer_of(each).fewest_to_save for each in training):
        return None
    supplied = capacities(problem, clusters, pools, problem.deviations)
    restore_bytes_per_s = clusters[0].restore_bytes_per_s
    clusters, rates = _with_storage(problem, clusters, rates_of(problem, supplied))
    counted = weighted(problem.weights, rates)
    if not all(rates) or counted < goal.least_tokens_per_s:
        return None
    sales = []
    if problem.objective == "max-profit":
        sales = [sold(problem, x, period, restore_bytes_per_s) for period, x in enumerate(supplied)]
    return Plan(
        clusters=tuple(clusters),
        pools=tuple(pools),
        bill=bill_of(problem, *clusters),
        rates=rates,
        tokens_per_s=weighted(problem.shares, rates),
        weighted_tokens_per_s=counted,
        sales=tuple(sales),
        revenue_usd=revenue_usd(problem, sales),
    )


def with_no_node_down(problem: Problem, plan: Plan) -> Plan:
    """A plan counts only on what a node's loss leaves, if it must survive that."""
    if not any(pool.standby for pool in plan.pools):
        return plan
    pools = [pool.with_no_node_down() for pool in plan.pools]
    whole = evaluate_at_any_cost(problem, Goal("cost"), plan.clusters, pools)
    assert whole
    return whole


def at_deviations(problem: Problem, plan: Plan, deviations: float) -> Plan:
    """With the throughputs that it has if every pool is so many spreads below its estimate."""
    if deviations == problem.deviations or not plan.pools:
        return plan
    supplied = capacities(problem, plan.clusters, plan.pools, deviations)
    _, rates = _with_storage(problem, plan.clusters, rates_of(problem, supplied))
    return replace(
        plan,
        rates=rates,
        tokens_per_s=weighted(problem.shares, rates),
        weighted_tokens_per_s=weighted(problem.weights, rates),
    )


def estimated(problem: Problem, plan: Plan) -> Plan:
    """With the throughputs that the model predicts, and no margin."""
    return at_deviations(problem, plan, 0.0)


def tokens_per_s_range(problem: Problem, plan: Plan) -> list[float]:
    return range_of(lambda deviations: at_deviations(problem, plan, deviations).tokens_per_s)


def counted_shares(problem: Problem, plan: Plan) -> list[float]:
    """Of the estimate, for each pool that has a margin."""
    shares = (
        problem.jobs[x.job].counted_share(plan.clusters[x.group].server, x) for x in plan.pools
    )
    return [share for share in shares if share < 1]


def rates_of_gpus(
    problem: Problem, clusters: Sequence[Cluster], pools: Sequence[PoolChoice]
) -> Rates:
    """The tokens/s of each turn, if the storage kept up. Zero where its pools do not fit."""
    return rates_of(problem, capacities(problem, clusters, pools, problem.deviations))


def deployments(
    problem: Problem, plan: Plan, job: Job, deviations: float = 0.0
) -> list[list[Deployment]]:
    """For each period in which it runs, at the estimate or so many spreads below it."""
    if not problem.is_fleet:
        rate = at_deviations(problem, plan, deviations).rates[job.number]
        return [[Deployment(plan.cluster, tuple(plan.pools_of(job)), rate)]]
    found = []
    for number, (_, loads) in enumerate(problem.periods):
        if job.number in loads:
            pools = (x for pool in plan.pools_of(job) if (x := pool.in_period(number)).replicas)
            groups = ((plan.clusters[n], own) for n, own in grouped(pools, lambda pool: pool.group))
            found.append(
                [
                    Deployment(x, tuple(own), supplied_by(problem, x, own, deviations)[job.number])
                    for x, own in groups
                ]
            )
    return found


def _keeps_rules(problem: Problem, cluster: Cluster) -> bool:
    is_broken = cluster.fabric and cluster.fabric.broken_rule()
    return cluster.servers in problem.server_range(cluster.server) and not is_broken


def _with_storage(
    problem: Problem, clusters: Sequence[Cluster], rates: Rates
) -> tuple[Sequence[Cluster], Rates]:
    """As far as the storage keeps up. A cluster whose storage is not yet chosen gets enough."""
    site, restores, cluster = problem.site, problem.restores, clusters[0]
    if not (restores and all(rates)):
        return clusters, rates
    if problem.is_fleet:
        return clusters, tuple(restores.served(rates, cluster.restore_bytes_per_s).tolist())
    links = site.link_bytes_per_s(cluster.server, cluster.profile) * cluster.servers
    if not cluster.restore_bytes_per_s:
        carried = restores.served(rates, links).tolist()
        speeds = restores.speeds(site.sizer(cluster.server), cluster.servers, carried)
        cluster = replace(cluster, restore_bytes_per_s=float(speeds[-1]))
    served = restores.served(rates, min(cluster.restore_bytes_per_s, links))
    return [cluster], tuple(served.tolist())
