"""One replica under vLLM 0.35."""

import json

from fabricopt.exports.launch.command import (
    ADDRESS,
    CACHE_DIR,
    DRAFT_MODEL,
    HEAD,
    NODE_RANK,
    LaunchCommand,
)
from fabricopt.exports.launch.serving import FLOAT32_BYTES, ServingReplica, json_with
from fabricopt_models.serving.rules.experts import uses_one_sided

PORT = 8000
KV_DTYPES = {"bf16": "auto", "fp8": "fp8_e4m3", "fp4": "nvfp4"}
DEFAULT_QUEUE_DEPTH = 1024  # of NVSHMEM under DeepEP


def vllm(replica: ServingReplica) -> LaunchCommand:
    layout, service = replica.layout, replica.service
    command = LaunchCommand([f"vllm serve {replica.model}"])
    command.add("--tensor-parallel-size", layout.tp)
    command.add("--pipeline-parallel-size", layout.pp)
    command.add("--data-parallel-size", layout.dp)
    if layout.cp > 1:
        command.add("--decode-context-parallel-size", layout.cp)
    _experts(command, replica)
    if layout.overlap:
        command.add("--enable-dbo")
    if replica.role != "prefill":
        command.add("--max-num-seqs", replica.requests_per_rank)
    sizes_buffer = replica.role == "decode" and replica.low_latency
    tokens = replica.step_tokens if sizes_buffer else replica.pass_tokens
    command.add("--max-num-batched-tokens", tokens)
    command.add("--max-model-len", replica.context_tokens)
    replica.extend_context(command, "VLLM_ALLOW_LONG_MAX_MODEL_LEN")
    command.add("--gpu-memory-utilization", service.memory_fraction)
    _weights(command, replica)
    _cache(command, replica)
    if drafter := replica.setting.drafter:
        method = "draft_model" if drafter == "standalone" else drafter
        config: dict[str, object] = {"method": method, "num_speculative_tokens": replica.drafts}
        config |= {} if drafter == "mtp" else {"model": DRAFT_MODEL}
        command.add("--speculative-config", json_with(DRAFT_MODEL, config))
    _connectors(command, replica)
    if replica.nodes > 1:
        _join_nodes(command, replica)
    replica.serve(command, PORT)
    return command


def _weights(command: LaunchCommand, replica: ServingReplica) -> None:
    setting = replica.setting
    replica.note_weights(command, "fp8_per_tensor")
    replica.trust_code(command, "--trust-remote-code")
    if setting.multimodal:
        command.add("--language-model-only")
        command.notes.append("The design has no room for the image encoder, so it is not loaded.")
    if not setting.nvidia:  # MoRI, MXFP4 and sparse attention have no other kernels
        command.environment["VLLM_ROCM_USE_AITER"] = 1
    elif (setting.family, setting.expert_scheme) == ("gpt_oss", "mxfp4") and setting.has_fp4:
        # Its experts would otherwise multiply in BF16.
        command.add("--quantization-config", json.dumps({"moe": {"activation": "mxfp8"}}))


def _cache(command: LaunchCommand, replica: ServingReplica) -> None:
    llm, service = replica.llm, replica.service
    kv_dtype = KV_DTYPES[service.kv_dtype]
    if kv_dtype == "auto" and service.dtype in ("fp8", "fp4"):
        kv_dtype = "bfloat16"  # or such a checkpoint may choose FP8 itself
    command.add("--kv-cache-dtype", kv_dtype)
    if llm.compressed and service.kv_dtype == "bf16":
        command.add("--attention-backend", "FLASHINFER_MLA_SPARSE_DSV4")
    if any(each.state_bytes == FLOAT32_BYTES for each in llm.recurrent):
        command.add("--mamba-ssm-cache-dtype", "float32")
    if llm.recurrent and not replica.keeps_prefixes:
        replica.drop_prefix_cache(command, "--no-enable-prefix-caching")


