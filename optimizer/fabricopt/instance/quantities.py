"""Quantities as people write them: `40 ms`, `400G`, `$50M`, `1,024`, `70%`, `3:1`.

Each reader raises ValueError with the cause and the fix. The caller adds the file, line and key.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

MAX_GPUS = 1_048_576

_NUMBER = re.compile(
    r"""(?P<number>[-+]?
          (?:[1-9]\d{0,2}(?:[,_ '\u2019]\d{3})+(?!\d)(?:\.\d+)? | \d+\.?\d* | \.\d+)
          (?:e[-+]?\d{1,3})?)
        \s*(?P<unit>.*)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII | re.DOTALL,
)
_DATA_RATE = re.compile(r"([kmgt]?i?)(b|bits?|bytes?)(?:/s|/sec|ps)", re.IGNORECASE)
_OTHER_CURRENCY = re.compile(r"[€£¥₹]|\b(?:eur|gbp|cny|rmb|jpy|inr|chf|cad|aud)\b", re.IGNORECASE)
POINT_AND_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class DecimalOrThousands(float):
    """A number typed like `30.000`, which is thirty thousand in much of the world."""


def plain(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number)).removesuffix(".0")


def shown(value: object) -> str:
    """A value as it may be quoted in a message."""
    if isinstance(value, Mapping):
        return "a group of keys"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "an empty value"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """A kind of amount, with the units that it may be written in and its range."""

    what: str
    example: str
    units: Mapping[str, float]  # each unit's size in the base unit, by its lower-case name
    unit: str = ""  # how the base unit is written
    likely_units: tuple[str, ...] = ()  # if there are any, a bare number is ambiguous
    low: float = 0
    high: float = 1e30
    whole: bool = False

    def within(self, low: float, high: float) -> "Quantity":
        return replace(self, low=low, high=high)

    def read(self, value: object) -> float:
        digits, unit = self._split(value)
        number = _number(digits)
        if not unit and number > 0:
            self._check_bare(f"{value:.3f}" if isinstance(value, DecimalOrThousands) else digits)
        # Exact arithmetic makes `40 ms` and `0.04 s` the same float.
        factor = Fraction(self._factor(digits, unit) if unit else 1).limit_denominator(10**9)
        amount = float(number * factor.numerator / factor.denominator) + 0.0
        if not self.low <= amount <= self.high:
            side, bound = ("least", self.low) if amount < self.low else ("most", self.high)
            raise ValueError(
                f"{shown(value)} is out of range. It must be at {side} {self._bound(bound)}."
            )
        if self.whole and not amount.is_integer():
            raise ValueError(f"{shown(value)} is not a whole number. Round it.")
        return int(amount) if self.whole else amount

    def write(self, amount: float) -> float | str:
        """A value that `read` turns back into `amount`."""
        return f"{plain(amount)} {self.unit}" if self.likely_units else amount

    def _bound(self, bound: float) -> str:
        return f"{bound:,.12g} {self.unit}".strip()

    def _split(self, value: object) -> tuple[str, str]:
        is_scalar = isinstance(value, int | float | str) and not isinstance(value, bool)
        match = _NUMBER.fullmatch(self._without_currency(str(value).strip())) if is_scalar else None
        if not match:
            raise ValueError(f"{shown(value)} is not {self.what}. Write it like {self.example}.")
        if re.match(r",\s*\d", match["unit"]):
            raise ValueError(
                f"the comma in {shown(value)} does not separate thousands. Write decimals with a "
                "point, and several values in brackets, as in [4, 8]."
            )
        return match["number"], re.sub(r"\s+", "", re.sub(r"(?i)\bper\b", "/", match["unit"]))

    def _without_currency(self, text: str) -> str:
        return text

    def _check_bare(self, digits: str) -> None:
        if self.likely_units:
            either = " or ".join(f"{digits} {unit}" for unit in self.likely_units)
            raise ValueError(f"{digits} has no unit: it could be {either}. Write the unit.")
        if self.whole:
            _refuse_point_as_thousands(digits)

    def _factor(self, digits: str, unit: str) -> float:
        if (factor := self.units.get(unit.lower())) is None:
            raise ValueError(
                f"{shown(unit)} is not a unit of {self.what}. Write it like {self.example}."
            )
        return factor


def _number(digits: str) -> Decimal:
    return Decimal(re.sub(r"[,_ '\u2019]", "", digits))


def _refuse_point_as_thousands(digits: str) -> None:
    if POINT_AND_THREE_DIGITS.fullmatch(digits):
        raise ValueError(
            f"{digits} could be {digits.replace('.', ',')} or {float(digits):g}. "
            f"Write {digits.replace('.', '')} for the first, or {digits}0 for the second."
        )


class Money(Quantity):
    def read(self, value: object) -> float:
        if isinstance(value, str) and _OTHER_CURRENCY.search(value):
            raise ValueError(f"{shown(value)} is not in US dollars. Convert it to USD.")
        if isinstance(value, DecimalOrThousands):
            _refuse_point_as_thousands(f"{value:.3f}")
        elif isinstance(value, str):
            _refuse_point_as_thousands(self._without_currency(value))
        return super().read(value)

    def write(self, amount: float) -> float | str:
        text = plain(amount)
        return f"${text}0" if POINT_AND_THREE_DIGITS.fullmatch(text) else amount

    def _without_currency(self, text: str) -> str:
        return re.sub(r"(?i)us\$|\$|usd|dollars?", "", text).strip()


class Share(Quantity):
    """`70%` or `0.7`. A bare 1 is taken as 100% only where 100% is allowed."""

    def _check_bare(self, digits: str) -> None:
        number = float(_number(digits))
        if number > self.high and max(1, 100 * self.low) <= number <= 100:
            raise ValueError(
                f"{digits} has no unit: it could be {digits}% or {number * 100:g}%. "
                f"Write {digits}% or {number / 100:g}."
            )

    def _bound(self, bound: float) -> str:
        return f"{bound * 100:g}%"


class Bytes(Quantity):
    def _factor(self, digits: str, unit: str) -> float:
        if re.fullmatch(r"[KMGTP]i?b", unit):
            raise ValueError(f"{unit} counts bits. Write {digits} {unit[:-1]}B for bytes.")
        return super()._factor(digits, unit)


class LinkSpeed(Quantity):
    """In Gb/s."""

    def _factor(self, digits: str, unit: str) -> float:
        if not (rate := _DATA_RATE.fullmatch(unit)):
            return super()._factor(digits, unit)
        gbps = _bits_per_s(*rate.groups()) / 1e9
        number = float(_number(digits))
        # No link is this fast, so the capital B is far more likely a slip.
        if _counts_bytes(rate[2]) and number * gbps > 1600:
            raise ValueError(
                f"{digits} {unit} counts bytes and is {number * gbps:g} Gb/s. Write "
                f"{number * gbps / 8:g}G if you meant bits, or {number * gbps:g}G if not."
            )
        return gbps


class Bandwidth(Quantity):
    """In bytes per second."""

    def _factor(self, digits: str, unit: str) -> float:
        rate = _DATA_RATE.fullmatch(unit)
        if unit.lower() in ("g", "t") or (rate and rate[2] == "b" and rate[1].islower()):
            prefix = unit[0].upper()
            raise ValueError(
                f"{digits} {unit} could be {digits} {prefix}B/s (bytes) or {digits} {prefix}b/s "
                "(bits). Write one of those."
            )
        return _bits_per_s(*rate.groups()) / 8 if rate else super()._factor(digits, unit)


def _counts_bytes(word: str) -> bool:
    return word == "B" or word.lower().startswith("byte")


def _bits_per_s(prefix: str, word: str) -> float:
    return _PREFIXES.get(prefix.lower(), 1) * (8 if _counts_bytes(word) else 1)


def _named(factor: float, names: str) -> dict[str, float]:
    return dict.fromkeys(names.split(), factor)


def _scaled(scales: Mapping[str, float], nouns: str = "") -> dict[str, float]:
    """Every scale alone and before every noun: `k`, `tokens`, `ktokens`."""
    return {s + noun: f for s, f in {"": 1, **scales}.items() for noun in ("", *nouns.split())}


def _money(example: str, per: str = "", **more_units: float) -> Quantity:
    units = _scaled(_DECIMAL, per) | more_units
    return Money(what="an amount of US dollars", example=example, units=units, high=1e13)


_PREFIXES = {p: 1000.0**n for n, p in enumerate("kmgtp", 1)} | {
    f"{p}i": 1024.0**n for n, p in enumerate("kmgtp", 1)
}
_BINARY = {"k": 1024, "m": 1024**2}
_DECIMAL = (
    _named(1e3, "k thousand")
    | _named(1e6, "m million")
    | _named(1e9, "b bn g billion")
    | _named(1e12, "t trillion")
)

COUNT = Quantity(
    what="a count", example="8", units=_scaled(_DECIMAL), low=1, high=10**7, whole=True
)
GPUS = replace(
    COUNT, what="a GPU count", example="1,024 or 32k", units=_scaled(_BINARY, "gpu gpus")
).within(1, MAX_GPUS)
SEQUENCE = replace(
    COUNT, what="a token count", example="4000 or 32k", units=_scaled(_BINARY, "tok token tokens")
).within(1, 2**27)
TOKENS = replace(
    COUNT, what="a token count", example="300B or 15T", units=_scaled(_DECIMAL, "tok token tokens")
).within(1, 1e18)
RACK_UNITS = replace(COUNT, what="a height", example="48 or 48U", units=_named(1, "u ru"), high=100)
FEEDS = replace(COUNT, example="1 or 2", units=_named(1, "feed feeds"), high=2)
NUMBER = Quantity(what="a number", example="1.3", units={})
TOKEN_RATE = Quantity(
    what="a token rate",
    example="200k or 1.5M tokens/s",
    units=_scaled(_DECIMAL, "/s tps tok/s token/s tokens/s tokens/sec tokens/second"),
    unit="tokens/s",
    low=1e-3,
    high=1e12,
)
REQUEST_RATE = Quantity(
    what="a request rate",
    example="300 or 1.5k",
    units=_scaled(_DECIMAL, "/s rps qps req/s request/s requests/s requests/sec requests/second"),
    unit="requests/s",
    low=1e-3,
    high=1e9,
)
MULTIPLE = Quantity(what="a multiple", example="2 or 1.5x", units={"x": 1}, low=1, high=1e6)
DURATION = Quantity(
    what="a time",
    example="40 ms, 2 s or 5 min",
    units=_named(1e-6, "us \u00b5s \u03bcs")
    | _named(1e-3, "ms msec millisecond milliseconds")
    | _named(1, "s sec secs second seconds")
    | _named(60, "min mins minute minutes")
    | _named(3600, "h hr hrs hour hours")
    | _named(86400, "d day days")
    | _named(7 * 86400, "week weeks")
    | _named(365 * 86400 / 12, "month months")
    | _named(365 * 86400, "yr yrs year years"),
    unit="s",
    likely_units=("ms", "s"),
    low=1e-6,
    high=1e9,
)
YEARS = Quantity(
    what="a lifetime",
    example="5 years or 36 months",
    units=_named(1, "y yr yrs year years")
    | _named(1 / 12, "mo month months")
    | _named(1 / 365, "d day days"),
    unit="years",
    low=0.01,
    high=50,
)
POWER = Quantity(
    what="power",
    example="700 W, 1.5 kW or 2 MW",
    units=_named(1, "w watt watts") | {"kw": 1e3, "mw": 1e6, "gw": 1e9},
    unit="W",
    likely_units=("W", "kW"),
    high=1e11,
)
LENGTH = Quantity(
    what="a length",
    example="30 m",
    units=_named(1, "m metre metres meter meters") | {"cm": 0.01, "km": 1000, "ft": 0.3048},
    unit="m",
    low=0.1,
    high=1e5,
)
FLOPS = Quantity(
    what="a compute rate",
    example="989 TFLOPS",
    units=_scaled({"g": 1e9, "t": 1e12, "p": 1e15}, "flops flop/s"),
    unit="FLOPS",
    likely_units=("TFLOPS", "PFLOPS"),
    low=1e9,
    high=1e20,
)
BYTES = Bytes(
    what="a size",
    example="80 GB, 141 GiB or 2 PB",
    units=_scaled(_PREFIXES, "b byte bytes"),
    unit="B",
    likely_units=("GB", "TB"),
    high=1e20,
)
LINK_SPEED = LinkSpeed(
    what="a link speed",
    example="400G or 1.6T",
    units=_named(1, "g ge gb gbe gbit") | _named(1000, "t tb tbe tbit"),
    unit="Gb/s",
    likely_units=("Gb/s", "GB/s"),
    low=1,
    high=102_400,
)
BANDWIDTH = Bandwidth(
    what="a bandwidth",
    example="450 GB/s",
    units={},
    unit="B/s",
    likely_units=("GB/s", "Gb/s"),
    low=1e6,
    high=1e16,
)
SHARE = Share(what="a share", example="70% or 0.7", units=_named(0.01, "% percent"), high=1)
CONFIDENCE = replace(SHARE, what="a chance", example="90% or 0.9").within(0.5, 0.999)
YEARLY_RATE = replace(SHARE, example="5% or 0.05", units=_scaled({"%": 0.01}, "/year /yr /y"))
USD = _money("$30,000 or $50M")
USD_PER_KW = _money("$10,000/kW", "/kw", **{"/w": 1e3, "/mw": 1e-3, "m/mw": 1e3})
USD_PER_KW_MONTH = replace(
    _money("$150/kW/month or $1,800/kW/yr"),
    what="a rent in US dollars",
    units={"/kw": 1}
    | {
        scale + spelling: times / kw / months
        for scale, times in {"": 1, **_DECIMAL}.items()
        for power, kw in {"w": 1e-3, "kw": 1, "mw": 1e3}.items()
        for time, months in (_named(1, "m mo mth month") | _named(12, "y yr year annum")).items()
        for spelling in (f"/{time}/{power}", *(f"/{power}{x}{time}" for x in ("/", "-", "", "and")))
    },
    unit="a month",
    high=1e4,
)
USD_PER_KWH = _money(
    "$0.10/kWh", "/kwh", **{"/mwh": 1e-3}, **_named(0.01, "c ¢ cents c/kwh ¢/kwh cents/kwh")
)
USD_PER_GPU_YEAR = _money("$250", "/gpu-year /gpu/year /gpuyear")
USD_PER_GPU_HOUR = _money("$2.50", "/h /hr /hour /gpu-hour /gpu/hour /gpuhour /gpu/h")
USD_PER_MILLION_TOKENS = _money("$1.10", "/m /mtok /mtokens /milliontokens")

_MAX_BARE_RATIO = 60


def read_ratio(value: object) -> float:
    """Downlink to uplink bandwidth: `3:1`, or just `3`."""
    text = "1" if str(value).lower() in ("non-blocking", "nonblocking") else str(value)
    try:
        down, *up = (NUMBER.within(1e-6, 1e6).read(side) for side in text.split(":", 1))
    except ValueError:
        raise ValueError(f"{shown(value)} is not a ratio. Write it like 3:1.") from None
    ratio = down / up[0] if up else down
    if ratio < 1:
        flipped = f"{up[0]:g}:{down:g}" if up else f"{1 / down:.3g}:1"
        raise ValueError(
            f"{shown(value)} is below 1:1. The order is downlink to uplink bandwidth, so the "
            f"larger number comes first: write {flipped}."
        )
    if not up and ratio > _MAX_BARE_RATIO:
        raise ValueError(
            f"{shown(value)} looks like a ratio that a YAML 1.1 reader such as PyYAML took for "
            "base 60 (3:1 becomes 181). Write it in quotes, like '3:1'."
        )
    return ratio


def write_ratio(ratio: float) -> str:
    return f"{plain(ratio)}:1"
