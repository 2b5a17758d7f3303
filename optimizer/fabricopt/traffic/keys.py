"""The values of the keys that describe a workload's requests."""

from typing import Annotated, Any, NamedTuple

from fabricopt.instance import quantities as q
from fabricopt.instance.readers import accepts, amount
from fabricopt.traffic.trace import Trace
from fabricopt_models.traffic.lengths import highest_p99

_tokens = amount(q.SEQUENCE)
_LIKE = "Write it like {mean: 4000, p99: 20000}, or give a `trace`."
_PAIR = {
    "type": "object",
    "properties": {name: {"anyOf": list(_tokens.forms)} for name in ("mean", "p99")},
    "propertyNames": {"pattern": "^([Mm][Ee][Aa][Nn]$|[Pp]99$|[0-9])"},
}


class StatedLength(NamedTuple):
    mean: int
    p99: int  # the mean, if every request has that length

    def written(self) -> int | dict[str, int]:
        return self.mean if self.p99 == self.mean else self._asdict()


@accepts("token count, or `{mean, p99}`", *_tokens.forms, _PAIR, write=StatedLength.written)
def read_length(value: Any) -> StatedLength:
    pair = value if isinstance(value, dict) else {"mean": value}
    if unknown := [key for key in pair if key not in StatedLength._fields]:
        raise ValueError(f"{q.shown(unknown[0])} is neither mean nor p99. {_LIKE}")
    if pair.get("mean") is None:
        raise ValueError(f"the mean is missing. {_LIKE}")
    mean = _tokens(pair["mean"])
    p99 = mean if pair.get("p99") is None else _tokens(pair["p99"])
    if p99 < mean:
        raise ValueError(
            f"the p99 of {p99:,} is below the mean of {mean:,}. Swap them, or give the mean alone."
        )
    if p99 > highest_p99(mean):
        raise ValueError(
            f"no lengths have a mean of {mean:,} and a p99 of {p99:,}: the longest 1% alone would "
            f"lift the mean above that. Lower the p99 to {highest_p99(mean):,} or less, or raise "
            "the mean."
        )
    return StatedLength(mean, p99)


def _write_trace(trace: str | Trace) -> str | dict[str, Any]:
    return trace if isinstance(trace, str) else trace.written()


@accepts("path", {"type": "string"}, {"type": "object"}, write=_write_trace)
def _read_trace(value: Any) -> str | Trace:
    if isinstance(value, dict):
        return Trace.from_written(value)
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected one file's path, found {q.shown(value or None)}.")
    return value.strip()


Length = Annotated[StatedLength | None, read_length]
TraceKey = Annotated[str | Trace | None, _read_trace]
PrefixReuse = Annotated[float | None, amount(q.SHARE.within(0, 0.999))]


def mean_lengths(written: dict[str, Any]) -> dict[str, float]:
    """Of a saved workload, for the keys that do not hold them as plain numbers."""
    names = "input_tokens", "output_tokens"
    if isinstance(written.get("trace"), dict):
        traffic = Trace.from_written(written["trace"]).traffic
        return {name: getattr(traffic, name) for name in names}
    return {x: read_length(written[x]).mean for x in names if isinstance(written.get(x), dict)}