def _experts(command: LaunchCommand, replica: ServingReplica) -> None:
    layout = replica.layout
    if layout.ep > 1:
        command.add("--enable-expert-parallel")
    if layout.dp > 1:
        command.add("--all2all-backend", _backend(replica))
    if replica.role == "decode" and replica.low_latency:
        if (depth := 2 * (replica.step_tokens + 1)) > DEFAULT_QUEUE_DEPTH:
            command.environment["NVSHMEM_QP_DEPTH"] = 1 << (depth - 1).bit_length()
        if replica.setting.rack_system:
            command.environment["VLLM_DEEPEP_LOW_LATENCY_USE_MNNVL"] = 1
            # DeepEP shares its NVLink buffer only inside a host, and this mode does without it.
            command.environment["VLLM_DEEPEP_BUFFER_SIZE_MB"] = 0
    if copies := replica.pool.redundant_experts:
        command.add("--enable-eplb")
        command.add("--eplb-config", json.dumps({"num_redundant_experts": copies}))


def _backend(replica: ServingReplica) -> str:
    if not replica.layout.all_to_all:
        return "allgather_reducescatter"
    if not replica.job.nvidia:
        return "mori"
    if uses_one_sided(replica.setting, replica.arrays)[0]:
        return "flashinfer_nvlink_one_sided"
    return "deepep_low_latency" if replica.role == "decode" else "deepep_high_throughput"


def _connectors(command: LaunchCommand, replica: ServingReplica) -> None:
    """They move the KV cache: to the other pool, and to host memory and storage."""
    every = [_kv_transfer(command, replica)] if replica.role != "colocated" else []
    every += [_offloading(command, replica)] if replica.pool.kv_offload else []
    if len(every) > 1:
        every = [_connector("MultiConnector", {"connectors": every})]
    if every:
        command.add("--kv-transfer-config", json_with(CACHE_DIR, every[0]))


def _connector(name: str, extra: dict[str, object]) -> dict[str, object]:
    return {"kv_connector": name, "kv_role": "kv_both", "kv_connector_extra_config": extra}


def _offloading(command: LaunchCommand, replica: ServingReplica) -> dict[str, object]:
    offload, layout = replica.pool.kv_offload, replica.layout
    assert offload
    replica.note_offload(command)
    command.notes.append("vLLM takes that memory from /dev/shm, which must be as large.")
    rank_bytes = round(offload.host_gb_per_gpu * 1e9) * layout.tp * layout.pp
    extra: dict[str, object] = {"cpu_bytes_to_use": rank_bytes}
    if offload.storage_gb:
        files = {"type": "fs", "root_dir": CACHE_DIR}
        extra |= {"spec_name": "TieringOffloadingSpec", "secondary_tiers": [files]}
    return _connector("OffloadingConnector", extra)


def _kv_transfer(command: LaunchCommand, replica: ServingReplica) -> dict[str, object]:
    command.environment["VLLM_NIXL_SIDE_CHANNEL_HOST"] = ADDRESS
    # Each attention rank adds its number to this port.
    command.environment["VLLM_NIXL_SIDE_CHANNEL_PORT"] = replica.head_port(5600)
    if replica.llm.recurrent:
        command.environment["VLLM_SSM_CONV_STATE_LAYOUT"] = "DS"  # the only one that NIXL sends
    replica.set_ucx(command)
    if replica.in_one_domain and replica.setting.rack_system:
        command.add("--enable-cumem-allocator")  # only such memory is shared between hosts
    role = "kv_producer" if replica.role == "prefill" else "kv_consumer"
    return {"kv_connector": "NixlConnector", "kv_role": role}


def _join_nodes(command: LaunchCommand, replica: ServingReplica) -> None:
    command.add("--nnodes", replica.nodes)
    command.add("--node-rank", NODE_RANK)
    command.add("--master-addr", HEAD)
    command.add("--master-port", replica.head_port(29501))
    if replica.layout.dp > 1:
        command.add("--data-parallel-address", HEAD)
        command.add("--data-parallel-rpc-port", replica.head_port(29502))
    command.words.append('$([ "$NODE_RANK" -eq 0 ] || echo --headless)')
