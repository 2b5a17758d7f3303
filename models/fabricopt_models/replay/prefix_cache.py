"""A pool's prefix cache, in tiers. Every prompt is written to all of them."""

from collections import defaultdict

import numpy as np

from fabricopt_models.replay.engine import Rank, Request
from fabricopt_models.replay.pools import Deployment, Tier
from fabricopt_models.replay.prefixes import Lru, Span, last_spans
from fabricopt_models.replay.router import Router
from fabricopt_models.traffic.requests import Requests

# A token computed again delays its own request and those behind it, so it counts more than once.
HIT_WEIGHT = 4
# A prefix is computed again if the queue for it is this much longer than its own restore.
PATIENCE_S = 2.0


class _Store:
    """One tier, for all ranks."""

    def __init__(self, tier: Tier, token_bytes: float) -> None:
        self.is_shared, self.tokens = bool(tier.shared_bytes_per_s), tier.size_bytes / token_bytes
        shared = Lru()
        self.caches = defaultdict[Rank, Lru]((lambda: shared) if self.is_shared else Lru)
        self._link_token_s = token_bytes / tier.link_bytes_per_s
        self._shared_token_s = token_bytes / (tier.shared_bytes_per_s or np.inf)
        self._link_free_s, self._shared_free_s = defaultdict[Rank, float](float), 0.0

    def is_too_busy(self, rank: Rank, tokens: int, now_s: float) -> bool:
        wait_s = max(self._link_free_s[rank], self._shared_free_s) - now_s
        return wait_s > PATIENCE_S + tokens * self._link_token_s

    def restore(self, rank: Rank, tokens: int, now_s: float) -> float:
        """When the tokens have come, behind the other restores on the same links."""
        self._link_free_s[rank] = max(now_s, self._link_free_s[rank]) + tokens * self._link_token_s
        self._shared_free_s = max(now_s, self._shared_free_s) + tokens * self._shared_token_s
        return max(self._link_free_s[rank], self._shared_free_s)


class PrefixCache:
    def __init__(self, deployment: Deployment, requests: Requests) -> None:
        self._spans, pool = last_spans(requests), deployment.front
        self._gpu = defaultdict[Rank, Lru](Lru)
        self._stores = [_Store(each, deployment.token_bytes) for each in deployment.tiers]
        self._last_reader: dict[Span, Rank] = {}
        self._in_gpu, self._room_bytes = deployment.keeps_prefixes, pool.room_bytes
        prompts = requests.input_tokens
        self._gpu_token_bytes = float(pool.request_bytes(prompts).sum() / prompts.sum()) or 1.0
        # For each request, in GPU memory and then in each tier.
        self.hit_tokens = np.zeros((len(requests), 1 + len(self._stores)))

    def route(self, request: Request, router: Router) -> Rank:
        """The least loaded rank, or the last to read the prefix if its hit outweighs its load."""
        span = self._spans[request.number]
        while span and span not in self._last_reader:
            span = span.before
        rank = router.least_loaded()
        if span and (holder := self._last_reader[span]) is not rank:
            gain = self._own_hit_tokens(holder, span) - self._own_hit_tokens(rank, span)
            if HIT_WEIGHT * gain > max(router.load(holder) - router.load(rank), 0):
                rank = holder
        return rank

    def restore(self, request: Request, now_s: float) -> float:
        """Takes each part of its prefix from the fastest tier, and says when all have come."""
        rank, span, ready_s = request.front, self._spans[request.number], now_s
        self.look_in_gpu(request)
        for place, store in enumerate(self._stores, start=1):
            hit_tokens = store.caches[rank].hit_tokens(span)
            if store.is_too_busy(rank, hit_tokens, now_s):
                continue
            if tokens := self._use(request, place, hit_tokens):
                ready_s = max(ready_s, store.restore(rank, tokens, now_s))
        return ready_s

    def remember(self, request: Request) -> None:
        """Takes a request from before the replay, which costs no time."""
        rank, span = request.front, self._spans[request.number]
        self.look_in_gpu(request)
        for place, store in enumerate(self._stores, start=1):
            self._use(request, place, store.caches[rank].hit_tokens(span))
        self.put(request)

    def look_in_gpu(self, request: Request) -> None:
        self._use(request, 0, self._gpu[request.front].hit_tokens(self._spans[request.number]))

    def make_room(self, rank: Rank) -> None:
        """The cache has the memory that is free, and the prompts of the running requests."""
        free_tokens = max(self._room_bytes - rank.held_bytes, 0) / self._gpu_token_bytes
        self._gpu[rank].shrink_to(free_tokens + rank.held_prompt_tokens)

    def put(self, request: Request) -> None:
        rank, span = request.front, self._spans[request.number]
        if self._in_gpu:
            self._gpu[rank].put(span)
            self.make_room(rank)
        for store in self._stores:
            store.caches[rank].put(span)
            store.caches[rank].shrink_to(store.tokens)
        while span:
            self._last_reader[span], span = rank, span.before

    def _own_hit_tokens(self, rank: Rank, span: Span) -> int:
        tokens = self._gpu[rank].hit_tokens(span)
        for store in self._stores:
            if not store.is_shared:
                tokens = max(tokens, store.caches[rank].hit_tokens(span))
        return tokens

    def _use(self, request: Request, place: int, hit_tokens: int) -> int:
        """The tokens that this hit adds to those it has. A prompt's last is always computed."""
        gain = request.unread_tokens - max(request.input_tokens - hit_tokens, 1)
        if gain <= 0:
            return 0
        request.unread_tokens -= gain
        self.hit_tokens[request.number, place] += gain
        return gain
