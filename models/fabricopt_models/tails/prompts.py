"""What each kind of prompt costs the layouts of a replica, and how often each kind comes."""

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.forward import Forward
from fabricopt_models.serving.replica import Replica
from fabricopt_models.tails.demand import Demand
from fabricopt_models.tails.hits import Hits
from fabricopt_models.tails.kinds import prompt_kinds

_CHUNKS = np.array([1, 512, 2048, 4096, 8192, 16384.0])


class PromptCosts:
    """Arrays have the axes of kind, rate and layout."""

    def __init__(self, replica: Replica, demand: Demand) -> None:
        service, layouts, server = replica.service, replica.layouts, replica.links.server
        self._kinds = kinds = prompt_kinds(service, server, demand.traffic)
        self.tokens, self.length = kinds.new_tokens[:, None, None], kinds.length[:, None, None]
        self.spread = kinds.spread[:, None, None]
        work = replica.phases[-1]
        forward, prompts = (
            Forward(work, service.constants),
            _CHUNKS[:, None] / work.tokens_per_request,
        )
        full = forward.time(prompts)
        self.attention_s = kinds.attention[:, None, None] * (full.attention_s / prompts)[0]
        self._full_s = self._lone_s = full.total_s - full.attention_s
        if np.any(layouts.dp > 1):
            self._lone_s = forward.time(prompts, 1 / layouts.dp).total_s - full.attention_s
        ranks, which = np.unique(layouts.dp, return_inverse=True)
        self.crowding = kinds.crowding(ranks)[which]
        self.hits = Hits(replica, demand)
        self.hit_tokens = kinds.hit_tokens[:, None, None]

    def pass_s(self, tokens: Floats, *, alone: bool = False) -> Floats:
        """Without attention, when every rank has so many tokens, or one rank `alone`."""
        table = self._lone_s if alone else self._full_s
        below = np.clip(np.searchsorted(_CHUNKS, tokens) - 1, 0, len(_CHUNKS) - 2)
        share, every = (
            (tokens - _CHUNKS[below]) / np.diff(_CHUNKS)[below],
            np.arange(table.shape[1]),
        )
        return np.asarray((1 - share) * table[below, every] + share * table[below + 1, every])

    def warmth(self, hits: dict[str, Floats]) -> Floats:
        """The share of the reuse that hits."""
        return np.minimum(sum(hits.values()) / self.hits.reuse, 1) if hits else np.zeros((1, 1))

    def weight(self, warmth: Floats) -> Floats:
        cold, warm = self._kinds.cold_weight[:, None, None], self._kinds.warm_weight[:, None, None]
        return cold + warmth * (warm - cold)

    def means(self, **figures: Floats) -> "Means":
        return Means(self._kinds.cold_weight, self._kinds.warm_weight, figures)


class Means:
    """Of figures over the kinds. They are summed once, since the hit rate only mixes two sums."""

    def __init__(self, cold: Floats, warm: Floats, figures: dict[str, Floats]) -> None:
        self._sums = {
            name: [(weight[:, None, None] * each).sum(axis=0) for weight in (cold, warm - cold)]
            for name, each in figures.items()
        }

    def at(self, warmth: Floats) -> dict[str, Floats]:
        return {name: cold + warmth * change for name, (cold, change) in self._sums.items()}
