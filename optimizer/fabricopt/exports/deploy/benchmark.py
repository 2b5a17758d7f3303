"""The benchmark that measures a deployment, at the design's lengths and up to its full load."""

from typing import Any

from fabricopt.exports.deploy.deployment import Deployment
from fabricopt_models.serving.families import needs_remote_code

BATCH_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)  # the engines admit no more than the design's batch
# Some clients wait for the prefill pool, so it takes more of them to fill the decode pool's batch.
SEPARATE_POOLS_SHARE = 3 / 2


def concurrencies(deployment: Deployment) -> list[int]:
    """Clients over the whole deployment, with as many for each replica."""
    last = deployment.pools[-1]
    shares = (*BATCH_SHARES, SEPARATE_POOLS_SHARE) if last.role == "decode" else BATCH_SHARES
    batch = last.pool.mean_concurrency or last.pool.batch_limit
    batches = {max(round(share * batch), 1) for share in shares}
    return [batch * deployment.replicas(last) for batch in sorted(batches)]


def results_folder(deployment: Deployment) -> str:
    """Its name tells `calibrate` which of a fleet's files was run."""
    return f"results/{deployment.file_stem}".rstrip("/")


def sa_bench(deployment: Deployment) -> dict[str, Any]:
    """The `benchmark` of an srt-slurm recipe."""
    service = deployment.pools[-1].service
    _note_prompts(deployment)
    deployment.notes.append(
        "The prefix cache is off, because each of the benchmark's runs repeats earlier prompts."
    )
    return {
        "type": "sa-bench",
        "isl": round(service.input_tokens),
        "osl": round(service.output_tokens),
        "random_range_ratio": 1.0,  # its default would make the means 10% shorter
        "use_chat_template": False,  # or it stops on a checkpoint that has none
        "concurrencies": concurrencies(deployment),
        "req_rate": "inf",
    }


def aiperf_lines(deployment: Deployment) -> list[str]:
    """A shell loop with sa-bench's counts of requests. No prompt is sent twice."""
    replica, service = deployment.pools[-1], deployment.pools[-1].service
    _note_prompts(deployment)
    trust = " --tokenizer-trust-remote-code" * needs_remote_code(replica.llm)
    arguments = [
        f"--model {replica.hub_id or 'FILL_IN_MODEL'}{trust}",
        f"--url http://{deployment.name}-frontend:8000 --endpoint-type completions --streaming",
        f"--isl {round(service.input_tokens)} --osl {round(service.output_tokens)} "
        "--extra-inputs ignore_eos:true --use-server-token-count",
        "--concurrency $n --request-count $((10 * n)) --warmup-request-count $((2 * n))",
        f"--num-dataset-entries $((12 * n)) --artifact-dir {results_folder(deployment)}/$n",
    ]
    clients = " ".join(map(str, concurrencies(deployment)))
    command = " \\\n    ".join([f"  for n in {clients}; do aiperf profile", *arguments])
    return [*command.splitlines(), "  done"]


def _note_prompts(deployment: Deployment) -> None:
    replica = deployment.pools[-1]
    if any(each.keeps_prefixes for each in deployment.pools):
        deployment.notes.append(
            "The design counts on cached prefixes, and the benchmark's random prompts have none."
        )
    if replica.drafts:
        deployment.notes.append("Drafts are accepted at another rate on random prompts.")
