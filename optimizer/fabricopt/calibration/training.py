"""Rows of measured training runs: each a model, a machine and a layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fabricopt.calibration.constants import Calibration
from fabricopt.calibration.hardware import fabric_of, server_with
from fabricopt.calibration.kind import Measurement, Predictor, RowKind
from fabricopt.calibration.records import Record, Refusal
from fabricopt.calibration.training_software import TUNED_EXPERTS_FROM, Release, release_of
from fabricopt.checkpoints.dimensions import llm_from_inline
from fabricopt.checkpoints.lookup import catalog_llms
from fabricopt.files.reading import errors_at
from fabricopt_models.arrays import Floats, ceil_div
from fabricopt_models.hardware.parts import Dtype, Server
from fabricopt_models.llm import Llm
from fabricopt_models.llm.attention import Attention
from fabricopt_models.network.collectives import Links
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.training.job import JobFigures, job_of
from fabricopt_models.training.layout import SWITCHES, Layouts, Sharding, TrainingLayout
from fabricopt_models.training.memory import memory_of
from fabricopt_models.training.routes import Routes, groups_of, routes_of
from fabricopt_models.training.rules import indivisible
from fabricopt_models.training.speeds import Software, fitted_speeds
from fabricopt_models.training.split import Split
from fabricopt_models.training.timing import parts_of
from fabricopt_models.training.traffic import Traffic
from fabricopt_models.training.work import work_of

T = TypeVar("T", bound=tuple[Any, ...])

RECENT_YEAR = 2026  # software for experts has changed too fast for older runs to say much
UNSEEN = "MoE, family held out"  # a class that only the shipped evidence has

_DTYPES: dict[str, Dtype] = {"bf16": "bf16", "fp16": "bf16", "fp8": "fp8", "mxfp8": "fp8"}
_SHARDINGS: dict[str, Sharding] = {"optimizer": "zero-1", "zero-3": "fsdp"}
_SHARDINGS |= {name: name for name in SWITCHES["sharding"]}
_SHARDINGS |= {name.replace("-", ""): way for name, way in _SHARDINGS.items()}
_SIZES = ("kv_heads", "ffn_hidden", "vocab", "head_dim")
_EXPERT_SIZES = ("experts", "top_k", "expert_ffn_hidden", "shared_experts", "dense_layers")


@dataclass(frozen=True, kw_only=True)
class TrainingMeasurement(Measurement):
    llm: Llm
    year: float
    job: JobFigures
    software: Software
    layout: TrainingLayout
    server: Server
    profile: Profile


def read(record: Record) -> TrainingMeasurement:
    llm, server, release = _llm(record), _server(record), release_of(record)
    if (dtype := _DTYPES.get(record.text("dtype").casefold() or "bf16")) is None:
        raise Refusal(f"training in {record.text('dtype')} is not modelled, only bf16 and fp8.")
    if not server.gpu.flops(dtype):
        raise Refusal(f"the {server.gpu.id} has no {dtype}.")
    sequence, layout = record.count("sequence"), _layout(record, llm, server, release)
    if sentence := indivisible(llm, sequence, layout):
        raise Refusal(sentence[0].lower() + sentence[1:])
    # Benchmark recipes keep their gradients in 16 bits, where a design keeps them in 32. They
    # also fill the memory to the brim, where a design keeps a margin.
    job = job_of(llm, dtype, sequence, server)._replace(
        gradient_bytes=2, memory_limit_bytes=server.gpu.memory_bytes
    )
    if release.year < TUNED_EXPERTS_FROM:
        job = job._replace(expert_kernels=0.0)
    layout, recomputed_experts = _with_enough_recompute(record, job, layout)
    gbps = record.number("nic_gbps_per_gpu", server.nic_gbps_per_gpu)
    return TrainingMeasurement(
        measured=record.measured("tokens_per_s_per_gpu", "step_time_s"),
        # Trials and proxies of one model differ in depth, so depth does not tell models apart.
        group=(
            llm.hidden,
            llm.common_heads,
            llm.experts.count if llm.experts else 0,
            server.gpu.id,
        ),
        classes=classes_of(llm, server, release.year, eager=bool(release.software.eager)),
        traits=traits_of(llm, sequence, layout),
        llm=llm,
        year=release.year,
        job=job,
        software=release.software._replace(recomputed_experts=float(recomputed_experts)),
        layout=layout,
        server=server,
        profile=fabric_of(record, server, gbps),
    )


def classes_of(
    llm: Llm, server: Server, year: float = RECENT_YEAR, *, eager: bool = False
) -> tuple[str, ...]:
    """The classes that a run belongs to, the narrowest first."""
    kind = _kind(llm)
    if eager:
        return f"{kind}, plain PyTorch", kind
    if llm.experts and year < RECENT_YEAR:
        return "MoE, Megatron before 2026", kind
    family = "MoE, Megatron from 2026" if llm.experts else "dense, Megatron"
    return f"{family}, {server.gpu.id}", family, kind


def traits_of(llm: Llm, sequence: int, layout: TrainingLayout) -> dict[str, float]:
    degrees = {f"{_kind(llm)} {x}": getattr(layout, x) for x in ("tp", "pp", "cp", "ep", "es")}
    return {f"{_kind(llm)} GPUs": layout.gpus} | size_traits(llm, sequence) | degrees


def size_traits(llm: Llm, sequence: int) -> dict[str, float]:
    """The traits that no layout changes."""
    return {f"{_kind(llm)} parameters": llm.total_params, f"{_kind(llm)} sequence": sequence}


def _kind(llm: Llm) -> str:
    return "MoE" if llm.experts else "dense"


def _llm(record: Record) -> Llm:
    inline: dict[str, Any] = {name: record.count(name) for name in ("layers", "hidden", "heads")}
    names = _SIZES + _EXPERT_SIZES * (record.count("experts", 0, zero=True) > 1)
    inline |= {name: size for name in names if (size := record.count(name, 0, zero=True))}
    if record.has("gated_ffn"):
        inline["gated_ffn"] = record.flag("gated_ffn")
    if record.word("attention", ("gqa", "mha", "mqa", "mla"), "gqa") == "mla":
        inline["attention"] = "mla"
    with errors_at(record.where):
        llm = llm_from_inline(inline)
        return llm_from_inline(inline | _unstated(llm)) if llm.experts else llm


def _unstated(llm: Llm) -> dict[str, Any]:
    """What a row has no columns for, from the catalog's model with layers of the same shape.

    Otherwise the constants would make up for it, and a design of that model would count it twice.
    """

    def shape(each: Llm) -> tuple[int, ...]:
        return each.hidden, each.common_heads, each.moe.top_k, each.moe.ffn_hidden

    like = next((each for each in catalog_llms().values() if shape(each) == shape(llm)), llm)
    found: dict[str, Any] = {"expert_biases": like.moe.biases}
    if like.moe.count == llm.moe.count:
        found |= {"expert_groups": like.moe.groups, "top_groups": like.moe.top_groups}
    for each in like.attention:
        layers = each.layers * llm.layers // like.layers
        if each.window and layers and isinstance(llm.groups[0], Attention):
            found |= {"window": each.window, "window_layers": layers}
    return found


def _server(record: Record) -> Server:
    server = server_with(record.text("gpu"))
    domain = record.count("scale_up_domain", server.gpus)
    return replace(server, gpus=domain, nics=domain, study=None)


def _layout(record: Record, llm: Llm, server: Server, release: Release) -> TrainingLayout:
    """What a row leaves out is set as a tuned run of its generation would have it."""
    tp, pp, cp, ep, micro_batch = (
        record.count(name, 1) for name in ("tp", "pp", "cp", "ep", "micro_batch")
    )
    gpus, batch = record.count("gpus"), record.count("global_batch")
    dp = record.count("dp", max(1, gpus // (tp * pp * cp)))
    if tp * pp * dp * cp != gpus:
        raise Refusal(f"tp {tp} x pp {pp} x dp {dp} x cp {cp} is not the {gpus:,} GPUs.")
    micro_batches = batch // (dp * micro_batch)
    deepest = ceil_div(llm.layers, pp) if pp > 1 and micro_batches % pp == 0 else 1
    interleave = record.count("interleave", deepest) if pp > 1 else 1
    sequence_parallel = tp > 1 and record.flag("sequence_parallel", release.overlaps)
    sharding = _SHARDINGS[record.word("sharding", _SHARDINGS, "optimizer")]
    paired = pp == 1 or interleave > 1 or not record.has("interleave")
    # Recipes hide the exchange inside a domain only since their expert kernels were fused.
    paired &= ep > server.gpus or bool(release.software.fused_experts)
    paired &= not release.software.early_experts
    overlapped = {
        "tp": release.overlaps and sequence_parallel,
        "dp": release.overlaps_fsdp if sharding == "fsdp" else release.overlaps,
        "ep": release.overlaps and ep > 1 and micro_batches > 1 and paired,
    }
    # A run on a power of two GPUs uses a power of two in each rack.
    whole = 2 ** (server.gpus.bit_length() - 1)
    return TrainingLayout(
        tp=tp,
        pp=pp,
        dp=dp,
        cp=cp,
        ep=ep,
        es=record.count("expert_tp", 1) if llm.experts else 1,
        global_batch=batch,
        micro_batch=micro_batch,
        interleave=interleave,
        sequence_parallel=sequence_parallel,
        recompute=record.word("recompute", SWITCHES["recompute"], "none"),
        sharding=sharding,
        offload=(),
        overlap=tuple(name for name in SWITCHES["overlap"][-1] if overlapped[name]),
        fusion=release.fused,
        tp_collective="reduce-scatter" if sequence_parallel else "all-reduce",
        in_network=False,
        idle_per_domain=server.gpus - whole if gpus > server.gpus and gpus % whole == 0 else 0,
    )


def _with_enough_recompute(
    record: Record, job: JobFigures, layout: TrainingLayout
) -> tuple[TrainingLayout, bool]:
    """The layout with the least recompute or offload that fits, of those that the row allows.

    No column tells of offload, and sources use `selective` for anything up to whole blocks. The
    flag says that it must take in the whole experts.
    """
    ways = SWITCHES["recompute"][SWITCHES["recompute"].index(layout.recompute) :]
    if record.text("recompute").casefold() == "none":
        tried = [layout, *[layout._replace(offload=("activations",))] * (layout.pp == 1)]
    else:
        tried = [layout._replace(recompute=way) for way in ways]
    layouts = Layouts.of(tried)
    memory = memory_of(job, layouts, Split(job, layouts))
    if not memory.fits.any():
        needed_gb = sum(each[-1] for each in memory.by_use.values()) / 1e9
        limit_gb = job.memory_limit_bytes / 1e9
        raise Refusal(f"it needs {needed_gb:,.1f} GB of memory on a GPU that has {limit_gb:.1f}.")
    least = tried[memory.fits.argmax()]
    if least.recompute != "full" or layout.recompute == "full":
        return least, False
    # A GPU that recomputes its experts keeps none of their tokens.
    lighter = memory_of(job._replace(top_k=0), layouts, Split(job, layouts))
    if layout.recompute == "selective" or lighter.fits[-2]:
        return tried[-2], True
    return least, False


def predictor(runs: Sequence[TrainingMeasurement], start: Calibration) -> Predictor:
    """All runs go through the model at once, with an array entry for each."""
    job, software = _joined([run.job for run in runs]), _joined([run.software for run in runs])
    layouts = Layouts.of(run.layout for run in runs)
    split = Split(job, layouts)
    memory, groups = memory_of(job, layouts, split), groups_of(job, layouts, split)
    routes = _joined([_routes(run, start) for run in runs])
    tokens_per_gpu = layouts["global_batch"] * job.sequence / layouts.gpus

    def predict(calibration: Calibration) -> dict[str, Floats]:
        speeds = fitted_speeds(job, calibration.training, software)
        work = work_of(job, speeds, layouts, split, memory)
        traffic = Traffic(job, speeds, layouts, split, groups)
        step_s = np.asarray(sum(parts_of(job, speeds, split, work, traffic, routes).values()))
        return {"tokens_per_s_per_gpu": tokens_per_gpu / step_s, "step_time_s": step_s}

    return predict


def _routes(run: TrainingMeasurement, calibration: Calibration) -> Routes:
    layouts = Layouts.of([run.layout])
    groups = groups_of(run.job, layouts, Split(run.job, layouts))
    return routes_of(Links(run.server, run.profile, calibration.collectives), layouts, groups)


def _joined(each: Sequence[T]) -> T:
    return type(each[0])(*(np.hstack(values) * 1.0 for values in zip(*each, strict=True)))


KIND = RowKind(
    name="training", columns=("global_batch", "sequence"), read=read, predictor=predictor
)
