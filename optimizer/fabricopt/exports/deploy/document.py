"""The text of a deployment's file: what it starts, what to fill in, and its YAML."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML

from fabricopt.exports.deploy.deployment import Deployment
from fabricopt.text import capitalized, count, wrap

BLANKS = {
    "FILL_IN_IMAGE": "the container image",
    "FILL_IN_MODEL": "the path of the weights",
    "FILL_IN_DRAFT_MODEL": "the drafter's Hugging Face id, or its path in the container",
    "FILL_IN_CACHE_DIR": "a folder in the container, on storage that all replicas share",
    "FILL_IN_ACCOUNT": "your Slurm account",
    "FILL_IN_PARTITION": "the Slurm partition of these servers",
    "FILL_IN_VOLUME_CLAIM": "a ReadWriteMany claim for the weights, which is mounted at /models",
    "FILL_IN_RDMA_RESOURCE": "what your device plugin calls the GPU fabric's NICs, such as rdma/ib",
    "FILL_IN_ROCE_NETWORKS": "the network attachments of those NICs, with commas between",
    "FILL_IN_GPU_PRODUCT": "the label nvidia.com/gpu.product of this group's nodes",
    "FILL_IN_TOPOLOGY": "Grove's ClusterTopologyBinding whose level `rack` is the NVLink domain",
}
WIDTH = 98


def document_text(
    deployment: Deployment,
    documents: Sequence[dict[str, Any]],
    command: str,
    benchmark: Sequence[str] = (),
) -> str:
    """`benchmark` holds the lines of a shell command, where `command` measures nothing itself."""
    body = "---\n".join(map(_yaml, documents))
    blanks = dict.fromkeys(re.findall(r"FILL_IN_\w+", body))
    notes = map(capitalized, dict.fromkeys(deployment.notes))
    lines = [
        *_wrapped([f"{deployment.design.name}: {deployment.title}", *_pools(deployment)]),
        "",
        f"Replace these, and run `{command}`:",
        *(f"  {blank:<22} {BLANKS[blank]}" for blank in blanks),
        "",
        *_wrapped(notes),
        "",
        *(["To measure it, run this in a pod of its namespace:", *benchmark, ""] * bool(benchmark)),
        "To fit the model to the results, run:",
        "  fabricopt calibrate results --design DESIGN --out mine.json",
    ]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + body


def _pools(deployment: Deployment) -> Iterator[str]:
    if (periods := len(deployment.job.pool.replicas_by_period)) > 1:
        yield f"These are the replicas of period {deployment.period + 1} of {periods}."
    for each in deployment.pools:
        text = f"The {each.role} pool has {count(deployment.replicas(each), 'replica')} of "
        text += count(each.layout.gpus, "GPU")
        day = ", ".join(map(str, each.pool.replicas_by_period))
        yield f"{text} (by period: {day})." if periods > 1 else f"{text}."
    shares = deployment.pools[-1].pool.load_share_by_period
    if shares and (share := shares[deployment.period]) < 1:
        yield f"Other groups serve this workload too. Send this one {share:.1%} of the requests."


def _wrapped(paragraphs: Iterable[str]) -> Iterator[str]:
    """A name cannot break out of a comment, since `wrap` removes its line breaks."""
    return (line for text in paragraphs for line in wrap(text, WIDTH))


def _yaml(document: dict[str, Any]) -> str:
    """Both readers follow YAML 1.1, in which a bare `y` is true. Its directive is left off."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.version, yaml.default_flow_style, yaml.width = (1, 1), False, 4096
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(document, text)
    return text.getvalue().partition("---\n")[2]
