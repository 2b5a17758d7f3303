"""A training run on the chosen cluster: its figures, limits and warnings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fabricopt.design.limits import NEAR, ceiling
from fabricopt.design.proof import Constraint
from fabricopt.fleet.pools import Deployment
from fabricopt.fleet.result import Performance, Pool
from fabricopt.instance.hints import either
from fabricopt.network.cluster import Cluster
from fabricopt.training.accuracy import training_expected_error, training_unmeasured
from fabricopt.training.nearest import nearest_training_run
from fabricopt.training.streams import run_streams
from fabricopt_models.money.economics import SECONDS_PER_YEAR
from fabricopt_models.network.loads import Stream
from fabricopt_models.network.topology.clos import Clos
from fabricopt_models.training.megatron_models import megatron_lacks
from fabricopt_models.training.step import COMMUNICATION, Step

if TYPE_CHECKING:
    from fabricopt.problem import Problem
    from fabricopt.training.job import TrainingJob

SECONDS_PER_DAY = 86_400
FULL_MEMORY = 0.95  # a layout's memory moves in large steps, so it seldom meets the limit closely
_PARTS = {
    "memory": "memory traffic",
    "imbalance": "uneven routing",
    "bubble": "pipeline bubble",
    "margin": "margin for an untried layout",
} | {name: f"{name.upper()} communication" for name in COMMUNICATION}


def _servers_per_leaf(cluster: Cluster) -> float:
    fabric = cluster.fabric
    return cluster.servers // fabric.leaves_per_set if isinstance(fabric, Clos) else 0


class TrainingFigures:
    def __init__(
        self, problem: Problem, job: TrainingJob, deployment: Deployment, usd_per_s: float
    ) -> None:
        self.job, self._problem, self._usd_per_s = job, problem, usd_per_s
        cluster, self._layout = deployment.cluster, deployment.pools[0].layout
        self._spare_domains = job.spare_domains(deployment.pools[0], cluster.server)
        self._links = links = problem.links(cluster.server, cluster.profile)
        self._step = Step(job.run, links, self._layout, _servers_per_leaf(cluster))
        engines = cluster.server.traits.training_engines
        self._lacking = megatron_lacks(job.run.llm) if engines else []
        self._engines = [] if self._lacking else list(engines)

    def token_usd(self, usd: float) -> None:
        """Trained tokens are all alike."""

    def pools(self) -> list[Pool]:
        layout, step = self._layout, self._step
        sets: dict[str, Any] = {
            "offload": list(layout.offload),
            "overlapped": list(layout.overlap),
            "overlap": bool(layout.overlap),
        }
        pool = Pool(
            workload=self.job.workload.name,
            role="training",
            gpus=layout.gpus,
            replicas=1,
            spare_domains=self._spare_domains,
            **layout._asdict() | sets,
            concurrency=None,
            draft_tokens=None,
            memory_gb=step.memory_bytes / 1e9,
            engines=self._engines,
            fabric_gbps_per_gpu=step.fabric_bytes / step.total_s * 8 / 1e9,
            step_ms={_PARTS.get(name, name): s * 1000 for name, s in step.parts_s.items() if s},
            memory_gb_by_use={
                name: each / 1e9 for name, each in step.memory_by_use.items() if each
            },
            offloaded_layers=step.offloaded_layers,
            stage_layers=list(step.stage_layers),
            placement=dict(step.placement),
        )
        return [pool]

    def streams(self) -> list[list[Stream]]:
        return [list(run_streams(self.job.run, self._links, self._layout, self._step.total_s))]

    def performance(self) -> Performance:
        run, server, step = self.job.run, self._links.server, self._step
        longest = max(step.parts_s, key=step.parts_s.__getitem__)
        longest_share = step.parts_s[longest] / step.total_s
        return Performance(
            tokens_per_s=step.tokens_per_s,
            nearest_run=nearest_training_run(run, server, self._layout.gpus),
            step_time_s=step.total_s,
            mfu=step.mfu,
            exposed_communication=step.exposed_s / step.total_s,
            bottleneck=f"{_PARTS.get(longest, longest)}, {longest_share:.0%} of a step",
            expected_error=training_expected_error(self._problem.calibration, run, server),
            days_to_train=step.train_s and step.train_s / SECONDS_PER_DAY,
            usd_to_train=step.train_s and step.train_s * self.job.workload.share * self._usd_per_s,
            goodput=step.goodput,
            losses=dict(step.losses),
        )

    def constraints(self) -> Iterator[Constraint]:
        run, step = self.job.run, self._step
        share = self.job.run_share(self.job.slo_deviations, self._links.server)
        times = [
            ("step_time", step.total_s, run.step_limit_s, "s", 1),
            ("time_to_train", step.train_s or 0, run.train_limit_s, "days", SECONDS_PER_DAY),
        ]
        for name, value_s, limit_s, unit, unit_s in times:
            if math.isfinite(limit_s):
                value = value_s / unit_s
                yield ceiling(name, value, limit_s / unit_s, unit, value / share * (1 + NEAR))
        used_gb = step.memory_bytes / 1e9
        yield ceiling("memory", used_gb, step.memory_limit_bytes / 1e9, "GB", used_gb / FULL_MEMORY)

    def warnings(self) -> Iterator[str]:
        years = self._problem.economics.years
        if (self._step.train_s or 0) > years * SECONDS_PER_YEAR:
            yield f"The run takes longer than the {years:g} years over which the cluster is costed."
        if self._lacking:
            yield (
                f"Megatron-Core 0.19 has no code for {either(self._lacking)}, so there is no "
                f"launch script for training {self.job.run.llm.name}. The run is sized as if "
                "other software added that, and otherwise had Megatron-Core's speed and limits."
            )
        calibration = self._problem.calibration
        yield from training_unmeasured(calibration, self.job.run, self._links, self._layout)
