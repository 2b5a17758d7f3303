"""The keys that `compare` takes though they are no choices. Each value asks another question."""

from typing import Any, get_args

from fabricopt.analysis.settings import normalized
from fabricopt.errors import InputError
from fabricopt.instance import quantities as q
from fabricopt.instance.instance import Instance
from fabricopt.instance.keys import Objective

_OF_A_LOAD = {
    "demand": q.TOKEN_RATE,
    "requests_per_s": q.REQUEST_RATE,
    "revenue_per_million_tokens": q.USD_PER_MILLION_TOKENS,
    "max_multiple": q.MULTIPLE,
}
_USUAL_VALUES = {"objective": get_args(Objective), "size.confidence": ("50%", "80%", "90%", "95%")}


def is_input(key: str) -> bool:
    section, *below = normalized(key).split(".")
    is_of_a_load = section in ("workload", "workloads") and bool(below) and below[-1] in _OF_A_LOAD
    return is_of_a_load or section == "existing" or normalized(key) in _USUAL_VALUES


def input_key(typed: str) -> str:
    """Part ids and the names of workloads keep their spelling."""
    section, dot, rest = typed.strip().partition(".")
    return normalized(section) + dot + rest


def input_values(key: str, instance: Instance) -> list[Any]:
    """The usual ones; none, half and all of an owned part; or half, all and twice a figure."""
    if usual := _USUAL_VALUES.get(normalized(key)):
        return list(usual)
    given, name = instance.given(key), normalized(key).rpartition(".")[2]
    if key.startswith("existing.") and isinstance(given, int) and given:
        return sorted({0, given // 2, given})
    if given and name in _OF_A_LOAD:
        quantity = _OF_A_LOAD[name]
        figures = (max(quantity.read(given) * factor, quantity.low) for factor in (0.5, 1, 2))
        return [int(each) if each == int(each) else each for each in dict.fromkeys(figures)]
    raise InputError(f"--by {key}: the instance gives no such figure. Add values: {key}=A,B,C.")
