"""The keys of a serving workload."""

from typing import Annotated, Any, Literal, get_args

from fabricopt.fleet.keys import WorkloadKeys
from fabricopt.instance import quantities as q
from fabricopt.instance.fields import Section, group, setting
from fabricopt.instance.readers import amount, choice, word
from fabricopt.instance.values import (
    Counts,
    Degrees,
    Efficiency,
    Either,
    Seconds,
    read_dtype,
    read_weight_dtype,
)
from fabricopt.traffic.keys import Length, PrefixReuse, TraceKey
from fabricopt.traffic.trace import Trace
from fabricopt_models.hardware.parts import Dtype
from fabricopt_models.llm.checkpoint import WeightDtype
from fabricopt_models.serving.rules import Engine

KvOffloadName = Literal["none", "host", "storage"]
KV_OFFLOADS: tuple[KvOffloadName, ...] = get_args(KvOffloadName)


def _percentile(latency: str, percent: int, example: str) -> Any:
    meaning = f"the {latency.upper()} that {percent}% of requests stay within"
    return setting(meaning, key=f"{latency}_p{percent}", example=example)


class Slo(Section):
    tpot_s: Seconds = setting("mean time per output token, at most", key="tpot", example="40 ms")
    ttft_s: Seconds = setting("mean time to the first token, at most", key="ttft", example="2 s")
    tpot_p50_s: Seconds = _percentile("tpot", 50, "50 ms")
    tpot_p90_s: Seconds = _percentile("tpot", 90, "50 ms")
    tpot_p95_s: Seconds = _percentile("tpot", 95, "50 ms")
    tpot_p99_s: Seconds = _percentile("tpot", 99, "50 ms")
    ttft_p50_s: Seconds = _percentile("ttft", 50, "4 s")
    ttft_p90_s: Seconds = _percentile("ttft", 90, "4 s")
    ttft_p95_s: Seconds = _percentile("ttft", 95, "4 s")
    ttft_p99_s: Seconds = _percentile("ttft", 99, "4 s")

    @property
    def limits_s(self) -> dict[str, float]:
        """Those that are given, by their keys."""
        return {name.removesuffix("_s"): limit for name, limit in self if limit}

    @property
    def percentile_keys(self) -> list[str]:
        return [key for key in self.limits_s if "_p" in key]


class Speculative(Section):
    draft_tokens: Annotated[int, amount(q.COUNT.within(1, 16))] = setting(
        "tokens drafted per step, 1 to 16", ..., example=1
    )
    acceptance: Annotated[float, amount(q.SHARE)] = setting(
        "share of the drafted tokens that is accepted", ..., example="85%"
    )


class PoolPins(Section):
    """The layout choices of one pool. None leaves a choice to the solver."""

    tp: Degrees = setting("tensor parallelism")
    pp: Degrees = setting("pipeline stages")
    dp: Degrees = setting("attention replicas inside one model replica")
    ep: Degrees = setting("expert parallelism")
    es: Degrees = setting("GPUs that share one expert")
    cp: Degrees = setting("GPUs of a TP group that split each request's cache along the sequence")
    concurrency: Counts = setting("requests in flight per replica", example=64)


class LayoutKeys(PoolPins):
    prefill: PoolPins | None = setting("the layout of the prefill pool alone")
    decode: PoolPins | None = setting("the layout of the decode pool alone")


class ServingKeys(WorkloadKeys):
    dtype: Annotated[WeightDtype | None, read_weight_dtype] = setting(
        "how the weights are stored; a GPU that lacks this arithmetic computes in BF16",
        unset="the checkpoint's",
        why="it needs no conversion",
    )
    kv_dtype: Annotated[Dtype | None, read_dtype] = setting(
        "precision of the KV cache; servers on which no engine has it are left out",
        unset="`bf16`, or `fp8` for compressed attention, which was trained with it",
        why="a smaller cache is a trade of accuracy for you to make",
    )
    engine: Annotated[
        tuple[Engine, ...] | None, choice(word(*get_args(Engine), tensorrt_llm="trtllm"))
    ] = setting(
        "keeps to layouts that it can launch; `trtllm` leaves out AMD servers",
        unset="a layout that vLLM or SGLang can launch",
    )
    input_tokens: Length = setting(
        "length of a prompt: its mean, or its [mean and p99](traffic.md#a-mean-and-a-p99)",
        unset="required, unless there is a `trace`",
        example=4000,
    )
    output_tokens: Length = setting(
        "length of a reply, in the same way",
        unset="required, unless there is a `trace`",
        example=1000,
    )
    trace: TraceKey = setting(
        "a [request trace](traffic.md), relative to the instance, in place of the lengths; it "
        "gives the load too, unless one is stated"
    )
    prefix_reuse: PrefixReuse = setting(
        "share of prompt tokens that an unlimited cache would hit, up to 99.9%; the design counts "
        "on the [hits](traffic.md#prefix-reuse) that its cache gives"
    )
    kv_offload: Annotated[tuple[KvOffloadName, ...] | None, choice(word(*KV_OFFLOADS))] = setting(
        "how far from GPU memory [prefixes are kept](tails.md#the-prefix-cache): `none`, `host` "
        "memory, or `storage` as well",
        unset="host memory where it adds hits, and storage where that pays",
    )
    requests_per_s: Annotated[float | None, amount(q.REQUEST_RATE)] = setting(
        "its load in its busiest period, in place of `demand`",
        unset="with a `trace`, its [own rate](traffic.md#the-rate-of-a-trace)",
    )
    max_context: Annotated[int | None, amount(q.SEQUENCE.within(1, 2 * q.SEQUENCE.high))] = setting(
        "the longest request that must fit and that the engine admits; at least input + output",
        unset="the model's [positions](engines.md#the-context-limit)",
    )
    slo: Slo = group("upper bounds on the latencies", Slo)
    memory_fraction: Efficiency = setting(
        "share of GPU memory that the engine may use", 0.9, why="leaves room for the runtime"
    )
    disaggregated: Either = setting("separate prefill and decode pools")
    overlap: Either = setting("dual-batch overlap")
    speculative: Speculative | None = setting("speculative decoding, which is off unless given")
    layout: LayoutKeys = group("pins on the parallel layout", LayoutKeys)

    @property
    def load_tokens_per_s(self) -> float:
        if self.demand or not self.requests_per_s:
            return self.demand or 0.0
        if isinstance(self.trace, Trace):
            return self.requests_per_s * self.trace.traffic.output_tokens
        assert self.output_tokens
        return self.requests_per_s * self.output_tokens.mean
