"""One replica's scheduler: continuous batching, with limits on the batch and on memory."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from fabricopt_models.replay.clock import Clock
from fabricopt_models.replay.pools import Pool

LEAST_NIC_SHARE = 0.1  # that a transfer gets, however much the model itself sends


@dataclass(slots=True, eq=False)
class Request:
    number: int
    arrival_s: float
    input_tokens: int
    unread_tokens: int  # of its prompt, neither cached nor prefilled yet
    steps: int  # that it decodes for, after its first token
    steps_left: int  # when it joins a batch: fewer, if it is resumed
    context: int  # halfway through its reply, which gives its steps their mean time
    front_bytes: float  # that it holds in the pool that prefills it
    back_bytes: float  # and in the pool that decodes it
    send_s: float  # for its cache to pass the idle NICs of the one
    receive_s: float  # and of the other
    reply_load: float  # what it weighs with the router until it ends
    prompt_load: float = 0.0  # and more, until its prompt is read
    front: Rank = field(init=False)
    back: Rank = field(init=False)
    started_s: float = math.nan
    prefilled_s: float = math.nan
    first_token_s: float = math.nan
    finished_s: float = math.nan
    delay_s: float = 0.0  # by which its client sees the last two later


class Rank:
    """An attention rank, with its own queue, memory and NICs."""

    def __init__(self, engine: Engine, number: int) -> None:
        self.engine, self.number = engine, number
        self.waiting: deque[Request] = deque()
        self.received: deque[Request] = deque()  # whose caches came from the prefill pool
        self.slots = engine.pool.batch
        self.held_bytes = self.peak_bytes = 0.0
        self.held_prompt_tokens = 0  # that are in the prefix cache too
        self.nic_free_s = 0.0
        self._room_bytes = engine.pool.room_bytes * (1 + 1e-9)

    def reserve(self, size_bytes: float) -> bool:
        held_bytes = self.held_bytes + size_bytes
        if held_bytes > self._room_bytes:
            return False
        self.held_bytes = held_bytes
        if held_bytes > self.peak_bytes:
            self.peak_bytes = held_bytes
        return True

    def transfer(self, now_s: float, idle_s: float) -> float:
        """When a cache has passed its NICs, behind the others and beside the model's traffic."""
        share = max(1 - self.engine.nic_load, LEAST_NIC_SHARE)
        self.nic_free_s = max(now_s, self.nic_free_s) + idle_s / share
        return self.nic_free_s


Listener = Callable[[Request], None]


class Engine:
    """It sleeps through a run of equal decode steps, until a request ends or a new one comes."""

    def __init__(self, number: int, pool: Pool, clock: Clock, finished: Listener) -> None:
        self.number, self.pool, self._clock, self._finished = number, pool, clock, finished
        self.ranks = [Rank(self, each) for each in range(pool.ranks)]
        self.nic_load = 0.0
        self._ready: dict[Rank, None] = {}  # those that may have a request to start, in order
        self._batches, self._contexts = [0] * pool.ranks, [0] * pool.ranks
        self._decoding: list[tuple[int, int, Request]] = []  # a heap, by their last step
        self._step, self._joins = 0, count()
        self._is_idle = True
        self._run, self._run_steps, self._run_start_s, self._step_s = 0, 0, 0.0, 0.0

    def resume(self, rank: Rank, request: Request) -> bool:
        """Takes a request that is already in the middle of its reply, if there is room."""
        if rank.slots < 1 or not rank.reserve(request.back_bytes):
            return False
        rank.slots -= 1
        self.decode(rank, request)
        self._call(rank)
        return True

    def decode(self, rank: Rank, request: Request) -> None:
        request.back, request.first_token_s = rank, self._clock.now_s
        self._batches[rank.number] += 1
        self._contexts[rank.number] += request.context
        heappush(self._decoding, (self._step + request.steps_left, next(self._joins), request))

    def release(self, rank: Rank, size_bytes: float) -> None:
        raise NotImplementedError

    def _next_run(self) -> tuple[int, float]:
        """How many steps follow, and the time of each."""
        raise NotImplementedError

    def _call(self, rank: Rank) -> None:
        """Has the scheduler look at this rank when the present step ends."""
        self._ready[rank] = None
        now_s = self._clock.now_s
        if self._is_idle:
            self._is_idle, self._run_start_s = False, now_s
            self._sleep(0)
        elif self._run_steps > 1:
            steps = int((now_s - self._run_start_s) / self._step_s) + 1
            if steps < self._run_steps:
                self._sleep(steps)

    def _sleep(self, steps: int) -> None:
        self._run, self._run_steps = self._run + 1, steps
        self._clock.at(self._run_start_s + steps * self._step_s, self._wake, self._run)

    def _wake(self, run: int) -> None:
        if run != self._run:  # that run was cut short
            return
        self._step, self._run_steps = self._step + self._run_steps, 0
        decoding = self._decoding
        while decoding and decoding[0][0] <= self._step:
            request = heappop(decoding)[2]
            rank = request.back
            self._batches[rank.number] -= 1
            self._contexts[rank.number] -= request.context
            self.release(rank, request.back_bytes)
            self._finished(request)
        steps, self._step_s = self._next_run()
        if steps:
            self._run_start_s = self._clock.now_s
            self._sleep(steps)
        else:
            self._is_idle, self.nic_load = True, 0.0

    def _decode_run(self) -> tuple[int, float]:
        """Until the next request ends. All ranks wait for the one with the most to do."""
        if not self._decoding:
            return 0, 0.0
        batch = max(self._batches)
        step_s = self.pool.step_s(batch, max(self._contexts) / batch)
        if self.pool.nic_token_s:
            self.nic_load = self.pool.nic_token_s * batch / step_s
        return self._decoding[0][0] - self._step, step_s


