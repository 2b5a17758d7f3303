"""How far a layout lies from any that has been measured, and the discount for that.

A search picks the layout on which the model errs most on the fast side, and the model errs most
where nothing checks it. So an untried layout must gain more than its discount to be chosen.
"""

from collections.abc import Iterator

import numpy as np

from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.hardware.parts import Server
from fabricopt_models.llm import Llm
from fabricopt_models.serving.layout import Layouts, Role
from fabricopt_models.serving.service import Service

USUAL_TP = 8
LARGE_REPLICAS = (64, 256)  # in GPUs
ANY_RUN = "serving"  # stands in for a technique, in what every run shows


def techniques(role: Role, layouts: Layouts) -> dict[str, Bools]:
    """Whatever takes more of an engine than plain TP in a shared pool, as a warning names it."""
    ranks, pool = layouts.dp > 1, "shared" if role == "colocated" else role
    return {
        "separate pools": np.full_like(ranks, role != "colocated"),
        f"attention DP in a {pool} pool": ranks,
        f"attention DP with sharded experts in a {pool} pool": ranks & (layouts.es > 1),
        "attention DP over TP groups": ranks & (layouts.tp > 1),
        "overlap without attention DP": ~ranks & (layouts.overlap > 0),
        "a replica across servers": layouts.gpus > layouts.piece,
        **{f"a replica of {gpus} GPUs or more": layouts.gpus >= gpus for gpus in LARGE_REPLICAS},
        f"TP beyond {USUAL_TP}": layouts.tp > USUAL_TP,
        "a pipeline": layouts.pp > 1,
        "a cache split by cp": layouts.cp > 1,
    }


def kind_of(llm: Llm) -> str:
    """Models of one kind run the same kernels, whatever their size."""
    layers = {each.title for each in llm.groups}
    layers |= {each.sparse.title for each in llm.attention if each.sparse}
    layers |= {"sliding windows"} if llm.window else set()
    return f"{'an MoE' if llm.experts else 'a dense model'} with {' and '.join(sorted(layers))}"


def generation_of(server: Server) -> str:
    gpu = server.gpu
    narrowest = "FP4" if gpu.fp4_flops else "FP8" if gpu.fp8_flops else "BF16"
    return f"{gpu.vendor} {'racks' if server.box.nodes > 1 else 'servers'} with {narrowest}"


def precedents(technique: str, llm: Llm, server: Server) -> tuple[str, ...]:
    """What a run with this technique shows, from the broadest claim to the narrowest."""
    kind, generation = kind_of(llm), generation_of(server)
    return (
        technique,
        f"{technique}, for {kind}",
        f"{technique}, on {generation}",
        f"{technique}, for {kind}, on {generation}",
    )


def shown_by(llm: Llm, server: Server, role: Role, layouts: Layouts) -> Iterator[str]:
    """The precedents that measured runs of these layouts set."""
    yield from precedents(ANY_RUN, llm, server)
    for technique, used in techniques(role, layouts).items():
        if used.any():
            yield from precedents(technique, llm, server)


def missing_share(technique: str, service: Service, server: Server) -> float:
    wanted = precedents(technique, service.llm, server)
    return sum(each not in service.precedents for each in wanted) / len(wanted)


def untried(service: Service, server: Server, role: Role, layouts: Layouts) -> dict[str, Floats]:
    """For each technique, the share of its precedents that is missing, where a layout uses it."""
    if server.traits.is_idealised:  # a study assumes its speeds
        return {}
    return {
        technique: np.where(used, share, 0.0)
        for technique, used in techniques(role, layouts).items()
        if used.any() and (share := missing_share(technique, service, server))
    }


def discount(service: Service, server: Server, role: Role, layouts: Layouts) -> Floats:
    """The share of each layout's best predicted throughput that a design does not count on."""
    shares = untried(service, server, role, layouts).values()
    distance = np.sqrt(sum((each**2 for each in shares), np.zeros_like(layouts.dp)))
    return np.asarray(1 - (1 - service.constants.untried_discount) ** distance)
