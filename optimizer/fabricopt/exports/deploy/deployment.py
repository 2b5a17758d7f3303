"""One serving workload on one group of servers, in one period."""

import re
from collections.abc import Callable, Sequence

from fabricopt.design import Design
from fabricopt.design.groups import runs_side_by_side
from fabricopt.errors import InputError
from fabricopt.exports.launch import SERVERS
from fabricopt.exports.launch.command import PoolJob, pool_jobs
from fabricopt.exports.launch.serving import AGAIN, ServingReplica, launching_engines
from fabricopt.grouping import grouped
from fabricopt.text import count
from fabricopt_models.serving.rules import Engine

# Dynamo allows 45 for the names of a deployment, a component and its leader together.
NAME_CHARACTERS = 26


class Deployment:
    def __init__(self, jobs: Sequence[PoolJob], period: int, to: str) -> None:
        self.job, self.design, self.period, self.to = jobs[0], jobs[0].design, period, to
        running = [job for job in jobs if job.pool.replicas_by_period[period]]
        running.sort(key=lambda job: job.pool.role != "prefill")
        self.pools = list(map(ServingReplica, running))
        self.notes: list[str] = []
        self.in_racks = self.job.domain_gpus > self.job.node_gpus
        self.file_stem = self.job.prefix.rstrip("-")  # empty if the design has no other

    def check(self) -> None:
        """Refuse what neither Dynamo nor srt-slurm can start."""
        if not self.job.nvidia:
            raise self.refusal("it is written for Dynamo on NVIDIA's GPUs, and these are others")
        if [each.role for each in self.pools] not in (["colocated"], ["prefill", "decode"]):
            raise InputError(f"pools: those of {self.title} do not form a service. {AGAIN}")
        for each in self.pools:
            self._check_nodes(each)

    @property
    def title(self) -> str:
        return self.job.pool.workload + (f" on {self.design.title}" if self.design.title else "")

    @property
    def name(self) -> str:
        """Fit for Kubernetes, Slurm and a shell, whatever the design is called."""
        suffix = f"-{self.job.prefix.replace('workload', 'w')}".rstrip("-")
        stem = slug(self.design.name).lstrip("0123456789-") or "design"
        return stem[: NAME_CHARACTERS - len(suffix)].rstrip("-") + suffix

    def replicas(self, replica: ServingReplica) -> int:
        return replica.pool.replicas_by_period[self.period]

    def node_gpus(self, replica: ServingReplica) -> int:
        """What a replica takes on each of its nodes. One that fits in a node is not spread."""
        return min(replica.layout.gpus, self.job.node_gpus)

    def nodes(self, replica: ServingReplica) -> int:
        return replica.layout.gpus // self.node_gpus(replica)

    def engine(self, takes_vllm: Callable[[int, ServingReplica], bool]) -> Engine:
        """The first that can start all pools. `takes_vllm` is given a node's GPUs and a pool."""
        engines, _ = launching_engines(self.pools, self.to)
        if not all(takes_vllm(self.node_gpus(each), each) for each in self.pools):
            engines = [engine for engine in engines if engine != "vllm"]
        if not engines:
            raise self.refusal(
                "only vLLM can start it, and its attention ranks cannot be given the nodes that "
                "they need"
            )
        self.notes.append(
            f"The flags are those of {SERVERS[engines[0]][0]}, so the image must hold that and "
            "Dynamo. For another engine, set `workload.engine` and solve again."
        )
        return engines[0]

    def refusal(self, cause: str, fix: str = "Use --to launch.") -> InputError:
        return InputError(f"--to {self.to}: cannot deploy {self.title}: {cause}. {fix}")

    def _check_nodes(self, replica: ServingReplica) -> None:
        gpus, whole = replica.layout.gpus, self.job.node_gpus
        if gpus > whole > replica.node_share:
            raise self.refusal(
                f"a {replica.role} replica takes {count(replica.node_share, 'GPU')} on each of "
                f"{replica.nodes} nodes, and one with several nodes must have them whole"
            )
        if self.in_racks and gpus > self.job.domain_gpus:
            raise self.refusal(
                f"a {replica.role} replica of {gpus} GPUs spans racks, and there is no way to "
                "ask for equal parts of them"
            )


def deployments_of(design: Design, to: str) -> list[Deployment]:
    """One for each serving workload on each group. `to` is the export that its errors name."""
    serving = [job for job in pool_jobs(design) if job.pool.role != "training"]
    parts, found = grouped(serving, lambda job: job.prefix), []
    for _, own in parts:
        # Workloads that share the servers fit only with the replicas of one and the same period.
        common = _busiest_period(serving)
        runs = any(job.pool.replicas_by_period[common] for job in own)
        found.append(Deployment(own, common if runs else _busiest_period(own), to))
        if len(parts) > 1 and not runs:
            found[-1].notes.append("It is idle in the busiest period, so start it alone.")
        elif len(design.workloads) > 1 and not runs_side_by_side(design):
            found[-1].notes.append("The workloads take turns, so start one at a time.")
    return found


def _busiest_period(jobs: Sequence[PoolJob]) -> int:
    """The first in which these pools use the most GPUs."""
    pools = [job.pool for job in jobs]
    return max(
        range(len(pools[0].replicas_by_period)),
        key=lambda period: sum(x.replicas_by_period[period] * x.gpus // x.replicas for x in pools),
    )


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))
