"""The fitted constants of the serving model. None belongs to one model or one run."""

from dataclasses import dataclass

from fabricopt_models.fitted import constant


@dataclass(frozen=True, kw_only=True)
class ServingConstants:
    # Shares of the rated memory bandwidth
    weight_read: float = constant(0.8, 0.4, 0.95, "reading dense weights")
    expert_read: float = constant(0.75, 0.3, 0.95, "reading routed experts")
    cache_read: float = constant(0.75, 0.25, 0.95, "reading the KV cache")
    fp4_read: float = constant(0.9, 0.4, 1, "a factor on dense weights in FP4")
    block_scaled_read: float = constant(0.8, 0.3, 1, "a factor on experts in block-scaled FP8")
    widened_bytes: float = constant(
        1.2, 0.5, 2, "reading a widened expert weight is as slow as this many bytes"
    )

    # Shares of the rated FLOPS, on a GPU of 2 PFLOPS
    dense_math: float = constant(0.6, 0.2, 0.9, "dense matrices")
    expert_math: float = constant(0.5, 0.1, 0.9, "routed experts")
    decode_attention_math: float = constant(0.5, 0.1, 0.8, "attention over the cache")
    prefill_attention_math: float = constant(0.35, 0.1, 0.7, "attention over a prompt")
    widened_math: float = constant(0.8, 0.3, 1.5, "a factor on weights that are widened to BF16")
    recurrent_math: float = constant(0.055, 0.025, 0.2, "linear attention and state-space layers")
    peak_decay: float = constant(0.15, 0, 0.4, "each share falls as this power of the rating")
    half_speed_width: float = constant(128, 32, 1024, "an expert shard that runs at half speed")
    dense_knee: float = constant(2, 1, 5, "1 adds reading to arithmetic; more takes the larger")
    expert_knee: float = constant(2, 1, 5, "the same for experts")

    # Small kernels, and the gaps between them
    layer_s: float = constant(40e-6, 10e-6, 150e-6, "every layer")
    batched_layer_s: float = constant(
        10e-6, 1e-6, 100e-6, "more, once it outgrows small-batch kernels"
    )
    batched_tokens: float = constant(32, 4, 256, "the batch at which half of that is paid")
    latent_layer_s: float = constant(10e-6, 1e-6, 100e-6, "more with latent attention")
    sparse_layer_s: float = constant(90e-6, 5e-6, 250e-6, "more to run an indexer")
    recurrent_layer_s: float = constant(10e-6, 1e-6, 100e-6, "more with a recurrent state")
    shared_layer_s: float = constant(10e-6, 0, 50e-6, "more with a shared expert")
    split_layer_s: float = constant(15e-6, 5e-6, 100e-6, "more to merge attention over `cp`")
    expert_layer_s: float = constant(30e-6, 2e-6, 150e-6, "more to route, sort and combine")
    block_scaled_layer_s: float = constant(10e-6, 1e-6, 100e-6, "more to scale experts' FP8 blocks")
    dp_layer_s: float = constant(20e-6, 1e-6, 200e-6, "more to keep attention ranks in step")
    trtllm_layer: float = constant(1, 0.5, 1.5, "a factor on the costs of layers, in TensorRT-LLM")
    scan_token_s: float = constant(
        30e-9, 10e-9, 60e-9, "for each token of a prompt, in a recurrent layer"
    )
    prefill_launch_s: float = constant(
        400e-6, 20e-6, 2e-3, "host time per layer, with no CUDA graph"
    )
    special_launch_s: float = constant(500e-6, 20e-6, 1.5e-3, "more with an indexer or a state")
    request_s: float = constant(10e-6, 1e-6, 100e-6, "to schedule and sample one request")
    activation_passes: float = constant(8, 2, 40, "reads and writes of a hidden state in a layer")
    routed_passes: float = constant(4, 1, 30, "the same for each copy sent to an expert")

    # Routing
    routing_diversity: float = constant(0.9, 0.5, 1, "n tokens route like n to this power")
    expert_spread: float = constant(0.7, 0.1, 1.5, "random imbalance; 1 is independent routing")
    expert_skew: float = constant(
        0.05, 0.005, 0.12, "the busiest GPU's extra load per doubling of EP"
    )

    # Overlap, pipelines and speculation
    overlap_cover: float = constant(0.8, 0.3, 1, "share of compute that can hide communication")
    pipeline_bubble: float = constant(0.1, 0.01, 0.5, "extra time for each doubling of PP")
    draft_layers: float = constant(2, 1, 6, "what a draft token costs, in layers of the model")
    usual_acceptance: float = constant(
        0.82, 0.75, 0.9, "of draft tokens, for a row that gives none"
    )

    # A pool that both prefills and decodes
    prefill_pass_tokens: float = constant(2048, 128, 8192, "short prompts share a pass up to this")
    together_tokens: float = constant(
        200, 5, 3000, "over the output length: requests that start together"
    )
    prefill_straggle: float = constant(
        0.5, 0.05, 3, "ranks and stages wait for each other's prefill"
    )
    burst_share: float = constant(
        0.04, 0.001, 0.3, "of the others, whose prompts an arrival waits for"
    )
    queue_factor: float = constant(0.5, 0.1, 2, "of the wait behind prefill; 0.5 is an M/D/1 queue")
    first_token_steps: float = constant(2, 1, 6, "decode steps from arrival to the first token")
    admission_s: float = constant(0.02, 0.001, 0.2, "to receive and tokenise a request")

    # Separate pools
    prefill_queue_factor: float = constant(
        0.5, 0.25, 2, "of a prefill pass, waited at half load; 0.5 is an M/D/1 queue"
    )
    transfer_rate: float = constant(0.8, 0.1, 1, "share of a NIC's rate that one cache reaches")
    handover_s: float = constant(0.03, 0, 0.3, "to route a request and to start its transfer")
    wave_share: float = constant(
        0.05, 0, 0.2, "of a benchmark's clients, whose prompts a request waits for"
    )
    trtllm_slot_wait: float = constant(
        0.05, 0, 0.3, "of its decoding, that a request waits for one of TensorRT-LLM's slots"
    )

    # AMD's software against NVIDIA's
    amd_layer: float = constant(1.2, 0.5, 3, "a factor on `layer_s`")
    amd_dp_layer_s: float = constant(100e-6, 1e-6, 600e-6, "on top of `dp_layer_s`")
    amd_expert_math: float = constant(0.8, 0.25, 1.5, "a factor on `expert_math`")
    amd_fp8_era_math: float = constant(
        0.8, 0.3, 1.5, "a factor on `dense_math`, before the MI350 series"
    )
    amd_fp8_era_expert_read: float = constant(
        0.7, 0.3, 1, "a factor on `expert_read`, on the same GPUs"
    )
