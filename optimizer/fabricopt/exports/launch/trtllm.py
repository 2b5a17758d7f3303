"""One replica under TensorRT-LLM's `trtllm-serve`."""

from fabricopt.exports.launch.command import DRAFT_MODEL, LaunchCommand, ShellText
from fabricopt.exports.launch.serving import ServingReplica, json_with

PORT = 8000
KV_DTYPES = {"bf16": "auto", "fp8": "fp8", "fp4": "nvfp4"}
DECODING_TYPES = {"mtp": "MTP", "eagle3": "Eagle3", "standalone": "DraftTarget"}


def trtllm(replica: ServingReplica) -> LaunchCommand:
    layout = replica.layout
    command = LaunchCommand(
        [f"{'trtllm-llmapi-launch ' * (replica.nodes > 1)}trtllm-serve {replica.model}"]
    )
    if replica.nodes > 1:
        command.notes.append(
            f"It joins its nodes by MPI, so run this once for each GPU, as in `srun --mpi=pmix "
            f"--nodes {replica.nodes} --ntasks-per-node {replica.node_share} bash THIS_FILE "
            "COMMAND`."
        )
    command.add("--tp_size", layout.tp * layout.dp)
    command.add("--pp_size", layout.pp)
    if replica.llm.experts:
        command.add("--ep_size", layout.ep)
    command.add("--max_batch_size", replica.requests_per_stage)
    decodes = replica.role == "decode"
    command.add("--max_num_tokens", replica.step_tokens if decodes else replica.pass_tokens)
    command.add("--max_seq_len", replica.context_tokens)
    replica.extend_context(command, "TLLM_ALLOW_LONG_MAX_MODEL_LEN")
    replica.note_weights(command, None)
    if replica.pool.kv_offload:
        replica.note_offload(command)
    replica.trust_code(command, "--trust_remote_code")
    # JSON is YAML too.
    command.preamble += [
        "config=$(mktemp)",
        f'echo {json_with(DRAFT_MODEL, engine_config(replica))} >"$config"',
    ]
    command.add("--config", ShellText('"$config"'))
    if replica.role != "colocated":
        replica.set_ucx(command)
    replica.serve(command, PORT)
    return command


def engine_config(replica: ServingReplica) -> dict[str, object]:
    free_bytes = replica.server.gpu.memory_bytes - float(replica.memory.fixed_bytes[0])
    cache = {
        "dtype": KV_DTYPES[replica.service.kv_dtype],
        "free_gpu_memory_fraction": min(round(replica.cache_bytes / free_bytes, 4), 0.99),
    }
    if replica.llm.recurrent and not replica.keeps_prefixes:
        cache["enable_block_reuse"] = False
    if offload := replica.pool.kv_offload:
        cache["host_cache_size"] = round(offload.host_gb_per_gpu * 1e9)
    config: dict[str, object] = {
        "enable_attention_dp": replica.layout.dp > 1,
        "enable_chunked_prefill": True,
        "kv_cache_config": cache,
    }
    if replica.role != "prefill":
        batch = replica.requests_per_stage
        config["cuda_graph_config"] = {"enable_padding": True, "max_batch_size": batch}
    if replica.role == "colocated" and replica.layout.dp > 1:  # as the measured runs do
        balance = {"enable_balance": True, "batching_wait_iters": 0, "timeout_iters": 60}
        config["attention_dp_config"] = balance
    if replica.role != "colocated":
        config["cache_transceiver_config"] = {"backend": "NIXL"}
        config["disable_overlap_scheduler"] = replica.role == "prefill"
    if drafter := replica.setting.drafter:
        drafting = {"decoding_type": DECODING_TYPES[drafter], "max_draft_len": replica.drafts}
        drafting |= {} if drafter == "mtp" else {"speculative_model": DRAFT_MODEL}
        config["speculative_config"] = drafting
    return config
