"""`srt-slurm`: a recipe that starts the pools behind Dynamo's frontend, and measures them."""

from typing import Any

from fabricopt.exports.deploy.benchmark import results_folder, sa_bench
from fabricopt.exports.deploy.deployment import Deployment, slug
from fabricopt.exports.deploy.document import document_text
from fabricopt.exports.deploy.settings import settings_of
from fabricopt.exports.launch.serving import ServingReplica
from fabricopt.text import count
from fabricopt_models.arrays import ceil_div
from fabricopt_models.serving.rules import Engine

ROLES = {"colocated": "agg", "prefill": "prefill", "decode": "decode"}
NO_PREFIX_CACHE = {"vllm": "no-enable-prefix-caching", "sglang": "disable-radix-cache"}


def srt_slurm_text(deployment: Deployment) -> str:
    engine, last = deployment.engine(takes_vllm), deployment.pools[-1]
    nodes, share_a_node = _nodes(deployment, engine)
    directives = {}
    if deployment.in_racks:
        segment = _segment_nodes(deployment, nodes)
        nodes[-1] += -sum(nodes) % segment
        directives["sbatch_directives"] = {"segment": str(segment)}
    knobs: dict[str, Any] = {}
    if engine == "vllm" and last.role == "colocated":
        knobs["connector"] = None  # it would give a shared pool one too
    elif share_a_node and nodes[-1]:
        knobs["allow_prefill_decode_colocation"] = True
        knobs["allow_prefill_decode_colocation_across_nodes"] = True
    recipe = {
        "schema": 2,
        "name": deployment.name,
        "slurm": {"account": "FILL_IN_ACCOUNT", "partition": "FILL_IN_PARTITION"},
        **directives,
        "model": {
            "path": f"hf:{last.hub_id}" if last.hub_id else "FILL_IN_MODEL",
            "container": "FILL_IN_IMAGE",
            "precision": last.service.dtype,
        },
        "resources": {
            "gpu_type": slug(last.pool.server).removeprefix("hgx-").removesuffix("-nvl72"),
            "gpus_per_node": deployment.job.node_gpus,
            "het_jobs": False,  # or a cluster's default could put the pools in different racks
        },
        "dynamo": {"install": False},
        "frontend": {"type": "dynamo", "enable_multiple_frontends": False},
        "engine": {"type": engine} | knobs if knobs else engine,
        "roles": {
            ROLES[each.role]: {"nodes": own or "colocate"} | _role(deployment, each, engine)
            for each, own in zip(deployment.pools, nodes, strict=True)
        },
        "benchmark": sa_bench(deployment),
    }
    command = f"srtctl apply -f THIS_FILE -o {results_folder(deployment)}"
    return document_text(deployment, [recipe], command)


def job_gpus(deployment: Deployment) -> int:
    """Those of all the nodes that the recipe asks for, some of which may be idle."""
    nodes = _nodes(deployment, deployment.engine(takes_vllm))[0]
    segment = _segment_nodes(deployment, nodes) if deployment.in_racks else 1
    return ceil_div(sum(nodes), segment) * segment * deployment.job.node_gpus


def takes_vllm(node_gpus: int, replica: ServingReplica) -> bool:
    """An attention rank has whole nodes, or a node has whole ranks."""
    rank_gpus = replica.layout.tp * replica.layout.pp
    return node_gpus % rank_gpus == 0 or rank_gpus % node_gpus == 0


def _role(deployment: Deployment, replica: ServingReplica, engine: Engine) -> dict[str, Any]:
    options, environment, notes = settings_of(replica.without_offload(), engine)
    deployment.notes += notes
    if engine == "trtllm":
        options["kv_cache_config"]["enable_block_reuse"] = False
    else:
        options[NO_PREFIX_CACHE[engine]] = True
    if options.get("data-parallel-size") == 1:
        del options["data-parallel-size"]  # the key alone makes it launch data-parallel ranks
    if "kv-transfer-config" in options:
        options["connector"] = options.pop("kv-transfer-config")
    workers, gpus = deployment.replicas(replica), replica.layout.gpus
    return {"workers": workers, "gpus": gpus, "env": environment, "args": options}


def _nodes(deployment: Deployment, engine: Engine) -> tuple[list[int], bool]:
    """Those of each pool, and whether decoding must start on the prefill pool's last node."""
    assert deployment.design.compute
    whole, owned = deployment.job.node_gpus, deployment.design.compute.nodes
    counts = [deployment.replicas(each) for each in deployment.pools]
    sizes = [each.layout.gpus for each in deployment.pools]

    def needed(replicas: int, gpus: int) -> int:
        return replicas * gpus // whole if gpus >= whole else ceil_div(replicas, whole // gpus)

    nodes = list(map(needed, counts, sizes))
    if sum(nodes) <= owned:
        return nodes, False
    if len(nodes) == 2 and max(sizes) < whole:
        left_gpus = whole - ((counts[0] - 1) % (whole // sizes[0]) + 1) * sizes[0]
        further = needed(max(counts[1] - left_gpus // sizes[1], 0), sizes[1])
        # Only vLLM's pools can go on from a shared node, and it then counts nodes by their GPUs.
        counted = ceil_div(counts[0] * sizes[0] + counts[1] * sizes[1], whole)
        if nodes[0] + further == owned and (not further or (engine, counted) == ("vllm", owned)):
            return [nodes[0], further], True
    raise deployment.refusal(
        f"it keeps pools on separate nodes and small replicas inside one, so it would need "
        f"{count(sum(nodes), 'node')}, and the design has {owned:,}"
    )


def _segment_nodes(deployment: Deployment, nodes: list[int]) -> int:
    """The largest run of nodes for Slurm to keep in one rack, such that no replica is cut."""
    assert deployment.design.compute
    rack = deployment.job.domain_gpus // deployment.job.node_gpus
    racks = deployment.design.compute.nodes // rack
    spans = [
        (first, first + size - 1)
        for each, start in zip(deployment.pools, (0, nodes[0]), strict=False)
        if (size := deployment.nodes(each)) > 1
        for first in range(start, start + size * deployment.replicas(each), size)
    ]
    for segment in range(min(rack, sum(nodes)), 0, -1):
        fits = ceil_div(sum(nodes), segment) <= racks * (rack // segment)
        if fits and all(first // segment == last // segment for first, last in spans):
            return segment
    raise deployment.refusal(
        "it deals out nodes in order, and no `--segment` then keeps every replica inside a rack"
    )
