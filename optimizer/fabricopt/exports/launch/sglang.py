"""One replica under SGLang 1.0."""

import math

from fabricopt.exports.launch.command import (
    CACHE_DIR,
    DRAFT_MODEL,
    HEAD,
    NODE_RANK,
    LaunchCommand,
    ShellText,
)
from fabricopt.exports.launch.serving import FLOAT32_BYTES, ServingReplica
from fabricopt.exports.launch.transport import mooncake_environment
from fabricopt_models.serving.cache_formats import EVICTION_TOKENS, state_slots

PORT, BOOTSTRAP_PORT = 30000, 8998
KV_DTYPES = {"bf16": "bf16", "fp8": "fp8_e4m3", "fp4": "nvfp4"}
ALGORITHMS = {"mtp": "EAGLE", "eagle3": "EAGLE3", "standalone": "STANDALONE"}
# The MoE backends that read DeepEP's output. For the rest, SGLang picks one itself.
DEEPEP_RUNNERS = {"bf16": "deep_gemm", "nvfp4": "flashinfer_cutedsl"}


def sglang(replica: ServingReplica) -> LaunchCommand:
    layout, llm = replica.layout, replica.llm
    command = LaunchCommand(["python3 -m sglang.launch_server"])
    command.add("--model-path", replica.model)
    _degrees(command, replica)
    if layout.all_to_all:
        _all_to_all(command, replica)
    if layout.overlap:
        command.add("--enable-two-batch-overlap")
    # These two count all attention ranks together.
    if replica.role != "decode":
        command.add("--chunked-prefill-size", replica.pass_tokens * layout.dp)
    if replica.role != "prefill" or llm.recurrent or llm.compressed:
        command.add("--max-running-requests", replica.requests_held * layout.dp)
    if replica.role != "prefill":
        command.add("--cuda-graph-max-bs-decode", replica.requests_per_stage)
    command.add("--context-length", replica.context_tokens)
    replica.extend_context(command, "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN")
    command.add("--mem-fraction-static", _static_fraction(replica))
    _weights(command, replica)
    _cache(command, replica)
    if replica.pool.kv_offload:
        _offloading(command, replica)
    if replica.drafts:
        _speculation(command, replica)
    if replica.role != "colocated":
        _kv_transfer(command, replica)
    if replica.nodes > 1:
        command.add("--nnodes", replica.nodes)
        command.add("--node-rank", NODE_RANK)
        command.add("--dist-init-addr", ShellText(f"{HEAD}:{replica.head_port(29501)}"))
    replica.serve(command, PORT)
    return command


def _degrees(command: LaunchCommand, replica: ServingReplica) -> None:
    layout = replica.layout
    stage = layout.tp * layout.dp
    command.add("--tp-size", stage)
    command.add("--pp-size", layout.pp)
    if layout.cp > 1:
        command.add("--dcp-size", layout.cp)
    if layout.dp > 1:
        command.add("--attn-dp-size", layout.dp)
        command.add("--enable-dp-lm-head")
        # SGLang would split a dense layer over the whole stage, even through an FP8 block.
        block = replica.setting.stored.dense.block
        if layout.tp == 1 or replica.llm.dense_ffn_hidden % (stage * block):
            command.add("--moe-dense-tp-size", 1)
    if layout.ep > 1:
        command.add("--ep-size", layout.ep)
    if copies := replica.pool.redundant_experts:
        command.add("--enable-eplb")
        command.add("--ep-num-redundant-experts", copies)


def _weights(command: LaunchCommand, replica: ServingReplica) -> None:
    setting = replica.setting
    # Its own conversion gives one scale to a matrix, and DeepEP's kernels need blocks.
    replica.note_weights(command, None if replica.arrays.deepep[0] else "fp8")
    replica.trust_code(command, "--trust-remote-code")
    if not setting.nvidia:
        command.environment["SGLANG_USE_AITER"] = 1
        if setting.has_fp4 and setting.as_published and "nvfp4" in setting.schemes:
            command.add("--quantization", "quark_mxfp4")
            command.notes.append("It turns NVFP4 into MXFP4 as it loads, so check the accuracy.")
    elif setting.expert_scheme == "mxfp4" and not setting.has_fp4:
        command.add("--moe-runner-backend", "marlin")


def _cache(command: LaunchCommand, replica: ServingReplica) -> None:
    """SGLang divides its cache into fixed pools, which must have the sizes that were counted."""
    llm, service = replica.llm, replica.service
    command.add("--kv-cache-dtype", KV_DTYPES[service.kv_dtype])
    if llm.recurrent:
        slots = state_slots(service, replica.role) * replica.requests_held
        command.add("--max-mamba-cache-size", slots * replica.layout.dp)
        is_wide = llm.recurrent[0].state_bytes == FLOAT32_BYTES
        command.add("--mamba-ssm-dtype", "float32" if is_wide else "bfloat16")
        if not replica.keeps_prefixes:
            replica.drop_prefix_cache(command, "--disable-radix-cache")
    if llm.compressed and not replica.keeps_prefixes:
        command.add("--swa-prefix-tails", 0)
    elif llm.window and not (llm.compressed or all(each.window for each in llm.attention)):
        command.add("--swa-full-tokens-ratio", _window_share(replica))
    if replica.role == "decode" and (llm.recurrent or llm.compressed):
        command.add("--disaggregation-decode-extra-slots", 0)


