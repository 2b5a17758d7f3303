"""A serving workload, with the defaults that depend on its model filled in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from fabricopt.fleet.degrees import launchable
from fabricopt.fleet.workload import Workload, note_if_too_long
from fabricopt.instance.document import Document
from fabricopt.instance.hints import either, listed, part_ids
from fabricopt.serving.keys import (
    KV_OFFLOADS,
    KvOffloadName,
    LayoutKeys,
    PoolPins,
    ServingKeys,
    Slo,
    Speculative,
)
from fabricopt.text import count
from fabricopt.traffic.trace import Trace
from fabricopt_models.arrays import ceil_div, divisors
from fabricopt_models.hardware.parts import Dtype, Server
from fabricopt_models.llm import Llm
from fabricopt_models.serving.cache_formats import default_kv_dtype
from fabricopt_models.serving.engines import broken_rules, refusal, stopping_rules
from fabricopt_models.serving.menu import spare_tp
from fabricopt_models.serving.rules import BOTH, Engine, shared_heads, splits_heads
from fabricopt_models.serving.setting import Setting
from fabricopt_models.traffic.stated import StatedTraffic
from fabricopt_models.traffic.traffic import Traffic

P = TypeVar("P", bound=PoolPins)

REQUESTS_IN_CONTEXT = 4  # the default limit, for a model whose own is unknown


@dataclass(frozen=True, kw_only=True)
class Serving(Workload):
    kv_dtype: Dtype
    engines: tuple[Engine, ...] | None
    traffic: Traffic
    kv_offload: tuple[KvOffloadName, ...]
    max_context: int
    context_is_given: bool
    slo: Slo
    memory_fraction: float
    disaggregated: bool | None
    overlap: bool | None
    speculative: Speculative | None
    layout: LayoutKeys

    @classmethod
    def from_keys(
        cls, keys: ServingKeys, key: str, share: float, llm: Llm, document: Document
    ) -> Self:
        given = {"prefill": keys.layout.prefill, "decode": keys.layout.decode}
        pools = {role: pins for role, pins in given.items() if pins and pins.written()}
        if pools and keys.disaggregated is False:
            raise document.error(
                f"{key}.layout.{next(iter(pools))}",
                "a layout per pool needs separate pools, but `disaggregated` is false. "
                "Set it to true, or move these keys up to `layout`.",
            )

        def checked(pins: P, place: str) -> P:
            _check_cp(pins.cp, pins.tp or keys.layout.tp, f"{key}.{place}.cp", llm, document)
            pins_dp = bool(pins.dp or keys.layout.dp)
            return launchable(pins, f"{key}.{place}", llm, document, document.notes, pins_dp)

        layout = checked(keys.layout, "layout")
        by_pool = {role: checked(pins, f"layout.{role}") for role, pins in pools.items()}
        max_context = _max_context(keys, key, llm, document)
        traffic = _traffic(keys, max_context)
        return cls(
            key=key,
            share=share,
            llm=llm,
            name=keys.name or llm.name,
            dtype=keys.dtype or llm.checkpoint.dtype,
            kv_dtype=keys.kv_dtype or default_kv_dtype(llm),
            engines=keys.engine,
            traffic=traffic,
            kv_offload=_kv_offload(keys, key, llm, traffic.prefix_reuse, document),
            max_context=max_context,
            context_is_given=keys.max_context is not None,
            slo=keys.slo,
            memory_fraction=keys.memory_fraction,
            disaggregated=True if pools else keys.disaggregated,
            overlap=keys.overlap,
            speculative=keys.speculative,
            layout=layout.model_copy(update=by_pool),
        )

    def filled_in(self) -> dict[str, Any]:
        pools = {} if self.disaggregated is None else {"disaggregated": self.disaggregated}
        return super().filled_in() | {"kv_dtype": self.kv_dtype} | pools

    @property
    def input_tokens(self) -> float:
        return self.traffic.input_tokens

    @property
    def output_tokens(self) -> float:
        return self.traffic.output_tokens

    @property
    def requests_per_s(self) -> float | None:
        """At its peak, if it has a load."""
        return self.load.peak_tokens_per_s / self.output_tokens if self.load else None

    @property
    def searched_engines(self) -> tuple[Engine, ...]:
        """TensorRT-LLM counts only when it is named, since its rules come from its docs alone."""
        return self.engines or BOTH

    def setting(self, server: Server) -> Setting:
        speculative = self.speculative is not None
        return Setting.of(self.llm, self.dtype, self.kv_dtype, speculative, server)

    def pins(self, role: str) -> PoolPins:
        """The layout choices of the `colocated`, `prefill` or `decode` pool."""
        layout = self.layout
        own = {"colocated": None, "prefill": layout.prefill, "decode": layout.decode}[role]
        choices = {name: getattr(layout, name) for name in PoolPins.model_fields}
        if role == "prefill":
            choices |= {"concurrency": None, "cp": None}  # which say nothing of a prefill pool
        if own:
            choices |= {name: values for name, values in own if values}
        return PoolPins.model_construct(None, **choices)

    def usable_servers(self, servers: tuple[Server, ...], document: Document) -> tuple[Server, ...]:
        """Leaves out the servers on which none of its engines can load the model."""
        engines, kept = self.searched_engines, []
        refused: dict[str, list[Server]] = {}  # by the reason
        for server in servers:
            stopping = stopping_rules(engines, broken_rules(self.setting(server), {}))
            if stopping.keys() == set(engines):
                refused.setdefault(refusal(stopping), []).append(server)
                key = f"{self.key}.{stopping[engines[0]].key}"
            else:
                kept.append(server)
        if not kept:
            names = " and ".join(engines) + (" do" if len(engines) > 1 else " does")
            causes = " ".join(
                f"{names} not run this on {part_ids(each)}. {why}" for why, each in refused.items()
            )
            raise document.error(key, f"{causes} Change {key}, or hardware.server.")
        document.notes.extend(f"Left out {part_ids(each)}. {why}" for why, each in refused.items())
        return tuple(kept)


def _check_cp(
    cps: Sequence[int] | None, tps: Sequence[int] | None, key: str, llm: Llm, document: Document
) -> None:
    """Against the model's shape. What each engine adds to this is in its rules."""
    usable = [tp for tp in tps or divisors(shared_heads(llm)) if splits_heads(llm, tp)]
    allowed = sorted({cp for tp in usable for cp in divisors(spare_tp(llm, tp))})
    if not cps or not allowed or set(cps) & set(allowed):
        return
    kv_heads = max((each.cached_heads for each in llm.attention), default=0)
    raise document.error(
        key,
        f"{listed(cps)} cannot launch: cp must divide the GPUs of a TP group that would hold the "
        f"same KV head. {llm.name} has {count(kv_heads, 'KV head')}, and tp is at most "
        f"{max(usable)}. Use {either(allowed)}.",
    )


