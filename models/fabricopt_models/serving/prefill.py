"""The pace of a replica that only prefills, and hands each cache to a decode pool."""

from dataclasses import dataclass

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.constants import ServingConstants
from fabricopt_models.serving.forward import Forward, PassTime
from fabricopt_models.serving.generation import micro_batch
from fabricopt_models.serving.work import Work


@dataclass(frozen=True)
class PrefillPace:
    """At one size of batch. A load is a share of `requests_per_s`."""

    step: PassTime
    requests_per_s: Floats  # when a full batch is always waiting
    transfer_s: Floats  # of the cache, to the decode pool
    idle_ttft_s: Floats
    half_load_wait_s: Floats  # a fitted share of the time between two batches

    def ttft_s(self, load: Floats) -> Floats:
        """The wait grows with the load as it does in an M/D/1 queue."""
        return self.idle_ttft_s + self.half_load_wait_s * load / (1 - load)

    def load_within(self, ttft_s: float) -> Floats:
        queue_s = np.maximum(ttft_s - self.idle_ttft_s, 0)
        return np.asarray(1 - self.half_load_wait_s / (self.half_load_wait_s + queue_s))


class Prefill:
    def __init__(self, work: Work, fit: ServingConstants) -> None:
        self.work, self._fit, self._forward = work, fit, Forward(work, fit)

    def pace(self, concurrency: Floats) -> PrefillPace:
        work, fit = self.work, self._fit
        step = self._forward.time(micro_batch(concurrency, work))
        pass_s = step.total_s
        transfer_s = np.asarray(work.transfer_s / fit.transfer_rate)
        # The pools trade their messages once a step, and an idle step is all fixed costs.
        handover_s = fit.handover_steps * self._forward.fixed_s
        batches = np.minimum(np.ceil(concurrency / work.dp), work.pp)
        return PrefillPace(
            step=step,
            requests_per_s=concurrency / pass_s,
            transfer_s=transfer_s,
            idle_ttft_s=pass_s + handover_s + transfer_s,
            half_load_wait_s=fit.prefill_queue_factor * pass_s / batches,
        )
