"""The longest request that a serving workload admits, and what the default costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fabricopt.serving.running import RunningPool

if TYPE_CHECKING:
    from fabricopt.serving.job import ServingJob

LARGE_SHARE = 0.25  # of a GPU's memory: below it, one request's cache seldom decides a layout
NOTABLE_GAIN = 0.05


class Context:
    def __init__(self, job: ServingJob, pools: Sequence[RunningPool]) -> None:
        self._job, self._pools = job, pools
        self.tokens = wanted = job.workload.max_context
        if job.service.max_context < wanted:
            self.tokens = min(pool.longest_request(wanted) for pool in pools)

    def warnings(self) -> Iterator[str]:
        asked = self._job.workload
        default = f"one request of {asked.max_context:,} tokens"
        if self.tokens < asked.max_context:
            yield (
                f"No permitted layout has room for {default}, which is the default of "
                f"{asked.key}.max_context. This design admits requests of up to {self.tokens:,}."
            )
        elif not asked.context_is_given and (gain := self._gain()) >= NOTABLE_GAIN:
            yield (
                f"Every replica has room for {default}. If yours are shorter, set "
                f"{asked.key}.max_context: a GPU could serve up to {gain:.0%} more."
            )

    def _gain(self) -> float:
        """In the best tokens/s of a GPU, were no request longer than those stated."""
        job, links = self._job, self._pools[0].replica.links
        memories = (pool.replica.memory for pool in self._pools)
        if all(m.longest_request_bytes < LARGE_SHARE * m.usable_bytes for m in memories):
            return 0
        gpus = sum(pool.choice.layout.gpus * pool.choice.replicas for pool in self._pools)
        short = job.with_least_context()
        now, then = (each.best_tokens_per_s_per_gpu(links, gpus, gpus) for each in (job, short))
        return then / now - 1
