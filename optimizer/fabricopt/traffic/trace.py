"""What a workload keeps of a trace, which is also what a saved design embeds."""

import base64
import zlib
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fabricopt.instance.quantities import REQUEST_RATE, SEQUENCE
from fabricopt.text import count, number
from fabricopt.traffic.reading import TraceFile
from fabricopt.traffic.summary import TraceSummary
from fabricopt_models.traffic.busiest import (
    MOST_REQUESTS,
    busiest_stretch,
    sustained_requests_per_s,
    with_random_times,
)
from fabricopt_models.traffic.requests import NO_PARENT, Requests
from fabricopt_models.traffic.traced import TracedTraffic

_COLUMNS, _BYTES = 5, 8
_AGAIN = "Give the path of the trace's file instead."


class Trace(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    file: str
    summary: TraceSummary  # of the whole
    longest_tokens: Annotated[int, Field(ge=2, le=2 * SEQUENCE.high)]
    # The load, unless a workload states another. None if all requests arrive at once.
    sustained_requests_per_s: Annotated[float, Field(gt=0)] | None = None
    stretch: str = Field(repr=False)  # its busiest requests, packed
    notes: tuple[str, ...] = Field((), exclude=True)

    @classmethod
    def of(cls, file: TraceFile) -> Self:
        requests, summary, notes = file.requests, TraceSummary.of(file), list(file.notes)
        stretch, rate = busiest_stretch(requests), None
        if stretch.arrival_s[-1]:
            rate = sustained_requests_per_s(requests, stretch)
            rate = min(max(rate, REQUEST_RATE.low), REQUEST_RATE.high)
        else:
            stretch = with_random_times(stretch)
            notes.append(f"{file.name}: it has no duration, so its requests arrive at random.")
        if rate and len(stretch) < len(requests):
            notes.append(
                f"{file.name}: its busiest stretch stands for it: {count(len(stretch), 'request')} "
                f"of {len(requests):,}, in {number(stretch.arrival_s[-1])} s."
            )
        return cls(
            file=file.name,
            summary=summary,
            longest_tokens=int((requests.input_tokens + requests.output_tokens).max()),
            sustained_requests_per_s=rate,
            stretch=_packed(stretch),
            notes=tuple(notes),
        )

    @classmethod
    def from_written(cls, data: dict[str, Any]) -> Self:
        try:
            trace = cls.model_validate(data)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise ValueError(f"{key} is not as a saved design has it. {_AGAIN}") from None
        _traffic(trace.stretch, trace.longest_tokens)
        return trace

    def written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def traffic(self) -> TracedTraffic:
        return _traffic(self.stretch, self.longest_tokens)


def _packed(requests: Requests) -> str:
    """Five columns of integers, which compress best with like bytes side by side."""
    gaps_us = np.diff(np.rint(requests.arrival_s * 1e6), prepend=0)
    back = np.where(requests.parent == NO_PARENT, 0, np.arange(len(requests)) - requests.parent)
    columns = gaps_us, requests.input_tokens, requests.output_tokens, back, requests.shared_tokens
    planes = np.array(columns, "<i8").view(np.uint8).reshape(-1, _BYTES).T
    return base64.b64encode(zlib.compress(planes.tobytes())).decode()


@lru_cache(maxsize=64)  # so that changed copies of an instance share what a Traffic works out
def _traffic(packed: str, longest_tokens: int) -> TracedTraffic:
    damaged = ValueError(f"its stretch of requests is damaged. {_AGAIN}")
    try:
        unpacker = zlib.decompressobj()
        data = unpacker.decompress(base64.b64decode(packed), MOST_REQUESTS * _COLUMNS * _BYTES + 1)
        planes = np.frombuffer(data, np.uint8).reshape(_BYTES, -1)
        columns = planes.T.copy().view("<i8").reshape(_COLUMNS, -1).astype(np.int64)
    except (ValueError, zlib.error):
        raise damaged from None
    gaps_us, inputs, outputs, back, shared = columns
    places = np.arange(len(back))
    if not unpacker.eof or not gaps_us.any() or (columns < 0).any() or (back > places).any():
        raise damaged
    fits = (inputs > 0) & (outputs > 0) & (shared <= np.minimum(inputs, inputs[places - back]))
    is_tree = np.where(back > 0, shared[places - back] < shared, shared == 0)
    if not (fits & is_tree).all() or columns[1:3].max() > SEQUENCE.high:
        raise damaged
    requests = Requests(
        arrival_s=np.cumsum(gaps_us, dtype=float) / 1e6,
        input_tokens=inputs,
        output_tokens=outputs,
        parent=np.where(back > 0, places - back, NO_PARENT),
        shared_tokens=shared,
    )
    return TracedTraffic.of(requests, longest_tokens)
