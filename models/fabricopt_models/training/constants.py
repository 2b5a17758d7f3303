"""The fitted constants of the training model. They describe today's Megatron-Core on Hopper."""

from dataclasses import dataclass

from fabricopt_models.fitted import assumed, constant


@dataclass(frozen=True, kw_only=True)
class TrainingConstants:
    # Arithmetic.
    matmul_efficiency: float = constant(0.75, 0.4, 0.9, "share of the peak in a large product")
    fp8_efficiency: float = constant(0.9, 0.5, 1, "an FP8 product's share of its peak, over BF16's")
    attention_efficiency: float = constant(0.55, 0.2, 0.8, "share of the BF16 peak in attention")
    narrow_width: float = constant(100, 10, 2000, "shard width at which a product is half as fast")
    few_tokens: float = constant(150, 10, 2000, "tokens at which a product is half as fast")
    short_context: float = constant(200, 20, 4000, "context at which attention is half as fast")

    # The rest of a kernel's work, counted as passes over memory.
    activation_passes: float = constant(4, 1, 20, "passes of an activation, forward and back")
    cast_passes: float = constant(1, 0.1, 10, "further passes to cast it to FP8")
    unfused_passes: float = constant(1.5, 1, 4, "passes without fused kernels, over with them")
    score_passes: float = constant(16, 4, 60, "passes of an unfused attention score")
    expert_passes: float = constant(20, 1, 120, "passes of an activation in a narrow expert")
    wide_expert: float = constant(8000, 1000, 50_000, "expert width at which those are halved")
    biased_passes: float = constant(1.3, 1, 4, "those in an expert with biases, over one without")
    hopper_fp8_passes: float = constant(1.2, 1, 3, "an expert's in FP8 before MXFP8, over in BF16")
    routing_passes: float = constant(8, 2, 60, "passes of a token's copy for an expert")

    # Fixed costs.
    layer_launch_s: float = constant(1e-3, 5e-5, 1e-2, "host time to launch a layer's kernels")
    expert_launch_s: float = constant(2e-3, 1e-4, 3e-2, "further host time for an expert layer")
    local_expert_s: float = constant(2e-4, 0, 2e-3, "and for each expert that a GPU holds of it")
    ring_step_s: float = constant(2e-4, 1e-5, 3e-3, "a layer's cost for each further cp rank")
    step_s: float = constant(0.02, 1e-3, 0.3, "fixed time of a step")
    straggling: float = constant(0.004, 0, 0.02, "slowdown for each doubling of the GPUs")

    # Real routing. The largest of n random loads exceeds their mean in step with sqrt(log n).
    expert_skew: float = constant(0.2, 0, 0.6, "the busiest expert rank's extra load at ep 2")

    # No published run moves this. It keeps the search near layouts that are known to work.
    untried_margin: float = assumed(
        0.08, 0, 0.3, "for offload, and each doubling beyond 32 experts"
    )

    # Communication. An overlapped transfer still takes cores and memory bandwidth from compute.
    tp_exposed: float = constant(0.4, 0.1, 1, "share of overlapped TP traffic that still shows")
    cp_exposed: float = constant(0.4, 0.1, 1, "the same for CP")
    pp_exposed: float = constant(0.4, 0.1, 1, "the same for an interleaved pipeline")
    dp_exposed: float = constant(0.15, 0.05, 0.35, "the same for DP")
    ep_exposed: float = constant(0.4, 0.1, 1, "the same for an expert exchange over the fabric")
    near_ep_exposed: float = constant(0.7, 0.3, 1, "the same for one inside a scale-up domain")
    ep_slowdown: float = constant(1.2, 0.9, 4, "an exchange over the fabric in a run, over alone")
    near_ep_slowdown: float = constant(1, 0.9, 4, "the same for one inside a scale-up domain")
    nccl_slowdown: float = constant(0.7, 0.3, 1.5, "`ep_slowdown` with NCCL, over with DeepEP")

    # Generations of GPU.
    ampere_matmul: float = constant(1.15, 0.8, 1.35, "products on a GPU without FP8, over Hopper's")
    ampere_attention: float = constant(1.1, 0.7, 1.5, "the same for attention")
    blackwell_matmul: float = constant(0.95, 0.6, 1.2, "products on a GPU with FP4, over Hopper's")
    blackwell_attention: float = constant(0.9, 0.5, 1.15, "the same for attention")
    ultra_matmul: float = constant(1.05, 0.9, 1.3, "products on Blackwell Ultra, over Blackwell's")
    ultra_attention: float = constant(1.2, 0.9, 1.35, "the same for attention")

    # Generations of software.
    expert_fusion: float = constant(0.5, 0.1, 1, "experts' passes with Blackwell's fused kernels")
    fused_launch: float = constant(0.5, 0.1, 1, "the same for the host's time in an expert layer")
    server_fusion: float = constant(0.5, 0, 1, "share of those two gains outside a rack system")
    bf16_fusion: float = constant(0, 0, 1, "share of them in BF16; the kernels are for MXFP8")
    early_launch: float = constant(2, 1, 6, "an expert layer's host time in early software")
    early_grace_launch: float = constant(1.5, 1, 6, "that on a rack's Grace cores, over a server's")
    old_matmul: float = constant(0.95, 0.7, 1.05, "products in software before 2024, over today's")
    old_attention: float = constant(0.3, 0.25, 1, "the same for attention, on Hopper and later")
    old_ampere_attention: float = constant(0.6, 0.3, 1, "the same for attention on Ampere")
    eager_passes: float = constant(1, 0.5, 5, "passes in plain PyTorch, over Megatron's")
    eager_fp8: float = constant(0.8, 0.5, 1.1, "FP8 products in plain PyTorch, over Megatron's")
    eager_dp_exposed: float = constant(0.3, 0.05, 1, "share of PyTorch FSDP's traffic that shows")


# The values at which these have no effect.
NEUTRAL = {
    **dict.fromkeys(("local_expert_s", "expert_skew", "untried_margin"), 0.0),
    **dict.fromkeys(("biased_passes", "nccl_slowdown", "early_launch", "early_grace_launch"), 1.0),
    **dict.fromkeys(("fused_launch", "server_fusion", "bf16_fusion", "hopper_fp8_passes"), 1.0),
}
