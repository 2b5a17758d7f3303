"""`dynamo`: a DynamoGraphDeployment. Its operator adds the flags that join a replica's nodes."""

import json
import math
from typing import Any

from fabricopt.exports.deploy.benchmark import aiperf_lines
from fabricopt.exports.deploy.deployment import Deployment
from fabricopt.exports.deploy.document import document_text
from fabricopt.exports.deploy.settings import settings_of
from fabricopt.exports.launch.serving import ServingReplica
from fabricopt.exports.launch.sglang import BOOTSTRAP_PORT
from fabricopt_models.arrays import ceil_div
from fabricopt_models.serving.rules import Engine

Yaml = dict[str, Any]
CHANNEL = "compute-domain-channel"
SHARED_MEMORY_GIB_PER_GPU = 8


def dynamo_text(deployment: Deployment) -> str:
    for each in deployment.pools:
        if _sends_cache_by_nvlink(each) and deployment.node_gpus(each) < each.job.node_gpus:
            raise deployment.refusal(
                f"its KV cache moves over NVLink, and a {each.role} replica shares its node, "
                "so its pod would be cut off from those links",
                "Use --to srt-slurm or --to launch.",
            )
    engine = deployment.engine(takes_vllm)
    workers = [_worker(deployment, each, engine) for each in deployment.pools]
    frontend, spec = _frontend(deployment), dict[str, Any](backendFramework=engine)
    if any("topologyConstraint" in each for each in workers):
        # The operator's webhook may want a domain for every component, its own or the graph's.
        frontend["topologyConstraint"] = {"packDomain": "rack"}
        spec["topologyConstraint"] = {"clusterTopologyName": "FILL_IN_TOPOLOGY"}
        if not all("topologyConstraint" in each for each in workers):
            # On a pool of single pods, `rack` would put all the replicas in one rack.
            spec["topologyConstraint"]["packDomain"] = "zone"
            deployment.notes.append("Change `zone` to your topology's level that has all racks.")
    graph = {
        "apiVersion": "nvidia.com/v1beta1",
        "kind": "DynamoGraphDeployment",
        "metadata": {"name": deployment.name},
        "spec": spec | {"components": [frontend, *workers]},
    }
    joined = any(_needs_channel(deployment, each) for each in deployment.pools)
    documents = [_compute_domain(deployment), graph] if joined else [graph]
    benchmark = aiperf_lines(deployment)
    return document_text(deployment, documents, "kubectl apply -f THIS_FILE", benchmark)


def takes_vllm(node_gpus: int, replica: ServingReplica) -> bool:
    """The operator spreads either one attention rank over nodes, or whole ranks."""
    layout = replica.layout
    return layout.dp == 1 or node_gpus % (layout.tp * layout.pp) == 0


def _sends_cache_by_nvlink(replica: ServingReplica) -> bool:
    return replica.role != "colocated" and replica.in_one_domain


def _needs_channel(deployment: Deployment, replica: ServingReplica) -> bool:
    """A pod reaches other trays over NVLink only through an IMEX channel."""
    reaches_out = deployment.nodes(replica) > 1 or _sends_cache_by_nvlink(replica)
    return deployment.in_racks and reaches_out


def _compute_domain(deployment: Deployment) -> Yaml:
    template = {"name": f"{deployment.name}-channel"}
    return {
        "apiVersion": "resource.nvidia.com/v1beta1",
        "kind": "ComputeDomain",
        "metadata": {"name": deployment.name},
        "spec": {"numNodes": 0, "channel": {"resourceClaimTemplate": template}},
    }


def _frontend(deployment: Deployment) -> Yaml:
    arguments = ["--router-mode", "round-robin"]
    if any(each.keeps_prefixes for each in deployment.pools):
        # It then follows the prefixes from its own routing, and the engines publish nothing.
        arguments = ["--router-mode", "kv", "--no-router-kv-events"]
    pod = _pod("frontend", arguments, {})
    return {"name": "frontend", "type": "frontend", "replicas": 1, "podTemplate": {"spec": pod}}


