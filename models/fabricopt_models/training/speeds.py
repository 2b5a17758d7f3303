"""How fast one generation of software drives one GPU."""

from typing import NamedTuple

import numpy as np

from fabricopt_models.hardware.traits import Traits
from fabricopt_models.training.constants import TrainingConstants
from fabricopt_models.training.job import JobFigures, Number
from fabricopt_models.training.run import OPTIMIZER_BYTES, Routing

# Not fitted, since the fitted counts of passes would only cancel it.
MEMORY_EFFICIENCY = 0.85
# These two are estimates, since too few measured runs offload.
OFFLOAD_EXPOSED = 0.25  # copies to the host share the memory bus and the NIC's PCIe switch
HOST_UPDATES_PER_S = 0.5e9  # parameters that Adam updates on one GPU's share of the host's cores
# An estimate, since no measured run used an AMD GPU. In Stas Bekman's ml-engineering, the best BF16
# products of the MI300X, MI325X and MI355X reach 51, 60 and 68% of the peak, and NVIDIA's about 80.
AMD_EFFICIENCY = 0.75
# Shares of the BF16 peak that are estimated from kernel benchmarks, since no measured run has them.
# TileLang's README for DeepSeek-V3.2 gives sparse attention 600 TFLOPS forward and 115 back on
# Hopper. That of flash-linear-attention gives Gated DeltaNet 4.7 ms on a GB200, forward and back,
# for 8,192 tokens of 96 heads of 128.
SPARSE_EFFICIENCY = 0.15
SCAN_EFFICIENCY = 0.036
# With stated efficiencies, this share of an overlapped transfer still shows. It is the share of the
# GPU's cores that Calculon's H100 system gives to a collective.
STUDY_EXPOSED = 0.15


class Software(NamedTuple):
    eager: Number = 0.0  # 1 for plain PyTorch, without Megatron's kernels
    old_kernels: Number = 0.0  # 1 before attention kernels were written for Hopper
    fused_experts: Number = 1.0  # 1 once experts have fused kernels on Blackwell
    early_experts: Number = 0.0  # 1 before an expert layer's routing was fused or put in graphs
    real_routing: Number = 1.0  # 0 where the tokens are forced to spread evenly over the experts
    recomputed_experts: Number = 0.0  # 1 where `selective` recompute takes in the whole experts


class GpuSpeeds(NamedTuple):
    """Rates that are reached, and the constants of `TrainingConstants` as they apply."""

    matmul_flops: Number
    head_flops: Number
    attention_flops: Number
    sparse_flops: Number
    index_flops: Number
    scan_flops: Number
    memory_bytes_per_s: Number
    narrow_width: Number
    few_tokens: Number
    activation_passes: Number
    unfused_passes: Number
    score_passes: Number
    expert_passes: Number
    routing_passes: Number
    expert_skew: Number
    recomputed_experts: Number
    launch_s: Number
    local_expert_s: Number
    ring_step_s: Number
    step_s: Number
    tp_exposed: Number
    ep_exposed: Number
    dp_exposed: Number
    cp_exposed: Number
    trade_exposed: Number
    pp_exposed: Number
    near_ep_exposed: Number
    ep_slowdown: Number
    near_ep_slowdown: Number
    nccl_slowdown: Number
    offload_exposed: Number
    host_update_s: Number  # for each parameter
    straggling: Number
    untried_margin: Number


def speeds_of(
    job: JobFigures, traits: Traits, fit: TrainingConstants, routing: Routing
) -> GpuSpeeds:
    if traits.flop_efficiency:
        return _stated_speeds(job, traits)
    return fitted_speeds(job, fit, Software(real_routing=float(routing == "real")))


