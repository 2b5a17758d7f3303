"""What one pass asks of a GPU, counted in bytes and FLOPs before any fitted constant applies."""

from collections.abc import Sequence
from copy import copy
from dataclasses import fields

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.hardware.parts import Gpu
from fabricopt_models.llm import Llm
from fabricopt_models.llm.attention import Attention
from fabricopt_models.llm.checkpoint import Format
from fabricopt_models.network.collectives import Links, Transfer
from fabricopt_models.serving.cache import cached_bytes, kv_bytes_per_request, state_bytes
from fabricopt_models.serving.layout import Layouts, stage_layers
from fabricopt_models.serving.service import Service
from fabricopt_models.serving.traffic import ACTIVATION_BYTES, pass_traffic
from fabricopt_models.serving.weights import layer_params

# An array with an entry for each layout, or one number for all. A flag is 0 or 1.
Values = Floats | float

LOGIT_BYTES = 4
SPARSE_KERNEL_HEADS = 64  # FlashMLA's sparse kernels pad fewer heads to this many
# Softmax limits attention over a prompt, so FP8 gains little (aiconfigurator 0.12.0's timings).
FP8_PROMPT_SPEEDUP = 1.2


class Work:
    """Numbers only, so that runs of different models and GPUs can be timed as one array."""

    def __init__(self, service: Service, layouts: Layouts, links: Links, *, prefill: bool) -> None:
        llm, gpu, traits = service.llm, links.server.gpu, links.server.traits
        moe, stored = llm.moe, service.stored
        uncached_tokens = max(service.input_tokens * (1 - service.prefix_hit_rate), 1)
        tokens = uncached_tokens if prefill else 1 + service.draft_tokens
        self.prefill: Values = prefill
        self.tokens_per_request: Values = tokens  # in one pass
        self.input_tokens: Values = service.input_tokens
        self.output_tokens: Values = service.output_tokens
        self.draft_tokens: Values = 0 if prefill else service.draft_tokens
        self.acceptance: Values = service.acceptance

        self.tp = layouts.tp
        self.dp = layouts.dp
        self.pp = layouts.pp
        self.ep = layouts.ep
        self.overlap = layouts.overlap
        # The largest stage's layers over the mean stage's.
        self.stage_stretch = stage_layers(llm, layouts.pp) * layouts.pp / llm.layers
        self.traffic = pass_traffic(service, layouts, links, prefill=prefill)

        # To hand a prompt's cache to another pool.
        self.transfer_s: Values = 0.0
        if prefill:
            prompt_bytes = kv_bytes_per_request(service, gpu, layouts, service.input_tokens)
            self.transfer_s = prompt_bytes / links.spine_bytes_per_s + links.fabric_latency_s

        self.layers: Values = llm.blocks / 2  # as if each had the usual two blocks
        self.expert_layers: Values = llm.expert_layers
        self.hidden_bytes: Values = llm.hidden * ACTIVATION_BYTES
        self.routed_bytes: Values = llm.expert_hidden * ACTIVATION_BYTES
        self.residual_streams: Values = llm.residual_streams
        # Weights and FLOPs outside the routed experts.
        parts = list(layer_params(llm, stored, layouts.tp))
        head_params = llm.head_params / layouts.tp
        self.layer_bytes = sum(each.bytes_per_param * params for each, params in parts)
        self.layer_flops = 2 * sum(params for _, params in parts)  # for each token
        self.head_bytes = head_params * stored.head.bytes_per_param
        self.logit_bytes: Values = LOGIT_BYTES * llm.head_params / llm.hidden
        self.head_flops = 2 * head_params
        # The cache that each request reads, and its arithmetic.
        attention = _attention(service, gpu, layouts, tokens, prefill)
        self.cache_bytes, self.attention_flops, self.sparse_flops = attention
        self.state_bytes, self.state_flops = _recurrence(llm, layouts.tp, tokens, prefill)
        self.experts: Values = moe.count
        self.top_k: Values = moe.top_k
        # One expert's shard, summed over all layers.
        expert_params = llm.routed_params / moe.count / layouts.es
        self.expert_bytes = expert_params * stored.experts.bytes_per_param
        self.expert_flops = 2 * expert_params
        self.expert_width = moe.ffn_hidden / layouts.es

        # The GPU's ratings, in bytes or FLOPs per second.
        self.memory_rate: Values = gpu.memory_bytes_per_s
        self.bf16_rate: Values = gpu.bf16_flops
        dense_s = sum(2 * params / _rate(each, gpu) for each, params in parts)
        self.dense_rate: Values = self.layer_flops / dense_s
        self.expert_rate: Values = _rate(stored.experts, gpu)
        # Attention multiplies in FP8 where the cache is quantised and the GPU can.
        fp8_rate = (service.kv_dtype != "bf16" and gpu.fp8_flops) or gpu.bf16_flops
        over_prompt = min(fp8_rate, FP8_PROMPT_SPEEDUP * gpu.bf16_flops)
        self.attention_rate: Values = over_prompt if prefill else fp8_rate
        # Before Blackwell, the sparse kernels widen such a cache to BF16.
        self.sparse_rate: Values = fp8_rate if gpu.fp4_flops else gpu.bf16_flops
        # These replace the fitted efficiencies, unless they are 0.
        self.stated_memory_efficiency: Values = traits.memory_efficiency
        self.stated_flop_efficiency: Values = traits.flop_efficiency

        # The layers that have kernels of their own, and flags that select kernels.
        latent = (each for each in llm.attention if not isinstance(each, Attention))
        self.latent_layers: Values = sum(each.layers for each in latent)
        self.sparse_layers: Values = sum(each.layers for each in llm.attention if each.indexer)
        self.recurrent_layers: Values = sum(each.layers for each in llm.recurrent)
        self.split_layers = (layouts.cp > 1) * sum(each.layers for each in llm.attention)
        self.shared_layers: Values = llm.expert_layers * bool(moe.shared_ffn_hidden)
        narrow = (x.bytes_per_param * params for x, params in parts if x.dtype in ("fp4", "int4"))
        self.dense_four_bit_share: Values = sum(narrow) / self.layer_bytes
        widened = (2 * params for x, params in parts if x.is_widened(gpu))
        self.dense_widened_share: Values = sum(widened) / self.layer_flops
        experts = stored.experts
        in_blocks = experts.dtype == "fp8" and experts.block > 1
        self.experts_widened: Values = experts.is_widened(gpu)
        self.trtllm: Values = service.trtllm
        self.streams_late: Values = service.streams_late
        # An MoE's publisher converts it to FP8 in blocks, and NVIDIA does so by whole tensors.
        has_blocks = stored == llm.checkpoint or (bool(llm.experts) and not self.trtllm)
        self.block_scaled: Values = in_blocks and has_blocks and not self.experts_widened
        self.in_rack: Values = links.server.box.nodes > 1 and not traits.is_idealised
        self.amd: Values = gpu.vendor == "AMD"
        self.fp4_era: Values = gpu.fp4_flops is not None


