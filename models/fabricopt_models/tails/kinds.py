"""A traffic's kinds of request, with their attention against that of the mean request."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collective_constants import CollectiveConstants
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.cache import kv_bytes_per_request
from fabricopt_models.serving.forward import Forward
from fabricopt_models.serving.layout import Layouts
from fabricopt_models.serving.service import Service
from fabricopt_models.serving.work import Work, stacked
from fabricopt_models.traffic.traffic import Traffic

MOST_SPREAD = 0.5  # so that an even spread around a mean stays above zero


@dataclass(frozen=True, eq=False, kw_only=True)
class PromptKinds:
    """A kind that can hit the cache is listed twice: as a miss, and as a hit."""

    cold_weight: Floats
    warm_weight: Floats  # if the cache hit all that is reused
    new_tokens: Floats
    hit_tokens: Floats  # beyond those that are taken as given
    length: Floats  # over the mean prompt's, as is the next
    attention: Floats
    spread: Floats  # of its new tokens, over their mean

    def crowding(self, ranks: Floats) -> Floats:
        """The attention of the slowest of so many chunks, over that of a mean one."""
        per_token = self.attention / self.new_tokens
        order = np.argsort(per_token)
        tokens = (self.cold_weight * self.new_tokens)[order]
        below = np.append(0, np.cumsum(tokens) / tokens.sum())
        slowest = np.diff(below ** ranks[:, None]) @ per_token[order]
        return np.asarray(slowest / (np.diff(below) @ per_token[order]))


@dataclass(frozen=True, eq=False, kw_only=True)
class InFlight:
    """The requests of a batch, in which a long reply stays longer, against the mean request."""

    attention: float
    size: float
    spread: float  # of their sizes, over their mean


@lru_cache(maxsize=256)
def prompt_kinds(service: Service, server: Server, traffic: Traffic) -> PromptKinds:
    points = traffic.prompts
    whole, hits = points.input_tokens, points.shared_tokens > 0
    cold = np.maximum(whole * (1 - service.prefix_hit_rate), 1)
    inputs = np.append(whole, whole[hits])
    new = np.append(cold, np.clip(whole - points.shared_tokens, 1, cold)[hits])
    cold_weight = np.append(points.weight, 0 * points.weight[hits])
    warm_weight = np.append(points.weight * ~hits, points.weight[hits])
    spread = np.minimum(points.input_spread + 0 * whole, MOST_SPREAD)
    # Misses of one length are one kind, whether or not they could have hit.
    (inputs, new), first, kind = np.unique(
        np.round([inputs, new], 3), axis=1, return_index=True, return_inverse=True
    )
    kinds = [
        replace(service, input_tokens=tokens, prefix_hit_rate=1 - own / tokens)
        for tokens, own in zip(inputs.tolist(), new.tolist(), strict=True)
    ]
    return PromptKinds(
        cold_weight=np.bincount(kind.ravel(), cold_weight).astype(float),
        warm_weight=np.bincount(kind.ravel(), warm_weight).astype(float),
        new_tokens=new,
        hit_tokens=np.maximum(inputs * (1 - service.prefix_hit_rate) - new, 0),
        length=inputs / service.input_tokens,
        attention=_attention(service, kinds, server, prefill=True),
        spread=np.append(spread, spread[hits])[first],
    )


@lru_cache(maxsize=256)
def in_flight(service: Service, server: Server, traffic: Traffic) -> InFlight:
    prompts, replies = traffic.prompts, traffic.replies
    stays = replies.weight * replies.output_tokens / traffic.output_tokens
    prompt, reply = float(stays @ replies.input_tokens), float(stays @ replies.output_tokens)
    contexts = prompts.input_tokens * prompt / traffic.input_tokens
    kinds = [replace(service, input_tokens=x, output_tokens=reply) for x in contexts.tolist()]

    def size(tokens: float) -> float:
        return float(kv_bytes_per_request(service, server.gpu, Layouts.unsplit(), tokens)[0])

    sizes = np.array([size(each + reply) for each in contexts.tolist()])
    mean = float(prompts.weight @ sizes)
    by_reply = np.array([size(prompt + each) for each in replies.output_tokens.tolist()])
    variance = prompts.weight @ (sizes - mean) ** 2 + stays @ (by_reply - stays @ by_reply) ** 2
    return InFlight(
        attention=float(prompts.weight @ _attention(service, kinds, server, prefill=False)),
        size=mean / size(service.input_tokens + service.output_tokens),
        spread=float(np.sqrt(variance) / mean),
    )


def _attention(service: Service, kinds: list[Service], server: Server, *, prefill: bool) -> Floats:
    """Over the service's own. A layout divides all of them about alike."""
    links, layouts = Links(server, None, CollectiveConstants()), Layouts.unsplit()
    work = stacked([Work(each, layouts, links, prefill=prefill) for each in (service, *kinds)])
    times_s = Forward(work, service.constants).time(np.ones_like(work.tp)).attention_s
    return np.asarray(times_s[1:] / times_s[0])
