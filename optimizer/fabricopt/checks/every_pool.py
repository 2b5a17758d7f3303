"""Every layout at every batch size, and every split of the servers between pools."""

from dataclasses import replace
from functools import cache
from itertools import product
from operator import add

import numpy as np

from fabricopt.checks.every_layout import slow_fastest
from fabricopt.deadline import check_time
from fabricopt.fleet.pools import PoolChoice, Pooling, fits
from fabricopt.network.cluster import Cluster
from fabricopt.problem import Problem
from fabricopt.serving.job import ServingJob
from fabricopt.serving.layouts import launchable_layouts, pinned_concurrencies
from fabricopt.serving.pools import best_points, launching_engines, replica_of, replica_tokens_per_s
from fabricopt.training.job import TrainingJob
from fabricopt_models.arrays import Ints
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.serving.layout import Role, footprint
from fabricopt_models.serving.menu import prefill_batch_sizes


class RunSearch:
    def __init__(self, problem: Problem, job: TrainingJob, server: Server) -> None:
        self._number, run = job.number, job.run_on(server)
        self.fastest = cache(
            lambda profile, gpus: slow_fastest(run, problem.links(server, profile), gpus)
        )

    def best(self, cluster: Cluster, pooling: Pooling) -> tuple[PoolChoice, ...] | None:
        found = self.fastest(cluster.profile, cluster.gpus)
        return (PoolChoice("training", found[0], job=self._number),) if found else None


class PoolSearch:
    def __init__(self, problem: Problem, job: ServingJob, server: Server) -> None:
        self._problem, self._job, self._server = problem, job, server
        self._points = cache(self._try_every_batch)
        self.fastest = cache(self._fastest_by_footprint)
        self._splits: dict[object, Ints] = {}

    def best(self, cluster: Cluster, pooling: Pooling) -> tuple[PoolChoice, ...] | None:
        best_rate, best = 0.0, None
        columns = [self.fastest(cluster.profile, role, cluster.gpus) for role in pooling]
        for plan in product(*columns):
            check_time()
            pools = [pool for pool, _ in plan]
            splits = self._replica_counts(pools, cluster.servers)
            rates = (splits * np.array([rate for _, rate in plan])).min(axis=1)
            if (
                len(rates)
                and rates.max() > best_rate
                and launching_engines(self._job, self._server, pools)
            ):
                best_rate, counts = rates.max(), splits[rates.argmax()].tolist()
                best = tuple(replace(p, replicas=n) for p, n in zip(pools, counts, strict=True))
        return best

    def _replica_counts(self, pools: list[PoolChoice], servers: int) -> Ints:
        """For each count of the first pool, the most of the last that fit beside it."""
        domain = self._server.gpus
        *first, last = taken = [footprint(pool.layout, pool.role, domain) for pool in pools]
        *standby, last_standby = (pool.standby for pool in pools)
        if (key := (servers, *taken)) not in self._splits:
            limits = [servers * domain // pool.layout.gpus for pool in pools]
            found, most = [], limits[-1]
            for counts in product(*(range(1, limit + 1) for limit in limits[:-1])):
                placed = list(zip(first, map(add, counts, standby), strict=True))
                while most and not fits([*placed, (last, most + last_standby)], servers, domain):
                    most -= 1
                found += [(*counts, most)] if most else []
            self._splits[key] = np.array(found, dtype=np.int64).reshape(-1, len(pools))
        return self._splits[key]

    def _fastest_by_footprint(
        self, profile: Profile | None, role: Role, gpus: int
    ) -> list[tuple[PoolChoice, float]]:
        fastest: dict[object, tuple[PoolChoice, float]] = {}
        reach = 1 << (gpus - 1).bit_length()  # so that neighbouring sizes share the work
        engines = launchable_layouts(self._job, role, self._server)
        for pool, rate in self._points(profile, role, reach):
            layout = pool.layout
            partner_sees = role != "colocated" and (engines[layout], layout.tp, layout.pp)
            taken = self._job.footprint(pool, self._server)
            key = taken, partner_sees
            if pool.layout.gpus <= gpus and rate > (fastest[key][1] if key in fastest else 0):
                standby = self._job.standby(taken.slot, self._server)
                fastest[key] = replace(pool, standby=standby), rate
        return list(fastest.values())

    def _try_every_batch(
        self, profile: Profile | None, role: Role, gpus: int
    ) -> list[tuple[PoolChoice, float]]:
        check_time()
        job, links = self._job, self._problem.links(self._server, profile)
        layouts = [
            layout for layout in launchable_layouts(job, role, self._server) if layout.gpus <= gpus
        ]
        replica = replica_of(job, links, layouts, role)
        shares = job.counted_shares(self._server, role, replica.layouts)
        if job.demand:  # its load is a rate, and no batch is chosen
            limits, rates = best_points(job, replica)
            every_point = zip(layouts, limits.tolist(), (rates * shares).tolist(), strict=True)
            return [(PoolChoice(role, x, int(n), 1, job.number), r) for x, n, r in every_point]
        dp, pp = replica.layouts.dp, replica.layouts.pp
        if role == "prefill":
            every = np.vstack([dp, np.outer(prefill_batch_sizes(job.service), pp * dp)])
        else:
            every = np.outer(np.arange((replica.max_concurrency / dp).max(initial=1)) + 1, dp)
        pinned = pinned_concurrencies(job, role)
        tried = np.outer(pinned, np.ones_like(dp)) if pinned else every
        rates = replica_tokens_per_s(job, replica, tried)
        most = (
            replica_tokens_per_s(job, replica, every).max(axis=0) if pinned else rates.max(axis=0)
        )
        trusted = np.where(replica.discount > 0, most * (1 - replica.discount), np.inf)
        batches, rates = rates.argmax(axis=0), np.minimum(rates, trusted) * shares
        return [
            (
                PoolChoice(role, layout, int(tried[best, column]), 1, job.number),
                float(rates[best, column]),
            )
            for column, (layout, best) in enumerate(zip(layouts, batches, strict=True))
        ]
