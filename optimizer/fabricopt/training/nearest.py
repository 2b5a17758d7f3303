"""The published training run that is most like a design's."""

from dataclasses import dataclass
from functools import cache
from math import log2

from fabricopt.fleet.published import nearest, read
from fabricopt.fleet.result import NearestRun
from fabricopt_models.hardware.parts import Server
from fabricopt_models.training.run import TrainingRun


@dataclass(frozen=True, kw_only=True)
class PublishedRun(NearestRun):
    """With the figures by which runs are compared."""

    params: float
    active_params: float
    experts: bool
    sequence: int
    real_routing: bool
    bf16_flops: float
    year: float


@cache
def published_runs() -> list[PublishedRun]:
    return read("training", PublishedRun)


def nearest_training_run(run: TrainingRun, server: Server, gpus: int) -> NearestRun:
    llm, gpu = run.llm, server.gpu

    def distance(other: PublishedRun) -> float:
        """In doublings of the model's size. The weights are a judgement."""
        return (
            4 * (other.experts != bool(llm.experts))
            + abs(log2(other.active_params / llm.active_params)) / 2
            + abs(log2(other.params / llm.total_params)) / 2
            + (other.gpu != gpu.id)
            + 2 * abs(log2(other.bf16_flops / gpu.bf16_flops))
            + 0.7 * (other.dtype != run.dtype)
            + 0.4 * abs(log2(other.sequence / run.sequence))
            + 0.3 * (other.experts and other.real_routing != (run.routing == "real"))
            + 0.05 * abs(log2(other.gpus / gpus))
            - 0.3 * other.year
        )

    return nearest(published_runs(), distance)
