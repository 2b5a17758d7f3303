"""What each workload of a plan serves, costs and earns."""

import math
from functools import cached_property
from statistics import fmean

import numpy as np

from fabricopt.fleet.pools import PoolChoice
from fabricopt.money.bill import bill_of
from fabricopt.plan import Plan
from fabricopt.problem import Problem
from fabricopt_models.money.economics import SECONDS_PER_YEAR


class Accounts:
    def __init__(self, problem: Problem, plan: Plan) -> None:
        self._problem, self._plan, self._economics = problem, plan, problem.economics
        self.tco_usd = plan.bill.tco_usd(problem.economics, plan.gpus)

    def served_tokens_per_s(self, job: int) -> list[float]:
        """In each period, for a job with a load. Spare capacity counts for nothing."""
        if sales := self._plan.sales:
            return [each.get(job, 0.0) for each in sales]
        problem = self._problem
        multiple = counted_peak_tokens_per_s(problem, self._plan) / problem.peaks_tokens_per_s
        return [load * multiple for load in problem.loads[job].tokens_per_s]

    @property
    def counted_tokens_per_s(self) -> float:
        """Of all the workloads, on average."""
        if not self._problem.loads:
            return counted_peak_tokens_per_s(self._problem, self._plan) if self._plan.pools else 0.0
        return sum(fmean(self.served_tokens_per_s(job.number)) for job in self._problem.jobs)

    def usd_per_million_tokens(self, job: int) -> float:
        usd, rate = self.tco_usd * self.cost_shares[job], fmean(self.served_tokens_per_s(job))
        return self._economics.usd_per_million_tokens(usd, rate)

    def revenue_usd_per_year(self, job: int) -> float:
        tokens = (
            fmean(self.served_tokens_per_s(job)) * SECONDS_PER_YEAR * self._economics.utilization
        )
        return tokens / 1e6 * self._problem.loads[job].usd_per_million_tokens

    def usd_per_s(self, job: int) -> float:
        """The levelised cost of what it uses while it runs, with no idle time added."""
        economics, share = self._economics, self.cost_shares[job] if self._problem.loads else 1
        return self.tco_usd * share / economics.discounted_years / SECONDS_PER_YEAR

    @cached_property
    def cost_shares(self) -> list[float]:
        """The groups divide the cost as their bills would alone, and each group's workloads divide
        its part by their GPU-hours. So idle GPUs are paid for by those who keep them."""
        problem, plan, usd = self._problem, self._plan, np.zeros(len(self._problem.jobs))
        for group, cluster in enumerate(plan.clusters):
            gpus = np.zeros_like(usd)
            for pool in (each for each in plan.pools if each.group == group):
                gpus[pool.job] += pool.layout.gpus * sum(replicas_by_period(problem, pool))
            alone = bill_of(problem, cluster) if len(plan.clusters) > 1 else plan.bill
            usd += gpus / max(gpus.sum(), 1) * max(alone.tco_usd(self._economics, cluster.gpus), 1)
        return list(map(float, usd / usd.sum()))


def counted_peak_tokens_per_s(problem: Problem, plan: Plan) -> float:
    """Tokens beyond the demand count for nothing."""
    return problem.demand_tokens_per_s or plan.tokens_per_s


def replicas_by_period(problem: Problem, pool: PoolChoice) -> list[int]:
    """A single cluster is sized for its peak, and needs a share of the replicas otherwise."""
    counts = list(pool.by_period or [pool.replicas])
    if problem.loads and not pool.by_period:
        load = problem.loads[pool.job]
        shares = (each / load.peak_tokens_per_s for each in load.tokens_per_s)
        counts = [math.ceil(pool.replicas * share - 1e-9) for share in shares]
        counts = [problem.jobs[pool.job].off_peak_replicas(x, pool.replicas) for x in counts]
    return [count and count + pool.standby for count in counts]
