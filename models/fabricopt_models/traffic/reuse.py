"""How long prefixes wait to be used again, and so how often an LRU cache still has them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.traffic.requests import NO_PARENT, Requests


@dataclass(frozen=True, eq=False, kw_only=True)
class Reuse:
    """Pieces of prompts that were seen before, by rising pause since their last use."""

    pause_s: Floats
    tokens: Floats  # for each request of the stream, on average
    prefix_tokens: Floats  # up to the piece's end, all of which a cache needs for a hit
    input_tokens: float  # the means of a request
    output_tokens: float

    @classmethod
    def of(cls, requests: Requests) -> Self:
        pieces = np.array(sorted(_pieces(requests)), float).reshape(-1, 3)
        return cls(
            pause_s=pieces[:, 0],
            tokens=pieces[:, 1] / len(requests),
            prefix_tokens=pieces[:, 2],
            input_tokens=float(requests.input_tokens.mean()),
            output_tokens=float(requests.output_tokens.mean()),
        )

    def distance_tokens(self, requests_per_s: float) -> Floats:
        """The smallest cache in which each piece hits: the distinct tokens used during its pause.

        That is the mean working set of Denning and Schwartz (1972). A token is distinct within a
        window unless its last use was in it too. Replies take room, as they do in the engines.
        """
        repeated = np.cumsum(self.tokens) * self.pause_s - np.cumsum(self.tokens * self.pause_s)
        used = (self.input_tokens + self.output_tokens) * self.pause_s
        return np.maximum(requests_per_s * (used - repeated), self.prefix_tokens)

    def hit_rate(self, cache_tokens: Floats | float, requests_per_s: float) -> Floats:
        distance = self.distance_tokens(requests_per_s)
        order = np.argsort(distance)
        hits = np.append(0, np.cumsum(self.tokens[order])) / self.input_tokens
        return np.asarray(hits[np.searchsorted(distance[order], cache_tokens, "right")])

    def pause_covering_s(self, share: float) -> float:
        """The pause within which this share of the reused tokens comes back."""
        if not len(self.tokens):
            return 0.0
        covered = np.cumsum(self.tokens)
        return float(self.pause_s[np.searchsorted(covered, share * covered[-1])])


def _pieces(requests: Requests) -> list[tuple[float, int, int]]:
    """The pause, the tokens and the end of each stretch of a prompt with one time of last use."""
    times_s, parents = requests.arrival_s.tolist(), requests.parent.tolist()
    starts, ends = requests.shared_tokens.tolist(), requests.input_tokens.tolist()
    # For each request, how far its own tokens were used and when: the latest and shortest is last.
    uses = [[use] for use in zip(ends, times_s, strict=True)]
    pieces: list[tuple[float, int, int]] = []
    for now_s, owner, end in zip(times_s, parents, starts, strict=True):
        last_s = None
        while owner != NO_PARENT:
            start, earlier = starts[owner], uses[owner]
            while start < end:
                reached, then_s = earlier.pop() if earlier[-1][0] <= end else earlier[-1]
                stop = min(reached, end)
                if then_s == last_s and stop < pieces[-1][2]:  # the same use, in an earlier turn
                    pause_s, tokens, later_stop = pieces[-1]
                    pieces[-1] = pause_s, tokens + stop - start, later_stop
                else:
                    pieces.append((now_s - then_s, stop - start, stop))
                start, last_s = stop, then_s
            earlier.append((end, now_s))
            owner, end = parents[owner], starts[owner]
    return pieces
