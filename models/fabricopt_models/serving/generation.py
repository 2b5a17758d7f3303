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


class Generation:
    """With `prefill`, the same GPUs also prefill, in chunks between decode steps."""

    def __init__(self, decode: Work, prefill: Work | None, fit: ServingConstants) -> None:
        self._decode, self._fit, self._colocated = Forward(decode, fit), fit, prefill is not None
        self._tokens_per_step = accepted_tokens(decode.draft_tokens, decode.acceptance)
        if prefill:
            forward, one = Forward(prefill, fit), np.ones_like(prefill.tp)
            in_pass = np.maximum(fit.prefill_pass_tokens / prefill.tokens_per_request, one)
            straggle = 1 + fit.prefill_straggle * (1 - 1 / (prefill.dp * prefill.pp))
            self._own_prompt_s = forward.time(one).total_s
            self._prompt_s = forward.time(in_pass).total_s / in_pass * straggle / prefill.pp

    def tpot_s(self, mean_concurrency: Floats) -> Floats:
        """Of a decode pool whose requests come and go, so that its ranks are equally full."""
        work = self._decode.work
        batch = np.maximum(mean_concurrency / work.dp / work.pp, 1)
        return self._decode.time(batch).total_s / self._tokens_per_step

    def timing(self, concurrency: Floats) -> Timing:
        work, fit = self._decode.work, self._fit
        step = self._decode.time(micro_batch(concurrency, work))
        token_s = step.total_s / self._tokens_per_step
        if not self._colocated:
            none = np.zeros_like(token_s)
            return Timing(concurrency / token_s, token_s, none, step, none)

        # Every other request is prefilled once during this request's life. Those that start with it
        # delay its first token, and the rest stall its decoding.
        others = np.maximum(fullest_rank(concurrency, work.dp) - 1 / work.dp, 0)
        together = others / (1 + others * work.output_tokens / fit.together_tokens)
        stall_s = (others - together) * self._prompt_s / work.output_tokens
        # The queue's load leaves out decode's communication, which errs on the long side.
        busy_odds = stall_s * self._tokens_per_step / step.compute_s
        ahead = together + fit.burst_share * others + fit.queue_factor * busy_odds
        idle_s = fit.admission_s + self._own_prompt_s + fit.first_token_steps * step.total_s
        prompts_s = others * self._prompt_s + np.maximum(self._own_prompt_s, self._prompt_s)
        rate = concurrency / (token_s + prompts_s / work.output_tokens)
        return Timing(rate, token_s + stall_s, idle_s + ahead * self._prompt_s, step, stall_s)