def _offloading(command: LaunchCommand, replica: ServingReplica) -> None:
    """As a ratio, since it takes no size in bytes for a model with compressed attention."""
    offload = replica.pool.kv_offload
    assert offload
    replica.note_offload(command)
    command.add("--enable-hierarchical-cache")
    ratio = offload.host_gb_per_gpu * 1e9 / replica.cache_bytes
    command.add("--hicache-ratio", math.floor(ratio * 100) / 100)
    if offload.storage_gb:
        command.add("--hicache-storage-backend", "file")
        command.environment["SGLANG_HICACHE_FILE_BACKEND_STORAGE_DIR"] = ShellText(f'"{CACHE_DIR}"')


def _window_share(replica: ServingReplica) -> float:
    """The tokens that a layer with a window holds, over those of a layer with none."""
    service, requests = replica.service, replica.requests_held
    context = service.input_tokens + service.output_tokens * (replica.role != "prefill")
    # Two chunks of prompts are in flight, and a window frees neither until it has run.
    chunks = 2 * replica.pass_tokens
    windowed = requests * min(replica.llm.window + EVICTION_TOKENS, context) + chunks
    share = windowed / max(requests * context, replica.context_tokens)
    return min(math.ceil(share * 1e4) / 1e4, 1)


def _all_to_all(command: LaunchCommand, replica: ServingReplica) -> None:
    nvidia = replica.job.nvidia
    command.add("--moe-a2a-backend", "deepep" if nvidia else "mori")
    mode = {"prefill": "normal", "decode": "low_latency", "colocated": "auto"}[replica.role]
    command.add("--deepep-mode", mode)
    if not nvidia:
        tokens = replica.step_tokens if replica.role == "decode" else replica.pass_tokens
        command.environment["SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK"] = tokens
    elif runner := DEEPEP_RUNNERS.get(replica.setting.expert_scheme or ""):
        command.add("--moe-runner-backend", runner)
    if replica.low_latency:
        command.environment["SGLANG_DEEPEP_NUM_MAX_DISPATCH_TOKENS_PER_RANK"] = replica.step_tokens


def _static_fraction(replica: ServingReplica) -> float:
    """SGLang counts only weights and cache here. Its workspace and DeepEP's buffer are extra."""
    static_bytes = float(replica.memory.weight_bytes[0]) + replica.cache_bytes
    return math.floor(static_bytes / replica.server.gpu.memory_bytes * 1e4) / 1e4


def _speculation(command: LaunchCommand, replica: ServingReplica) -> None:
    drafter = replica.setting.drafter
    assert drafter
    if replica.layout.pp > 1 and replica.role != "prefill":
        command.environment["SGLANG_ENABLE_PP_SPEC"] = 1
    command.add("--speculative-algorithm", ALGORITHMS[drafter])
    if drafter != "mtp":
        command.add("--speculative-draft-model-path", ShellText(f'"{DRAFT_MODEL}"'))
    command.add("--speculative-num-steps", replica.drafts)
    command.add("--speculative-eagle-topk", 1)
    command.add("--speculative-num-draft-tokens", replica.drafts + 1)


def _kv_transfer(command: LaunchCommand, replica: ServingReplica) -> None:
    """Mooncake uses the NICs, as the prediction does, unless it is told to use NVLink alone."""
    command.add("--disaggregation-mode", replica.role)
    inside, nvidia = replica.in_one_domain, replica.job.nvidia
    command.add(
        "--disaggregation-transfer-backend", "nixl" if inside and not nvidia else "mooncake"
    )
    if replica.role == "prefill":
        command.add("--disaggregation-bootstrap-port", replica.head_port(BOOTSTRAP_PORT))
    if inside and nvidia:
        one_host = replica.job.domain_gpus == replica.job.node_gpus
        pool = "INTRA_NODE_NVLINK" if one_host else "NVLINK"
        command.environment["SGLANG_MOONCAKE_CUSTOM_MEM_POOL"] = pool
        command.environment["MC_INTRANODE_NVLINK" if one_host else "MC_FORCE_MNNVL"] = "true"
    if not inside:
        command.environment.update(mooncake_environment(replica.job.design))
    if not replica.setting.rails_joined:
        command.environment["MC_ENABLE_DEST_DEVICE_AFFINITY"] = 1  # to the NIC of the same name
