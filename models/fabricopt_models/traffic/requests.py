"""A stream of requests, with none of their text."""

from dataclasses import dataclass

from fabricopt_models.arrays import Floats, Ints

NO_PARENT = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Requests:
    """In the order of arrival. A prompt starts with the first `shared_tokens` of the prompt of its
    `parent`, an earlier request, and the rest of it is new. That gives the tree of prefixes."""

    arrival_s: Floats
    input_tokens: Ints
    output_tokens: Ints
    parent: Ints
    shared_tokens: Ints

    def __len__(self) -> int:
        return len(self.arrival_s)