def _traffic(keys: ServingKeys, max_context: int) -> Traffic:
    if isinstance(keys.trace, Trace):
        return keys.trace.traffic
    assert keys.input_tokens and keys.output_tokens
    lengths = keys.input_tokens, keys.output_tokens
    return StatedTraffic.within(max_context, *lengths, keys.prefix_reuse or 0.0)


def _kv_offload(
    keys: ServingKeys, key: str, llm: Llm, reuse: float, document: Document
) -> tuple[KvOffloadName, ...]:
    """Those of the listed tiers that can be had."""
    if reuse and llm.recurrent:
        document.notes.append(
            f"The prefixes that repeat are not counted as hits: {llm.name} has recurrent layers, "
            "whose cache is not modelled. If you have measured hits, set storage.kv_cache_hit_rate."
        )
    obstacles = {
        "no prefix repeats without prefix_reuse, or a trace with hash_ids": (not reuse, "host"),
        "a model with recurrent layers has no prefix cache": (bool(llm.recurrent), "host"),
        "an FP4 cache stays in GPU memory": (keys.kv_dtype == "fp4", "host"),
        "trtllm shares no cache through storage": ("trtllm" in (keys.engine or ()), "storage"),
    }
    allowed = keys.kv_offload or KV_OFFLOADS
    for cause, (applies, first) in obstacles.items():
        possible = KV_OFFLOADS[: KV_OFFLOADS.index(first)] if applies else KV_OFFLOADS
        if not (allowed := tuple(each for each in allowed if each in possible)):
            raise document.error(f"{key}.kv_offload", f"{cause}. Leave this key out.")
    return allowed


def _least_context(keys: ServingKeys) -> tuple[int, str]:
    """The tokens that the limit must admit, and what they are."""
    if isinstance(keys.trace, Trace):
        return keys.trace.longest_tokens, "the trace's longest request"
    assert keys.input_tokens and keys.output_tokens
    is_fixed = all(each.p99 == each.mean for each in (keys.input_tokens, keys.output_tokens))
    what = "the mean request" if is_fixed else "a p99 request"
    return keys.input_tokens.p99 + keys.output_tokens.p99, what


def _max_context(keys: ServingKeys, key: str, llm: Llm, document: Document) -> int:
    least, what = _least_context(keys)
    positions = llm.max_positions or 0
    # Position scaling, such as YaRN, stretches a model's limit by a whole factor.
    usual = ceil_div(least, positions) * positions if positions else REQUESTS_IN_CONTEXT * least
    longest = keys.max_context or usual
    if longest < least:
        raise document.error(
            f"{key}.max_context",
            f"{longest:,} is less than {what} of {least:,} tokens, input plus output. "
            f"Raise it to at least {least:,}, or leave it out.",
        )
    note_if_too_long("Requests", keys.max_context or least, llm, document)
    return longest
