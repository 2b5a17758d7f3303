"""The fitted constants of the serving model. None belongs to one model or one run."""

from dataclasses import dataclass

from fabricopt_models.fitted import assumed, constant


@dataclass(frozen=True, kw_only=True)
class ServingConstants:
    # Shares of the rated memory bandwidth
    weight_read: float = constant(0.8, 0.4, 0.95, "reading dense weights")
    expert_read: float = constant(0.75, 0.3, 0.95, "reading routed experts")
    cache_read: float = constant(0.75, 0.25, 0.95, "reading the KV cache")
    latent_read: float = constant(0.8, 0.4, 1, "a factor on a latent cache, which few heads share")
    fp4_read: float = constant(0.9, 0.4, 1, "a factor on dense weights in FP4")
    block_scaled_read: float = constant(0.8, 0.3, 1, "a factor on experts in block-scaled FP8")

    # Shares of the rated FLOPS, on a GPU of 2 PFLOPS
    dense_math: float = constant(0.6, 0.2, 0.9, "dense matrices")
    expert_math: float = constant(0.5, 0.1, 0.9, "routed experts")
    decode_attention_math: float = constant(0.5, 0.1, 0.9, "attention over the cache")
    # These two are from the timings of single kernels that aiconfigurator 0.12.0 ships.
    prefill_attention_math: float = assumed(0.56, 0.1, 0.7, "attention over a prompt, on any GPU")
    sparse_math: float = assumed(0.3, 0.1, 0.7, "attention over entries that each token gathers")
    block_scaled_math: float = constant(0.8, 0.4, 1, "a factor on weights in block-scaled FP8")
    widened_math: float = constant(0.8, 0.3, 1.5, "a factor on weights that are widened to BF16")
    unpack_s: float = constant(0.25e-12, 0.1e-12, 1e-12, "to widen one expert weight, on any GPU")
    recurrent_math: float = constant(0.055, 0.005, 0.2, "linear attention and state-space layers")
    peak_decay: float = constant(0.15, 0, 0.4, "each share falls as this power of the rating")
    half_speed_width: float = constant(128, 32, 1024, "an expert shard that runs at half speed")
    dense_knee: float = constant(2, 1, 5, "1 adds reading to arithmetic; more takes the larger")
    expert_knee: float = constant(2, 1, 5, "the same for experts")

    # Small kernels, and the gaps between them
    layer_s: float = constant(40e-6, 10e-6, 150e-6, "every layer")
    batched_layer_s: float = constant(
        10e-6, 1e-6, 100e-6, "more, once it outgrows small-batch kernels"
    )
    tp_layer_s: float = constant(3e-6, 0, 20e-6, "more on `batched_layer_s`, per doubling of TP")
    stream_layer_s: float = constant(
        200e-6, 0, 800e-6, "more on `batched_layer_s`, with several residual streams"
    )
    batched_tokens: float = constant(16, 1, 256, "the batch at which half of those three is paid")
    latent_layer_s: float = constant(10e-6, 1e-6, 100e-6, "more with latent attention")
    sparse_layer_s: float = constant(90e-6, 5e-6, 250e-6, "more to run an indexer")
    recurrent_layer_s: float = constant(10e-6, 1e-6, 100e-6, "more with a recurrent state")
    shared_layer_s: float = constant(10e-6, 0, 50e-6, "more with a shared expert")
    split_layer_s: float = constant(15e-6, 5e-6, 100e-6, "more to merge attention over `cp`")
    expert_layer_s: float = constant(30e-6, 2e-6, 150e-6, "more to route, sort and combine")
    block_scaled_layer_s: float = constant(10e-6, 1e-6, 100e-6, "more to scale experts' FP8 blocks")
    widened_layer_s: float = constant(10e-6, 0, 100e-6, "more with experts that are widened")
    dp_layer_s: float = constant(20e-6, 1e-6, 200e-6, "more to keep attention ranks in step")
    rack_layer: float = constant(1, 0.5, 1.5, "a factor on the costs of layers, in a rack system")
    scan_token_s: float = constant(
        30e-9, 10e-9, 60e-9, "for each token of a prompt, in a recurrent layer"
    )
    prefill_launch_s: float = constant(
        400e-6, 20e-6, 2e-3, "host time per layer, with no CUDA graph"
    )
    special_launch_s: float = constant(500e-6, 20e-6, 5e-3, "more with an indexer or a state")
    request_s: float = constant(5e-6, 0.1e-6, 100e-6, "to schedule one request")
    logit_passes: float = constant(10, 0, 100, "over a request's logits, to sample a token")
    activation_passes: float = constant(8, 2, 40, "reads and writes of a hidden state in a layer")
    routed_passes: float = constant(4, 1, 30, "the same for each copy sent to an expert")

    # Routing
    routing_diversity: float = constant(0.9, 0.5, 1, "n tokens route like n to this power")
    expert_spread: float = constant(0.7, 0.1, 1.5, "random imbalance; 1 is independent routing")
    expert_skew: float = constant(
        0.05, 0.005, 0.3, "the busiest GPU's extra load per doubling of EP"
    )

    # Overlap, pipelines and speculation
    overlap_cover: float = constant(0.8, 0.3, 1, "share of compute that can hide communication")
    pipeline_bubble: float = constant(0.1, 0.01, 0.5, "extra time for each doubling of PP")
    draft_layers: float = constant(2, 1, 12, "what a draft token costs, in layers of the model")
    draft_request_s: float = constant(
        10e-6, 0, 100e-6, "to check one request's draft token on the host"
    )
    usual_acceptance: float = assumed(0.82, 0.75, 0.9, "of draft tokens, for a row that gives none")

    # A pool that both prefills and decodes
    prefill_pass_tokens: float = constant(2048, 128, 8192, "short prompts share a pass up to this")
    together_tokens: float = constant(
        200, 5, 3000, "over the output length: requests that start together"
    )
    prefill_straggle: float = constant(
        0.5, 0.05, 3, "ranks and stages wait for each other's prefill"
    )
    align_steps: float = assumed(
        4, 1, 200, "prompts that arrive within so many steps share a pass of the attention ranks"
    )
    burst_share: float = constant(
        0.04, 0.001, 0.3, "of the others, whose prompts an arrival waits for"
    )
    queue_factor: float = constant(0.5, 0.1, 2, "of the wait behind prefill; 0.5 is an M/D/1 queue")
    first_token_steps: float = constant(2, 0.5, 6, "decode steps from arrival to the first token")
    admission_s: float = constant(0.02, 0.001, 0.2, "to receive and tokenise a request")

    # Separate pools
    prefill_queue_factor: float = constant(
        0.5, 0.25, 2, "of a prefill pass, waited at half load; 0.5 is an M/D/1 queue"
    )
    transfer_rate: float = constant(0.9, 0.1, 1, "share of a NIC's rate that one cache reaches")
    handover_steps: float = constant(
        10, 0, 30, "idle decode steps, to route a request and hand it on"
    )

    # A benchmark's clients, which all start at once
    wave_share: float = constant(
        0.1, 0, 0.5, "of a benchmark's clients, whose prompts a request waits for"
    )
    stream_steps: float = constant(
        5, 0, 30, "that a benchmark of SGLang or TensorRT-LLM holds tokens back"
    )
    tail_wave_share: float = constant(0.9, 0.3, 1.5, "added to `wave_share`, for p99 TTFT")
    tail_tpot: float = constant(1.1, 1, 1.5, "the 99th percentile of TPOT over its mean")
    tail_drafts: float = constant(1.1, 1, 1.5, "a factor on `tail_tpot`, with speculation")

    # TensorRT-LLM against vLLM and SGLang
    trtllm_layer: float = constant(1, 0.5, 1.5, "a factor on the costs of layers")
    trtllm_passes: float = constant(1, 0.3, 1.5, "a factor on `activation_passes`")
    trtllm_knee: float = constant(1, 0.7, 3, "a factor on `dense_knee`")
    trtllm_expert_math: float = constant(1, 0.7, 2, "a factor on `expert_math`")
    trtllm_draft: float = constant(1, 0.3, 1.5, "a factor on `draft_layers`")
    trtllm_align_steps: float = constant(
        60, 10, 200, "its `align_steps`, since it holds prompts back"
    )
    trtllm_align_wait: float = constant(0.5, 0, 1, "of `trtllm_align_steps`, that a prompt waits")
    trtllm_slot_wait: float = constant(
        0.05, 0, 0.3, "of its decoding, that a benchmark's request waits for a slot"
    )

    # AMD's software against NVIDIA's
    amd_layer: float = constant(1.2, 0.5, 3, "a factor on `layer_s`")
    amd_dp_layer_s: float = constant(100e-6, 1e-6, 600e-6, "on top of `dp_layer_s`")
    amd_expert_math: float = constant(0.8, 0.25, 1.5, "a factor on `expert_math`")
    amd_unpack: float = constant(1.2, 0.5, 3, "a factor on `unpack_s`")
    amd_fp8_era_math: float = constant(
        0.8, 0.3, 1.5, "a factor on `dense_math`, before the MI350 series"
    )
    amd_fp8_era_expert_read: float = constant(
        0.7, 0.3, 1, "a factor on `expert_read`, on the same GPUs"
    )

    # Chosen against the best measured deployments, which no single run can show.
    untried_discount: float = assumed(
        0.5, 0, 0.9, "of the throughput, for a technique that no measured run has"
    )


# A fit from before these constants has their effects in its other constants.
NEUTRAL = {
    **dict.fromkeys(
        (
            "tp_layer_s",
            "shared_layer_s",
            "logit_passes",
            "draft_request_s",
            "stream_steps",
            "trtllm_align_wait",
        ),
        0.0,
    ),
    **dict.fromkeys(("latent_read", "block_scaled_math", "rack_layer"), 1.0),
    **{f"trtllm_{name}": 1.0 for name in ("layer", "passes", "knee", "expert_math", "draft")},
}