def fitted_speeds(job: JobFigures, fit: TrainingConstants, software: Software) -> GpuSpeeds:
    eager, old = software.eager, software.old_kernels
    matmul = fit.matmul_efficiency * fit.old_matmul**old
    matmul = matmul * fit.ampere_matmul**job.ampere * fit.blackwell_matmul**job.blackwell
    # Ultra's products gain by its higher power limit, which rises about half as much in a server.
    matmul = matmul * fit.ultra_matmul ** (job.ultra * (1 + job.in_rack) / 2)
    matmul = np.minimum(1, matmul * AMD_EFFICIENCY**job.amd)
    attention = (
        fit.attention_efficiency
        * np.where(job.ampere, fit.old_ampere_attention, fit.old_attention) ** old
    )
    attention = attention * fit.ampere_attention**job.ampere * fit.ultra_attention**job.ultra
    attention = np.minimum(1, attention * fit.blackwell_attention**job.blackwell)
    peak = job.bf16_flops * AMD_EFFICIENCY**job.amd
    fp8 = np.minimum(1, fit.fp8_efficiency * fit.eager_fp8**eager) ** job.fp8
    passes = (fit.activation_passes + fit.cast_passes * job.fp8) * fit.eager_passes**eager
    fused = software.fused_experts * job.blackwell * (1 - job.amd)
    fused = fused * fit.server_fusion ** (1 - job.in_rack) * fit.bf16_fusion ** (1 - job.fp8)
    # Without MXFP8, an expert's tokens are padded, scaled and transposed in kernels of their own.
    copying = fit.expert_fusion**fused * fit.hopper_fp8_passes ** (job.fp8 * (1 - job.blackwell))
    expert_passes = fit.expert_passes * copying * fit.biased_passes**job.expert_biases
    early = (fit.early_launch * fit.early_grace_launch**job.in_rack) ** software.early_experts
    expert_launches = job.expert_layers * fit.fused_launch**fused * early
    return GpuSpeeds(
        matmul_flops=job.flops * matmul * fp8,
        head_flops=job.bf16_flops * matmul,
        attention_flops=peak * attention / (1 + fit.short_context / job.context),
        sparse_flops=peak * SPARSE_EFFICIENCY,
        index_flops=peak * attention,
        scan_flops=peak * SCAN_EFFICIENCY,
        memory_bytes_per_s=job.memory_bytes_per_s * MEMORY_EFFICIENCY,
        narrow_width=fit.narrow_width,
        few_tokens=fit.few_tokens,
        activation_passes=passes,
        unfused_passes=fit.unfused_passes,
        score_passes=fit.score_passes,
        expert_passes=expert_passes / (1 + job.expert_width / fit.wide_expert),
        routing_passes=fit.routing_passes * copying,
        expert_skew=fit.expert_skew * software.real_routing,
        recomputed_experts=software.recomputed_experts,
        launch_s=fit.layer_launch_s * job.blocks / 2 + fit.expert_launch_s * expert_launches,
        # PyTorch's grouped product is one kernel for all the experts.
        local_expert_s=fit.local_expert_s * expert_launches * (1 - eager),
        ring_step_s=fit.ring_step_s * job.attention_layers,
        step_s=fit.step_s,
        tp_exposed=fit.tp_exposed,
        ep_exposed=fit.ep_exposed,
        dp_exposed=np.where(eager, fit.eager_dp_exposed, fit.dp_exposed),
        cp_exposed=fit.cp_exposed + (1 - fit.cp_exposed) * job.ringless_share,
        trade_exposed=1.0,
        pp_exposed=fit.pp_exposed,
        near_ep_exposed=fit.near_ep_exposed,
        ep_slowdown=fit.ep_slowdown,
        near_ep_slowdown=fit.near_ep_slowdown,
        nccl_slowdown=fit.ep_slowdown * fit.nccl_slowdown,
        offload_exposed=OFFLOAD_EXPOSED,
        host_update_s=1 / HOST_UPDATES_PER_S,
        straggling=fit.straggling,
        untried_margin=fit.untried_margin,
    )


def _stated_speeds(job: JobFigures, traits: Traits) -> GpuSpeeds:
    """The efficiencies that a paper states, with none of the overheads that it leaves out."""
    flops = job.flops * traits.flop_efficiency
    overlapped = [name for name in GpuSpeeds._fields if name.endswith("_exposed")]
    return GpuSpeeds(*[0.0] * len(GpuSpeeds._fields))._replace(
        matmul_flops=flops,
        head_flops=flops,
        attention_flops=flops,
        sparse_flops=flops,
        index_flops=flops,
        scan_flops=flops,
        memory_bytes_per_s=job.memory_bytes_per_s * traits.memory_efficiency,
        activation_passes=6.0,  # written and read, going forward and twice going back
        unfused_passes=2.0,
        score_passes=16.0,
        routing_passes=4.0,
        expert_passes=6.0,
        **dict.fromkeys(overlapped, STUDY_EXPOSED),
        ep_slowdown=1.0,
        near_ep_slowdown=1.0,
        nccl_slowdown=1.0,
        host_update_s=OPTIMIZER_BYTES / job.host_bytes_per_s,
    )
