"""What became of each request in a replay."""

from dataclasses import dataclass

from fabricopt_models.arrays import Floats, Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """An entry for each request that was served. One that was resumed in the middle of its reply
    comes last, and has NaN for all that went before."""

    number: Ints  # its place among the requests
    input_tokens: Ints
    output_tokens: Ints
    hit_tokens: Floats  # a column for the given hits, one for GPU memory, and one for each tier
    arrival_s: Floats
    started_s: Floats  # its first chunk
    prefilled_s: Floats
    first_token_s: Floats
    finished_s: Floats
    delay_s: Floats  # the part of its TTFT that is the engine's own, whatever the load
    tpot_s: Floats  # its own mean, or NaN for a reply of one token

    refused: int  # prompts that leave no room for a reply, in the context or in memory
    cut_short: int  # replies that reached the context limit
    peak_memory: list[float]  # for each pool, the share of its cache that the fullest rank held

    @property
    def ttft_s(self) -> Floats:
        return self.first_token_s - self.arrival_s