class PrefillEngine(Engine):
    """Reads prompts in chunks, in their order. In a shared pool each pass also decodes a step."""

    def __init__(
        self,
        number: int,
        pool: Pool,
        clock: Clock,
        *,
        started: Listener,
        prefilled: Callable[[Request, float], None],
        finished: Listener,
    ) -> None:
        super().__init__(number, pool, clock, finished)
        self._started, self._prefilled = started, prefilled
        self._ending: list[Request] = []  # whose last chunk is in the present pass
        self._leaves_s = 0.0  # when that pass leaves the last stage
        self._held_until: int | None = None

    def submit(self, request: Request) -> None:
        request.front.waiting.append(request)
        self._call(request.front)

    def release(self, rank: Rank, size_bytes: float) -> None:
        rank.slots += 1
        rank.held_bytes -= size_bytes
        if rank.waiting:
            self._call(rank)

    def _next_run(self) -> tuple[int, float]:
        pool, now_s = self.pool, self._clock.now_s
        for request in self._ending:
            self._prefilled(request, self._leaves_s)
        self._ending.clear()
        steps, step_s = self._decode_run()
        if not self._ready:
            self._held_until = None
            return steps, step_s
        if steps and pool.hold_steps and (held := self._steps_to_hold()) > 0:
            return min(steps, held), step_s
        tokens, reads, chunks = zip(*map(self._take_chunks, list(self._ready)), strict=True)
        if not (most_tokens := max(tokens)):
            return steps, step_s
        context, busy = max(reads) / most_tokens, sum(tokens) / (most_tokens * pool.ranks)
        pass_s = pool.pass_s(most_tokens, context, busy)
        busy_s = pass_s / pool.stages
        if steps:  # the model's fit has no gain from several chunks in one such pass
            busy_s = step_s + pool.stall_s(max(chunks), context, busy) * most_tokens / max(chunks)
        # A short pass cannot overtake a long one in the pipeline.
        self._leaves_s = max(now_s + pass_s, self._leaves_s + pass_s / pool.stages)
        if pool.nic_token_s:
            self.nic_load = pool.nic_token_s * most_tokens / busy_s
        if pool.delay_steps:
            for request in self._ending:
                request.delay_s += pool.delay_steps * (step_s or pool.step_s(1, request.context))
        return 1, busy_s

    def _steps_to_hold(self) -> int:
        if len(self._ready) == len(self.ranks):
            self._held_until = self._step
        elif self._held_until is None:
            self._held_until = self._step + self.pool.hold_steps
        return self._held_until - self._step

    def _take_chunks(self, rank: Rank) -> tuple[int, float, int]:
        """The tokens that a rank brings to a pass, their contexts' sum, and the longest chunk."""
        waiting, most = rank.waiting, self.pool.pass_tokens
        tokens, reads, longest = 0, 0.0, 0
        while waiting and tokens < most:
            request = waiting[0]
            if math.isnan(request.started_s):
                if rank.slots < 1 or not rank.reserve(request.front_bytes):
                    break
                rank.slots -= 1
                request.started_s = self._clock.now_s
                self._started(request)
            chunk = min(request.unread_tokens, most - tokens)
            tokens, longest = tokens + chunk, max(longest, chunk)
            reads += chunk * (request.input_tokens - request.unread_tokens + chunk / 2)
            request.unread_tokens -= chunk
            if not request.unread_tokens:
                self._ending.append(waiting.popleft())
        if tokens < most or not waiting:  # it has nothing more, or no room for it
            del self._ready[rank]
        return tokens, reads, longest


class DecodeEngine(Engine):
    """A request needs memory before its cache is sent, and then a place in the batch."""

    def __init__(
        self, number: int, pool: Pool, clock: Clock, *, fetch: Listener, finished: Listener
    ) -> None:
        super().__init__(number, pool, clock, finished)
        self._fetch = fetch

    def submit(self, request: Request) -> None:
        request.back.waiting.append(request)
        self._admit(request.back)

    def receive(self, request: Request) -> None:
        request.back.received.append(request)
        if request.back.slots >= 1:
            self._call(request.back)

    def release(self, rank: Rank, size_bytes: float) -> None:
        rank.slots += 1
        rank.held_bytes -= size_bytes
        if rank.waiting:
            self._admit(rank)
        if rank.received:
            self._call(rank)

    def _admit(self, rank: Rank) -> None:
        while rank.waiting and rank.reserve(rank.waiting[0].back_bytes):
            self._fetch(rank.waiting.popleft())

    def _next_run(self) -> tuple[int, float]:
        for rank in self._ready:
            while rank.received and rank.slots >= 1:
                rank.slots -= 1
                self.decode(rank, rank.received.popleft())
        self._ready.clear()
        return self._decode_run()
