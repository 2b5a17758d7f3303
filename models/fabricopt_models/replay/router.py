"""The least loaded attention rank of a pool, found without a look at every replica."""

from collections.abc import Sequence
from heapq import heappop, heappush

from fabricopt_models.replay.engine import Engine, Rank

FEW = 16  # among so many, a plain search is quicker than a heap


class Loads:
    """A heap that drops outdated entries as they surface. Of equals, the longest unchanged wins."""

    def __init__(self, count: int) -> None:
        self.latest = [(0.0, number, number) for number in range(count)]  # load, age and number
        self._heap, self._changes = self.latest.copy() if count > FEW else [], count
        self._most_entries = 4 * count

    def least(self) -> int:
        heap, latest = self._heap, self.latest
        if not heap:
            return min(latest)[2]
        while heap[0] is not latest[heap[0][2]]:
            heappop(heap)
        return heap[0][2]

    def add(self, number: int, load: float) -> None:
        self._changes += 1
        self.latest[number] = entry = self.latest[number][0] + load, self._changes, number
        if len(self._heap) > self._most_entries:
            self._heap = sorted(self.latest)
        elif self._heap:
            heappush(self._heap, entry)


class Router:
    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines, self._replicas = engines, Loads(len(engines))
        self._ranks = [Loads(len(each.ranks)) for each in engines if len(each.ranks) > 1]

    def least_loaded(self) -> Rank:
        number = self._replicas.least()
        return self._engines[number].ranks[self._ranks[number].least() if self._ranks else 0]

    def load(self, rank: Rank) -> float:
        if self._ranks:
            return self._ranks[rank.engine.number].latest[rank.number][0]
        return self._replicas.latest[rank.engine.number][0]

    def add(self, rank: Rank, load: float) -> None:
        self._replicas.add(rank.engine.number, load)
        if self._ranks:
            self._ranks[rank.engine.number].add(rank.number, load)
