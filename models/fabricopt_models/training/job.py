"""The numbers that the physics needs of a model, a GPU and the software on it.

Each is one number in a search, and an array with an entry for each measured run in a fit.
"""

from typing import Any, NamedTuple

from fabricopt_models.hardware.parts import Dtype, Server
from fabricopt_models.hardware.traits import MEGATRON
from fabricopt_models.llm import Llm
from fabricopt_models.training.mixing import mixing_figures
from fabricopt_models.training.order import has_single_blocks, pipeline_units

Number = Any  # a float, or an array of them

PCIE5_BYTES_PER_S = 64e9  # 16 lanes of PCIe 5; a faster scale-up link between NVIDIA GPUs is NVLink


class JobFigures(NamedTuple):
    """Parameters, widths and FLOPs are those of the mean layer, and of one token."""

    layers: Number
    hidden: Number
    streams: Number  # hidden states that pass from layer to layer
    blocks: Number  # 2 where every layer mixes tokens and then has a feed-forward block
    single_blocks: Number  # 1 if some layers have only one of those
    units: Number  # runs of layers that a pipeline cannot cut
    unit_layers: Number  # the layers of the longest
    sequence: Number
    vocab: Number
    embedding_copies: Number  # 1 if the input and output embeddings are tied
    dense_params: Number  # all that is not a routed expert
    routed_params: Number
    active_routed_params: Number
    expert_layers: Number  # as a share of all layers
    experts: Number
    top_k: Number
    reachable_share: Number  # the share of the experts that a token's routing may reach
    expert_width: Number
    expert_biases: Number
    expert_hidden: Number  # the width of a token that is sent to an expert
    ffn_width: Number  # the width of dense and shared feed-forward blocks
    ffn_inputs: Number  # 2 if gated
    tp_blocks: Number  # blocks that tensor parallelism splits
    # Mixing tokens. The FLOPs are those of the forward pass, by the kind of kernel.
    attention_layers: Number  # as a share of all layers, like the other `*_layers`
    attention_flops: Number
    sparse_flops: Number
    sparse_split: Number  # the largest tp that still shortens sparse attention
    index_flops: Number
    scan_flops: Number
    context: Number  # positions that a token attends to in dense attention
    scores: Number
    query_width: Number  # activations that tp splits, such as queries and the attention's output
    kv_width: Number  # and those that it splits only as far as `kv_heads`
    kv_heads: Number  # their harmonic mean, weighted by width
    rebuilt_width: Number  # the activations that selective recompute drops
    latent: Number  # the share of layers with latent attention
    # Context parallelism. Each width is that of a layer that sends it.
    gathering_layers: Number  # those whose keys and values go to the other GPUs
    gathered_width: Number
    gathered_heads: Number
    ringless_share: Number  # of those layers, the share that cannot use a ring
    trading_layers: Number  # those that trade a part of the sequence for whole heads
    traded_width: Number
    fp8: Number
    flops: Number  # at the run's precision
    bf16_flops: Number
    # Flags for the GPU's generation, which its precisions tell.
    ampere: Number
    blackwell: Number
    ultra: Number
    in_rack: Number  # 1 in a rack system, which gives a GPU more power
    amd: Number
    memory_bytes_per_s: Number
    memory_limit_bytes: Number
    host_limit_bytes: Number
    host_bytes_per_s: Number
    domain: Number
    node_gpus: Number
    expert_kernels: Number  # 1 where DeepEP and HybridEP run: on NVLink, from Hopper on
    megatron: Number  # 1 if only what Megatron-Core can launch is searched
    # Bytes per element.
    activation_bytes: Number
    gradient_bytes: Number


def job_of(llm: Llm, dtype: Dtype, sequence: int, server: Server) -> JobFigures:
    gpu, traits, moe = server.gpu, server.traits, llm.moe
    expert_layers, shared_width = llm.expert_layers / llm.layers, moe.shared_ffn_hidden
    dense_layers, units = llm.dense_layers / llm.layers, pipeline_units(llm)
    nvlink = gpu.vendor == "NVIDIA" and server.scale_up_bytes_per_s > PCIE5_BYTES_PER_S
    return JobFigures(
        layers=llm.layers,
        hidden=llm.hidden,
        streams=llm.residual_streams,
        blocks=llm.blocks / llm.layers,
        single_blocks=float(has_single_blocks(llm)),
        units=len(units),
        unit_layers=max(units),
        sequence=sequence,
        vocab=llm.vocab,
        embedding_copies=llm.embedding_copies,
        dense_params=(llm.total_params - llm.routed_params - llm.embedding_params) / llm.layers,
        routed_params=llm.routed_params / llm.layers,
        active_routed_params=llm.active_routed_params / llm.layers,
        expert_layers=expert_layers,
        experts=moe.count,
        top_k=moe.top_k,
        reachable_share=moe.top_groups / moe.groups,
        expert_width=moe.ffn_hidden,
        expert_biases=float(moe.biases),
        expert_hidden=llm.expert_hidden,
        ffn_width=llm.ffn_hidden * dense_layers + shared_width * expert_layers,
        ffn_inputs=llm.ffn_inputs,
        tp_blocks=llm.blocks / llm.layers - (0 if shared_width else expert_layers),
        **mixing_figures(llm, sequence),
        fp8=float(dtype != "bf16"),
        flops=gpu.flops(dtype) or gpu.bf16_flops,
        bf16_flops=gpu.bf16_flops,
        ampere=float(not gpu.fp8_flops),
        blackwell=float(bool(gpu.fp4_flops)),
        ultra=float((gpu.fp4_flops or 0) > 5 * gpu.bf16_flops),
        in_rack=float(server.rack_system),
        amd=float(gpu.vendor == "AMD"),
        memory_bytes_per_s=gpu.memory_bytes_per_s,
        memory_limit_bytes=gpu.memory_bytes * traits.training_memory_share,
        host_limit_bytes=server.host_memory_bytes,
        host_bytes_per_s=server.host_bytes_per_s,
        domain=server.gpus,
        node_gpus=server.node_gpus,
        expert_kernels=float(nvlink and bool(gpu.fp8_flops)),
        megatron=float(MEGATRON in traits.training_engines),
        activation_bytes=2 if dtype == "bf16" else traits.fp8_activation_bytes,
        gradient_bytes=traits.gradient_bytes,
    )


def model_flops_per_token(job: JobFigures) -> Number:
    """Forward and backward, with causal attention counted as the half that is computed.

    An indexer's scores count once, since the choice that they make has no gradient.
    """
    mixing = 3 * (job.attention_flops + job.sparse_flops + job.scan_flops) + job.index_flops
    layer = 6 * (job.dense_params + job.active_routed_params) + mixing
    return job.layers * layer + 6 * job.vocab * job.hidden
