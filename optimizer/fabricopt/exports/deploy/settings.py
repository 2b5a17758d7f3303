"""A pool's launch command, less the addresses, ports and GPUs that an orchestrator hands out."""

import json
import re
import shlex
from typing import Any, NamedTuple

from fabricopt.exports.launch import DRAFTERS, SERVERS
from fabricopt.exports.launch.command import CACHE_DIR, DRAFT_MODEL, ShellText
from fabricopt.exports.launch.serving import ServingReplica
from fabricopt.exports.launch.transport import nccl_environment
from fabricopt.exports.launch.trtllm import engine_config
from fabricopt_models.serving.rules import Engine

DRAFTER, CACHE_FOLDER = "FILL_IN_DRAFT_MODEL", "FILL_IN_CACHE_DIR"
ORCHESTRATED = ("host", "nnodes", "disaggregation-mode")
# The flags of `trtllm-serve` that have other names in the engine's configuration.
TRTLLM_KEYS = {
    "tp_size": "tensor_parallel_size",
    "pp_size": "pipeline_parallel_size",
    "ep_size": "moe_expert_parallel_size",
}


class Settings(NamedTuple):
    options: dict[str, Any]  # flags without their dashes, or TensorRT-LLM's configuration
    environment: dict[str, str]
    notes: list[str]


def settings_of(replica: ServingReplica, engine: Engine) -> Settings:
    command = SERVERS[engine][1](replica)
    options = _without_shell({flag.lstrip("-"): x for flag, x in command.options.items()})
    options = {flag: value for flag, value in options.items() if flag not in ORCHESTRATED}
    if engine == "trtllm":
        options = {TRTLLM_KEYS.get(flag, flag): value for flag, value in options.items()}
        options |= json.loads(json.dumps(engine_config(replica)).replace(DRAFT_MODEL, DRAFTER))
    variables = _without_shell({**nccl_environment(replica.job.design), **command.environment})
    notes = [note for note in command.notes if "THIS_FILE" not in note]
    if drafter := replica.setting.drafter:
        notes.append(DRAFTERS[drafter].replace("DRAFT_MODEL", DRAFTER))
    return Settings(
        options,
        {name: str(value) for name, value in variables.items()},
        [
            re.sub(r"\bMODEL\b", "the model", note).replace("CACHE_DIR", CACHE_FOLDER)
            for note in notes
        ],
    )


def _without_shell(values: dict[str, object]) -> dict[str, Any]:
    """What the shell would fill in is a place, the drafter or the cache's folder.
    JSON is only quoted for it."""
    plain: dict[str, Any] = {}
    for name, value in values.items():
        if not isinstance(value, ShellText):
            plain[name] = value
        elif DRAFT_MODEL in value or CACHE_DIR in value or value.startswith("'{"):
            (plain[name],) = shlex.split(
                value.replace(DRAFT_MODEL, DRAFTER).replace(CACHE_DIR, CACHE_FOLDER)
            )
    return plain
