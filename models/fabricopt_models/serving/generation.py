"""The pace of a replica that generates tokens, alone or between other requests' prefill."""

from dataclasses import dataclass

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.constants import ServingConstants
from fabricopt_models.serving.forward import Forward, PassTime
from fabricopt_models.serving.service import accepted_tokens
from fabricopt_models.serving.work import Work


@dataclass(frozen=True)
class Timing:
    """`tokens_per_s` counts the output tokens of the requests served, in a prefill pool too."""

    tokens_per_s: Floats
    tpot_s: Floats
    ttft_s: Floats
    step: PassTime
    stall_s: Floats  # the part of TPOT spent behind other requests' prefill


def fullest_rank(concurrency: Floats, dp: Floats) -> Floats:
    """The requests on the fullest attention rank. A measured concurrency may be fractional."""
    return np.asarray(np.ceil(concurrency / dp) - (np.ceil(concurrency) - concurrency) / dp)


def micro_batch(concurrency: Floats, work: Work) -> Floats:
    return np.maximum(fullest_rank(concurrency, work.dp) / work.pp, 1)


class Prompts:
    """What prefill costs a pool that also decodes. All attention ranks take every pass together,
    so a rank that prefills alone holds up the others."""

    def __init__(self, work: Work, fit: ServingConstants) -> None:
        forward, one = Forward(work, fit), np.ones_like(work.tp)
        in_pass = np.maximum(fit.prefill_pass_tokens / work.tokens_per_request, one)
        straggle = 1 + fit.prefill_straggle * (1 - 1 / (work.dp * work.pp))
        per_prompt = straggle / in_pass / work.pp
        self.own_s = forward.time(one).total_s
        self.aligned_s = forward.time(in_pass).total_s * per_prompt  # one prompt on every rank
        self._dp, self._alone_s = work.dp, np.zeros_like(one)
        if np.any(work.dp > 1):
            # The part of a pass that takes as long for one busy rank as for all of them.
            lone_s = forward.time(in_pass, 1 / work.dp).total_s * per_prompt
            unshared_s = (work.dp * lone_s - self.aligned_s) / np.maximum(work.dp - 1, 1)
            self._alone_s = np.clip(unshared_s, 0, self.aligned_s)
        self._align_steps = np.where(work.trtllm, fit.trtllm_align_steps, fit.align_steps)
        self.held_steps = (work.dp > 1) * work.trtllm * fit.trtllm_align_wait * self._align_steps

    def each_s(self, arrivals_per_step: Floats) -> Floats:
        """For one prompt on every rank, when they reach each rank at this rate."""
        others_join = 1 - np.exp(-arrivals_per_step * self._align_steps)
        passes = self._dp / (1 + (self._dp - 1) * others_join)
        return np.asarray(self.aligned_s + self._alone_s * (passes - 1))


class Generation:
    """With `prefill`, the same GPUs also prefill, in chunks between decode steps."""

    def __init__(self, decode: Work, prefill: Work | None, fit: ServingConstants) -> None:
        self._decode, self._fit, self._colocated = Forward(decode, fit), fit, prefill is not None
        self.work = decode
        self._tokens_per_step = accepted_tokens(decode.draft_tokens, decode.acceptance)
        if prefill:
            self._prompts = Prompts(prefill, fit)

    def tpot_s(self, mean_concurrency: Floats) -> Floats:
        """Of a decode pool whose requests come and go, so that its ranks are equally full."""
        work = self.work
        batch = np.maximum(mean_concurrency / work.dp / work.pp, 1)
        return self._decode.time(batch).total_s / self._tokens_per_step

    def wave_s(self, concurrency: Floats) -> Floats:
        """To prefill so many prompts that arrive at once."""
        return concurrency / self.work.dp * self._prompts.aligned_s

    def timing(self, concurrency: Floats) -> Timing:
        work, fit = self.work, self._fit
        step = self._decode.time(micro_batch(concurrency, work))
        token_s = step.total_s / self._tokens_per_step
        if not self._colocated:
            none = np.zeros_like(token_s)
            return Timing(concurrency / token_s, token_s, none, step, none)

        # Every other request is prefilled once during this request's life. Those that start with it
        # delay its first token, and the rest stall its decoding.
        others = np.maximum(fullest_rank(concurrency, work.dp) - 1 / work.dp, 0)
        together = others / (1 + others * work.output_tokens / fit.together_tokens)
        prompts = self._prompts
        prompt_s = prompts.each_s(others * self._tokens_per_step / work.output_tokens)
        stall_s = (others - together) * prompt_s / work.output_tokens
        # The queue's load leaves out decode's communication, which errs on the long side.
        busy_odds = stall_s * self._tokens_per_step / step.compute_s
        ahead = together + fit.burst_share * others + fit.queue_factor * busy_odds
        steps = fit.first_token_steps + work.streams_late * fit.stream_steps + prompts.held_steps
        idle_s = fit.admission_s + prompts.own_s + steps * step.total_s
        prompts_s = others * prompt_s + np.maximum(prompts.own_s, prompts.aligned_s)
        rate = concurrency / (token_s + prompts_s / work.output_tokens)
        return Timing(rate, token_s + stall_s, idle_s + ahead * prompts.aligned_s, step, stall_s)
