"""A shell command that starts one process of a pool."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from fabricopt.checkpoints.lookup import catalog_llms, read_llm
from fabricopt.design import Design
from fabricopt.design.checks import workloads_of
from fabricopt.design.file import domain_of
from fabricopt.design.groups import GroupView, by_group
from fabricopt.exports.nodes import gpus_per_node, has_nvidia_gpus
from fabricopt.fleet.result import Pool


class ShellText(str):
    """Text that we wrote for the shell to expand. Any other text is quoted."""


class PoolJob:
    """A pool, with the facts about its workload and servers that its command needs."""

    def __init__(self, design: GroupView, pool: Pool, prefix: str) -> None:
        self.design, self.pool = design, pool
        self.prefix = prefix  # of the commands of its workload on its group
        alike = [x for x in design.pools if (x.workload, x.role) == (pool.workload, pool.role)]
        self.name = f"{prefix}{pool.role}{alike.index(pool) + 1 if len(alike) > 1 else ''}"
        self.workload = workloads_of(design)[pool.workload]  # as the design's instance has it
        self.llm = read_llm(design.models[pool.workload], Path())
        if not self.llm.family and isinstance(named := self.workload.get("model"), str):
            self.llm = catalog_llms().get(named, self.llm)  # a saved design need not state it
        self.server = domain_of(design)
        self.node_gpus, self.domain_gpus = gpus_per_node(design), self.server.gpus
        self.nvidia = has_nvidia_gpus(design)


def pool_jobs(design: Design) -> list[PoolJob]:
    """By workload, and then by group."""
    workloads = list(dict.fromkeys(pool.workload for pool in design.pools))
    return [
        PoolJob(group, pool, f"workload{number}-" * (len(workloads) > 1) + group.prefix)
        for number, workload in enumerate(workloads, start=1)
        for group in by_group(design)
        for pool in group.pools
        if pool.workload == workload
    ]


@dataclass
class LaunchCommand:
    words: list[str]  # each goes on a line of its own
    environment: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    preamble: list[str] = field(default_factory=list)  # shell lines that run first, unquoted
    options: dict[str, object] = field(default_factory=dict)  # by flag; True if it has no value

    def add(self, flag: str, *values: object) -> None:
        self.words.append(" ".join([flag, *map(_word, values)]))
        self.options[flag] = values[0] if len(values) == 1 else values or True

    def lines(self) -> list[str]:
        exports = [f"export {name}={_word(value)}" for name, value in self.environment.items()]
        first, *rest = self.words
        call = [f"exec {first} \\", *(f"    {line} \\" for line in rest), '    "$@"']
        return [*self.preamble, *exports, *call]


MODEL = ShellText('"${MODEL:?set it to the path or Hugging Face id of the weights}"')
DRAFT_MODEL = "${DRAFT_MODEL:?set it to the path or Hugging Face id of the drafter}"
CACHE_DIR = "${CACHE_DIR:?set it to a folder for the prefix cache, on the shared storage}"
HEAD = ShellText('"${HEAD:?set it to the address of node 0}"')
ADDRESS = ShellText('"${ADDRESS:?set it to the address at which other nodes reach this one}"')
NODE_RANK = ShellText('"${NODE_RANK:?set it to the number of this node, from 0}"')


def _word(value: object) -> str:
    return value if isinstance(value, ShellText) else shlex.quote(str(value))
