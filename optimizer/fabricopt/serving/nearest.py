"""The published serving run that is most like a design's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import log2

from fabricopt.fleet.published import nearest, read
from fabricopt.fleet.result import NearestRun
from fabricopt.serving.running import RunningPool
from fabricopt_models.serving.precedent import generation_of, kind_of
from fabricopt_models.serving.service import Service


@dataclass(frozen=True, kw_only=True)
class PublishedRun(NearestRun):
    """With the figures by which runs are compared."""

    kind: str
    params: float
    active_params: float
    generation: str
    input_tokens: float
    output_tokens: float
    drafts: bool
    tpot_ms: float


@cache
def published_runs() -> list[PublishedRun]:
    return read("serving", PublishedRun)


def nearest_serving_run(service: Service, pools: Sequence[RunningPool]) -> NearestRun:
    llm, server = service.llm, pools[-1].replica.links.server
    kind, generation = kind_of(llm), generation_of(server)
    params, active_params = llm.total_params, llm.active_params
    tpot_ms = float(pools[-1].timing().tpot_s[0]) * 1000

    def distance(other: PublishedRun) -> float:
        """In doublings of TPOT. The weights are a judgement."""
        return (
            1.5 * (other.kind != kind)
            + 6 * ((other.active_params < other.params / 2) != bool(llm.experts))
            + abs(log2(other.params / params))
            + abs(log2(other.active_params / active_params))
            + (other.gpu != server.gpu.id)
            + sum(
                x != y for x, y in zip(other.generation.split(), generation.split(), strict=False)
            )
            + 0.7 * (other.dtype != service.dtype)
            + 0.3 * abs(log2(other.input_tokens / service.input_tokens))
            + 0.2 * abs(log2(other.output_tokens / service.output_tokens))
            + 0.5 * (other.drafts != bool(service.draft_tokens))
            + abs(log2(other.tpot_ms / tpot_ms))
        )

    return nearest(published_runs(), distance)
