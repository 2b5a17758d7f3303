"""The kinds of serving run whose errors and ranges a calibration keeps."""

from fabricopt_models.hardware.parts import Server
from fabricopt_models.llm import Llm
from fabricopt_models.llm.attention import Attention
from fabricopt_models.llm.latent import LatentAttention
from fabricopt_models.serving.layout import Layout, Role
from fabricopt_models.serving.service import Service

WIDE_GPUS = 16
UNSEEN = "worst family held out"  # the class whose error a mechanism with no runs is given


def setup_of(service: Service, server: Server) -> str:
    return f"{service.llm.name} in {service.dtype}, {server.gpu.id}"


def unseen_setups_of(llm: Llm) -> str:
    """The class whose error is that of a model, GPU and precision which the fit never saw."""
    return f"setup held out, {'MoE' if llm.experts else 'dense'}"


def family_of(service: Service, layout: Layout) -> str:
    split = "attention DP" if layout.dp > 1 else "TP"
    return f"MoE by {split}" if service.llm.experts else "dense"


def classes_of(service: Service, server: Server, layout: Layout, role: Role) -> tuple[str, ...]:
    """The classes that a pool belongs to, the narrowest first."""
    family, gpu = family_of(service, layout), server.gpu
    wide = [f"{role}, {WIDE_GPUS} GPUs or more"] if layout.gpus >= WIDE_GPUS else []
    across = [f"{role}, across servers, {gpu.vendor}"] if layout.gpus > server.gpus else []
    return (
        *across,
        f"{role}, {family}, {gpu.id}",
        f"{family}, {gpu.id}",
        f"{family}, {gpu.vendor}",
        *wide,
        family,
        role,
        f"gpu {gpu.id}",
    )


def mechanisms_of(service: Service, server: Server, layout: Layout) -> list[str]:
    """What takes kernels of its own, named as a warning words it."""
    llm, stored = service.llm, service.stored
    found = [each.title for each in llm.groups if not isinstance(each, Attention | LatentAttention)]
    found += [each.sparse.title for each in llm.attention if each.sparse]
    what, weights = ("experts", stored.experts) if llm.experts else ("dense layers", stored.dense)
    has = {
        f"{weights.dtype.upper()} {what} with BF16 arithmetic": weights.is_widened(server.gpu),
        "sliding-window attention": llm.window,
        "latent experts": llm.moe.latent,
        "a cache split by cp": layout.cp > 1,
    }
    return list(dict.fromkeys([*found, *filter(has.get, has)]))


def traits_of(service: Service, layout: Layout, concurrency: float) -> dict[str, float]:
    """The figures that are compared with their measured range, named as a warning words them."""
    return {
        "input tokens": service.input_tokens,
        "billion parameters": round(service.llm.total_params / 1e9),
        "GPUs in a replica": layout.gpus,
        "GPUs in a tensor-parallel group": layout.tp,
        "pipeline stages": layout.pp,
        "draft tokens": service.draft_tokens,
        "requests on an attention rank": round(concurrency / layout.dp),
    }
