"""What is replayed: pools of replicas, as plain numbers and functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fabricopt_models.arrays import Floats, Ints

# Of the requests on the fullest attention rank, and their mean context.
StepTime = Callable[[float, float], float]
# Of the prompt tokens on the fullest rank, their mean context, and how full the mean rank is.
PassTime = Callable[[float, float, float], float]
# Of requests of these many tokens.
ByLength = Callable[[Ints], Floats]


def _nothing(tokens: Ints) -> Floats:
    return np.zeros(len(tokens))


def _at_once(*_: float) -> float:
    return 0.0


@dataclass(frozen=True, kw_only=True)
class Pool:
    """Limits are those of one attention rank, and bytes are those on each of its GPUs."""

    replicas: int = 1
    discount: float = 0.0  # the share of them that a design does not count on
    ranks: int = 1  # attention ranks, which take every pass together
    stages: int = 1
    batch: float = math.inf
    room_bytes: float = math.inf
    request_bytes: ByLength = _nothing

    step_s: StepTime = _at_once
    pass_s: PassTime = _at_once  # through all stages, with nothing to decode
    stall_s: PassTime = _at_once  # what one chunk of a prompt adds to a decode step
    pass_tokens: int = 8192
    hold_steps: int = 0  # that a prompt waits for the other ranks to have one too
    delay_s: float = 0.0  # that it adds to every TTFT, while its GPUs do other work
    delay_steps: float = 0.0  # the same, in decode steps

    transfer_s: ByLength = _nothing  # for a prompt's cache to pass an idle NIC
    nic_token_s: float = 0.0  # of the model's own traffic, for a prompt token or a decoded request

    @property
    def counted(self) -> float:
        """So many replicas that are as fast as predicted do the work of the pool."""
        return self.replicas * (1 - self.discount)


@dataclass(frozen=True, kw_only=True)
class Tier:
    """A place for prefixes beyond GPU memory. Bytes count one whole copy of a cache."""

    name: str
    size_bytes: float  # of each attention rank, or of them all if it is shared
    link_bytes_per_s: float  # into one attention rank
    shared_bytes_per_s: float | None = None  # to all ranks together; None if each has its own


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """One pool that does everything, or one that prefills for a `decode` pool."""

    front: Pool
    decode: Pool | None = None
    longest_tokens: float = math.inf  # of prompt and reply together
    transfer_rate: float = 1.0  # the share of a NIC's rate that one cache reaches
    draft_tokens: int = 0
    acceptance: float = 0.0

    given_hit_rate: float = 0.0  # of every prompt, at no cost
    keeps_prefixes: bool = True  # in the GPU memory that requests leave free
    token_bytes: float = 1.0  # of a prefix in one of the `tiers`
    tiers: tuple[Tier, ...] = ()  # the fastest first

    @property
    def back(self) -> Pool:
        """The pool that generates tokens."""
        return self.decode or self.front