def _worker(deployment: Deployment, replica: ServingReplica, engine: Engine) -> Yaml:
    options, environment, notes = settings_of(replica, engine)
    deployment.notes += notes
    gpus, nodes = deployment.node_gpus(replica), deployment.nodes(replica)
    has_channel = _needs_channel(deployment, replica)
    if deployment.in_racks and not has_channel:
        environment["NCCL_MNNVL_ENABLE"] = "0"
        environment.pop("VLLM_DEEPEP_LOW_LATENCY_USE_MNNVL", None)
    pod = _pod(engine, _arguments(replica, engine, options), environment)
    template, (container,) = {"spec": pod}, pod["containers"]
    container["resources"] = {"limits": {"nvidia.com/gpu": str(gpus)}}
    if has_channel:
        container["resources"]["claims"] = [{"name": CHANNEL}]
        claim = {"name": CHANNEL, "resourceClaimTemplateName": f"{deployment.name}-channel"}
        pod["resourceClaims"] = [claim]
    if (nodes > 1 or replica.role != "colocated") and not replica.in_one_domain:
        _add_nics(deployment, template, gpus)
    if deployment.design.title:
        pod["nodeSelector"] = {"nvidia.com/gpu.product": "FILL_IN_GPU_PRODUCT"}
    role = "worker" if replica.role == "colocated" else replica.role
    component: Yaml = {"name": role, "type": role, "replicas": deployment.replicas(replica)}
    if nodes > 1:
        component["multinode"] = {"nodeCount": nodes}
        if deployment.in_racks and not replica.in_one_domain:
            component["topologyConstraint"] = {"packDomain": "rack"}
    offload = replica.pool.kv_offload if engine == "vllm" else None
    cache_gib = math.ceil(offload.host_gb_per_gpu * 1e9 / 2**30) if offload else 0
    component["sharedMemorySize"] = f"{(SHARED_MEMORY_GIB_PER_GPU + cache_gib) * gpus}Gi"
    return component | {"podTemplate": template}


def _arguments(replica: ServingReplica, engine: Engine, options: Yaml) -> list[str]:
    if engine == "trtllm":
        options = {"override-engine-args": json.dumps(options)}
    if replica.role != "colocated":
        options = options | {"disaggregation-mode": replica.role}
        if engine == "sglang":  # the decode pool calls in, and all nodes must agree on the port
            options |= {"host": "0.0.0.0", "disaggregation-bootstrap-port": BOOTSTRAP_PORT}
    words = ["--model-path" if engine == "sglang" else "--model", replica.hub_id or "FILL_IN_MODEL"]
    for flag, value in options.items():
        words += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
    return words


def _pod(module: str, arguments: list[str], environment: dict[str, str]) -> Yaml:
    """The frontend reads the model's tokenizer, so it has the volume too."""
    variables = {"HF_HOME": "/models/huggingface"} | environment
    container = {
        "name": "main",
        "image": "FILL_IN_IMAGE",
        "command": ["python3", "-m", f"dynamo.{module}"],
        "args": arguments,
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "envFrom": [{"secretRef": {"name": "hf-token-secret", "optional": True}}],
        "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    }
    volume = {"name": "models", "persistentVolumeClaim": {"claimName": "FILL_IN_VOLUME_CLAIM"}}
    return {"containers": [container], "volumes": [volume]}


def _add_nics(deployment: Deployment, template: Yaml, gpus: int) -> None:
    """The pod's share of its node's NICs, and the right to pin memory for them."""
    compute, network = deployment.design.compute, deployment.design.network
    if not (compute and network) or network.topology == "none":
        return
    (container,) = template["spec"]["containers"]
    nics = ceil_div(compute.nics_per_node * gpus, deployment.job.node_gpus)
    container["resources"]["limits"]["FILL_IN_RDMA_RESOURCE"] = str(nics)
    container["securityContext"] = {"capabilities": {"add": ["IPC_LOCK"]}}
    if network.protocol == "ethernet":
        networks = {"k8s.v1.cni.cncf.io/networks": "FILL_IN_ROCE_NETWORKS"}
        template["metadata"] = {"annotations": networks}
