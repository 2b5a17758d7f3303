"""Which columns of a trace hold its times, lengths and prefixes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

UNITS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milli", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nano", "nanos", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
    "days": 86_400.0,
}
_UNIT = "|".join(UNITS_S)
_WHEN = "(time|timestamp|ts|datetime|date|at|offset)"
_FORMAT = f"(in)?(utc|iso|unix|epoch|{_UNIT}){{0,3}}"
_COUNT = "(num|n|number|numberof|numof|of|total|usage)?"
_TOKENS = "(tokens?|toks?|tokencount|tokenscount|tokenlen|tokenlength|tokennum|tokenstotal)"
_LENGTH = "(seq|sequence)?(len|lens|length|size)(in)?(tokens)?"


def _length_patterns(sides: str, short: str) -> tuple[str, ...]:
    counted = f"{_COUNT}({sides}){_TOKENS}|{_COUNT}{_TOKENS}({sides})"
    return counted, f"({sides}){_LENGTH}|{short}", sides


# For headings in lower case, without spaces or marks. An earlier pattern wins over a later one.
_PATTERNS = {
    "time": (
        f"(request|req)?(arrival|arrived|arrive|received){_WHEN}?{_FORMAT}",
        f"(request|req)?(start|started|sent|send|submit|submitted){_WHEN}{_FORMAT}",
        f"(unix|epoch|utc|event|request|relative|rel)?(timestamp|ts|datetime){_FORMAT}",
        f"(created|creation|start|offset|elapsed|timeoffset|timegenerated){_WHEN}?{_FORMAT}",
        f"(unix|epoch|utc|event|request|relative|rel)?time{_FORMAT}",  # which may be a latency
        f"(t|date|epoch|unix){_FORMAT}|seconds?|secs|ms|milliseconds",
    ),
    "input": _length_patterns(
        "input|prompt|context|prefill|request|query|in", "isl|promptevalcount"
    ),
    "output": _length_patterns(
        "output|completion|generated|generation|gen|decode|response|reply|answer|candidates|out",
        "osl|evalcount|tokensize",
    ),
    "block_size": ("blocksize|blocktokens",),
    "date": ("date|day",),
    "blocks": ("hashids|blockhashes|blockids|blockhashids|prefixhashes",),
}
NEEDED = {"time": "timestamp", "input": "input_tokens", "output": "output_tokens"}


class Heading(NamedTuple):
    place: int
    text: str


def plain(heading: str) -> str:
    """A nested key counts by its last part, as in `usage.prompt_tokens`."""
    last = re.split(r"\.(?=[A-Za-z])", heading)[-1]
    return re.sub(r"[\W_]", "", last.casefold())


def unit_s(heading: str) -> float | None:
    """The unit that a heading names, as `arrival_ms` and `Time (s)` do."""
    words = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
    return next((UNITS_S[word] for word in reversed(words) if word in UNITS_S), None)


def candidates(headings: Sequence[str]) -> dict[str, list[Heading]]:
    """For each role that has any, the headings that fit it best."""
    names = [plain(each) if len(each) < 80 else "" for each in headings]
    found: dict[str, list[Heading]] = {}
    for role, patterns in _PATTERNS.items():
        for pattern in patterns:
            places = [n for n, name in enumerate(names) if re.fullmatch(pattern, name)]
            if places and role not in found:
                found[role] = [Heading(n, headings[n].strip()) for n in places]
    if found.get("date") == found.get("time"):
        found.pop("date", None)
    return found


def needed_in(headings: Sequence[str]) -> int:
    return len(NEEDED.keys() & candidates(headings))


def chosen(headings: Sequence[str]) -> dict[str, Heading]:
    found = candidates(headings)
    if missing := [role for role in NEEDED if role not in found]:
        what = " or ".join("the time" if x == "time" else f"the {x} tokens" for x in missing)
        raise ValueError(
            f"no column holds {what} under a heading that is known. Head the columns "
            f"{', '.join(NEEDED.values())}, with a unit for a time that is a number, as in time_s."
        )
    for role, usual in NEEDED.items():
        first, *others = found[role]
        if others:
            raise ValueError(
                f"both {first.text} and {others[0].text} could be the {usual.replace('_', ' ')}. "
                "Rename or remove the one that is not."
            )
    return {role: each[0] for role, each in found.items()}
