"""Simulated time, and what is due to happen."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar

T = TypeVar("T")


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._due: list[tuple[float, int, Callable[[Any], None], Any]] = []
        self._order = count()

    def at(self, time_s: float, action: Callable[[T], None], subject: T) -> None:
        heappush(self._due, (time_s, next(self._order), action, subject))

    def run_until(self, time_s: float) -> None:
        """What is due at that very time waits, so that requests which arrive together all count."""
        due = self._due
        while due and due[0][0] < time_s:
            self.now_s, _, action, subject = heappop(due)
            action(subject)
        self.now_s = time_s