def stacked(works: Sequence[Work]) -> Work:
    """Joins the arrays of several works end to end, so that one call times them all."""

    zeros = [np.zeros_like(work.tp) for work in works]

    def joined(owners: Sequence[object], name: str) -> Floats:
        pairs = zip(owners, zeros, strict=True)
        return np.concatenate([getattr(each, name) + zero for each, zero in pairs])

    stack = copy(works[0])
    for name in vars(stack).keys() - {"traffic"}:
        setattr(stack, name, joined(works, name))
    stack.traffic = [
        Transfer(*(joined(each, field.name) for field in fields(Transfer)))
        for each in zip(*(work.traffic for work in works), strict=True)
    ]
    return stack


def _rate(stored: Format, gpu: Gpu) -> float:
    return gpu.flops(stored.arithmetic(gpu)) or gpu.bf16_flops


def _attention(
    service: Service, gpu: Gpu, layouts: Layouts, tokens: float, prefill: bool
) -> tuple[Floats, Floats, Floats]:
    """The cache bytes that one request reads in a pass of this many tokens, and the FLOPs of its
    dense and of its sparse attention."""
    if prefill:
        context = service.input_tokens * (1 + service.prefix_hit_rate) / 2
    else:
        context = service.input_tokens + service.output_tokens / 2
    read_bytes = flops = sparse_flops = np.zeros_like(layouts.tp)
    for group in service.llm.attention:
        entries, heads = group.entries_read(context), group.heads / layouts.tp
        width = group.key_dim + group.value_dim if prefill else sum(group.decode_dims)
        passes = 1.0
        if group.sparse and group.sparse.block == 1:  # each token gathers entries of its own
            heads = np.maximum(heads, SPARSE_KERNEL_HEADS / layouts.cp)
            width, passes = sum(group.decode_dims), tokens
        own = heads * width * entries
        if indexer := group.indexer:  # every GPU of a TP group runs all its heads
            own = own + indexer.heads * indexer.head_dim * group.index_entries(context) / layouts.cp
        if group.sparse:
            sparse_flops = sparse_flops + 2 * group.layers * own * tokens
        else:
            flops = flops + 2 * group.layers * own * tokens
        size_bytes = cached_bytes(service, gpu, group, layouts, entries * passes, context)
        read_bytes = read_bytes + group.layers * size_bytes
    return read_bytes, flops, sparse_flops


def _recurrence(llm: Llm, tp: Floats, tokens: float, prefill: bool) -> tuple[Floats, Floats]:
    """The same for its state, which is written back after each token that may be the last kept."""
    size_bytes = flops = np.zeros_like(tp)
    for group in llm.recurrent:
        size_bytes = size_bytes + group.layers * state_bytes(group, tp)
        flops = flops + group.layers * (group.scan_flops if prefill else group.step_flops) / tp
    return size_bytes * (2 if prefill else 1 + tokens), flops * tokens
