"""The choices of a workload, by their keys below it, and the values open to each."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import Any, get_args

from fabricopt.fleet.jobs import jobs_of
from fabricopt.instance.instance import Instance
from fabricopt.serving.job import ServingJob
from fabricopt.serving.keys import KV_OFFLOADS
from fabricopt.serving.layouts import launchable_layouts
from fabricopt.serving.workload import Serving
from fabricopt.training.keys import OFFLOADS, OVERLAPS
from fabricopt.training.workload import Training
from fabricopt_models.hardware.parts import Dtype
from fabricopt_models.serving.layout import Role
from fabricopt_models.serving.rules import Engine
from fabricopt_models.training.layout import SWITCHES

Values = Callable[[Instance], Iterable[Any]]

CONCURRENCIES = (16, 64, 256, 1024, 4096, 16384)
_EITHER = (False, True)
_POOLS: dict[str, tuple[Role, ...]] = {
    "layout": ("colocated", "prefill", "decode"),
    "layout.prefill": ("prefill",),
    "layout.decode": ("decode",),
}


def choices_of(workload: Serving | Training) -> dict[str, Values]:
    if isinstance(workload, Training):
        return _fixed(_training(workload))
    plain = {
        "dtype": dict.fromkeys([*get_args(Dtype), workload.dtype]),
        "kv_dtype": get_args(Dtype),
        "engine": get_args(Engine),
        "kv_offload": KV_OFFLOADS,
        "disaggregated": _EITHER,
        "overlap": _EITHER,
    }
    return _fixed(plain) | {
        f"{group}.{name}": partial(_serving_degrees, workload, group, name)
        for group in _POOLS
        for name in ("tp", "pp", "dp", "ep", "es", "cp", "concurrency")
    }


def _fixed(menus: dict[str, Any]) -> dict[str, Values]:
    return {key: partial(lambda menu, _: menu, menu) for key, menu in menus.items()}


def _serving_degrees(workload: Serving, group: str, name: str, instance: Instance) -> list[int]:
    """Those that the solver would search with the key left out, and the instance's own."""
    roles = _POOLS[group]
    own = [n for role in roles for n in getattr(workload.pins(role), name) or ()]
    if name == "concurrency":
        return sorted({*CONCURRENCIES, *own})
    pinned = filter(instance.given, (f"{workload.key}.{each}.{name}" for each in (group, "layout")))
    job = jobs_of(instance.changed(dict.fromkeys(pinned)))[instance.workloads.index(workload)]
    assert isinstance(job, ServingJob)
    pools = product(roles, filter(job.runs_on, instance.servers))
    layouts = (each for role, server in pools for each in launchable_layouts(job, role, server))
    return sorted({*own, *(getattr(layout, name) for layout in layouts)}) or [1]


def _training(workload: Training) -> dict[str, Any]:
    llm, batches = workload.llm, workload.global_batches
    most = {
        "tp": min(llm.common_heads, 64),
        "pp": min(llm.layers, 64),
        "dp": batches[-1],
        "cp": 16,
        "ep": llm.experts.count if llm.experts else 1,
        "es": 8 if llm.experts else 1,
        "micro_batch": 8,
        "interleave": 8,
    }
    layout: dict[str, Any] = {}
    for name, top in most.items():
        powers = [2**n for n in range(top.bit_length())]
        even = {"tp": llm.common_heads, "ep": top}.get(name, 0)  # what the degree must divide
        usual = (degree for degree in powers if even % degree == 0)
        layout[name] = sorted({*usual, *(getattr(workload.layout, name) or ())})
    layout |= SWITCHES | {  # of the sets, only none, each member and the whole
        "offload": ("none", *OFFLOADS, "+".join(OFFLOADS)),
        "overlap": ("none", *OVERLAPS, "+".join(OVERLAPS)),
    }
    return {
        "dtype": ("bf16", "fp8"),
        "global_batch": sorted({max(batches[0] // 2, 1), *batches, batches[-1] * 2}),
        **{f"layout.{name}": values for name, values in layout.items()},
    }
