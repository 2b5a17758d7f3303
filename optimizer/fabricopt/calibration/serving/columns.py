"""The columns of a serving row: its model and requests, its layouts and its measurements."""

import re
from typing import get_args

import numpy as np

from fabricopt.calibration.llms import llm_named
from fabricopt.calibration.records import Record, Refusal
from fabricopt.calibration.serving.runs import RATE
from fabricopt_models.hardware.parts import Dtype
from fabricopt_models.llm import Llm
from fabricopt_models.llm.checkpoint import WeightDtype
from fabricopt_models.serving.layout import Layout, Role
from fabricopt_models.serving.menu import spare_tp
from fabricopt_models.serving.rules import Engine, splits_heads
from fabricopt_models.serving.service import Service

MOST_GPUS = 65_536
MOST_DRAFT_TOKENS = 64
_DTYPES: dict[str, Dtype] = {
    **dict.fromkeys(("bf16", "bfloat16", "fp16", "float16"), "bf16"),
    **dict.fromkeys(("fp8", "fp8_e4m3", "fp8_e5m2"), "fp8"),
    **dict.fromkeys(("fp4", "nvfp4", "mxfp4"), "fp4"),
}
_WEIGHT_DTYPES: dict[str, WeightDtype] = {
    **_DTYPES,
    **dict.fromkeys(("int4", "w4a16", "awq", "gptq"), "int4"),
    **dict.fromkeys(("int8", "w8a16"), "int8"),
}


def service_of(record: Record, role: Role) -> Service:
    dtype = _WEIGHT_DTYPES[record.word("dtype", _WEIGHT_DTYPES, None)]
    kv_dtype = _kv_dtype(record, "bf16" if dtype == "bf16" else "fp8")
    shares = {"acceptance": np.nan, "prefix_hit_rate": 0.0}
    for column in filter(record.has, shares):
        shares[column] = record.number(column, zero=True)
        if shares[column] > (1 if column == "acceptance" else 0.999):
            raise record.error(column, f"{record.text(column)!r} is too high. Write 80% as 0.8.")
    if (draft_tokens := record.count("mtp", 0, zero=True)) > MOST_DRAFT_TOKENS:
        raise record.error("mtp", f"{draft_tokens} is too many. Give the draft tokens of a step.")
    engine = record.text("engine").casefold()
    return Service(
        dtype=dtype,
        kv_dtype=kv_dtype,
        trtllm=bool(re.search("trt|tensorrt", engine)),
        streams_late=bool(re.search("trt|tensorrt|sglang", engine)),
        input_tokens=record.number("input_tokens"),
        output_tokens=record.number("output_tokens", 1 if role == "prefill" else None),
        draft_tokens=draft_tokens,
        acceptance=shares["acceptance"],
        prefix_hit_rate=shares["prefix_hit_rate"],
        llm=llm_named(record),
    )


def _kv_dtype(record: Record, default: Dtype) -> Dtype:
    typed = record.text("kv_dtype").casefold()
    if re.match(r"int\d", typed):
        raise Refusal(f"kv_dtype {typed} is not modelled: only bf16, fp8 and fp4 are.")
    if typed == "auto":  # the engines' word for an unquantised cache
        return "bf16"
    return _DTYPES[record.word("kv_dtype", _DTYPES, default)]


def layout_of(record: Record, llm: Llm, prefix: str = "") -> Layout:
    """`prefix` starts the names of one pool's columns, in a row with a whole deployment."""
    pp, ep, cp = (record.count(prefix + name, 1) for name in ("pp", "ep", "cp"))
    tp = record.count(f"{prefix}tp")
    dp = record.count(f"{prefix}attention_dp", record.count(f"{prefix}dp", 1))
    if (gpus := tp * pp * dp) > MOST_GPUS:
        raise Refusal(f"a replica of {gpus:,} GPUs is beyond the model.")
    if not splits_heads(llm, tp):
        raise Refusal(f"the attention heads of {llm.name} do not split over {prefix}tp = {tp}.")
    if pp > llm.layers:
        raise Refusal(f"{llm.name} has {llm.layers} layers, fewer than {prefix}pp = {pp}.")
    if (spare := spare_tp(llm, tp)) % cp:
        raise Refusal(f"{prefix}cp = {cp} must divide the {spare} GPUs that share a KV head.")
    if not llm.experts:
        if ep > 1 or dp > 1:
            raise Refusal(
                f"{llm.name} has no experts, so {prefix}ep and {prefix}attention_dp must be 1."
            )
        return Layout(tp, pp, 1, 1, 1, False, cp=cp)
    if tp * dp % ep:  # it need not divide the experts, since deployments add redundant ones
        raise Refusal(f"{prefix}ep = {ep} must divide tp x attention_dp = {tp * dp}.")
    return Layout(tp, pp, dp, ep, tp * dp // ep, False, record.flag(f"{prefix}all_gather"), cp)


def overlaps_of(record: Record, layout: Layout, prefix: str) -> tuple[bool, ...]:
    """The settings of dual-batch overlap that the run may have had."""
    if column := next(filter(record.has, (f"{prefix}overlap", "overlap")), None):
        return (record.flag(column),)
    # The run did start, perhaps on another release, so this allows more than a design's rules.
    plain_tp = layout.tp > 1 and layout.dp == layout.ep == 1
    able = {"vllm": (layout.all_to_all or plain_tp) and layout.pp == 1, "sglang": layout.dp > 1}
    engine = record.text("engine").casefold()
    may = able.get(engine, False) if engine in get_args(Engine) else any(able.values())
    return (False, True) if may else (False,)


def measured_of(record: Record, role: Role) -> dict[str, float]:
    """A median stands in for a mean. A decode replica's TTFT is ignored: other GPUs spent it."""
    side = "input" if role == "prefill" else "output"
    columns = {
        "tpot_ms": ("tpot_ms", "tpot_mean_ms", "tpot_median_ms"),
        RATE: (f"{side}_tokens_per_s_per_gpu",),
        "ttft_ms": ("ttft_ms", "ttft_mean_ms", "ttft_median_ms"),
        "tpot_p99_ms": ("tpot_p99_ms",),
        "ttft_p99_ms": ("ttft_p99_ms",),
    }
    wanted = {"decode": ("tpot_ms", RATE), "prefill": (RATE,)}.get(role, columns)
    found = {name: record.measured(*columns[name]) for name in wanted}
    return {name: next(iter(values.values())) for name, values in found.items() if values}
