"""What a design's exported files deploy, as the columns that a benchmark's result lacks."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from fabricopt.calibration.benchmarks.gpus import Gpus, Nodes, may_be, named_gpus
from fabricopt.calibration.benchmarks.results import Result
from fabricopt.calibration.llms import from_catalog
from fabricopt.calibration.records import Record
from fabricopt.design.file import load_design
from fabricopt.errors import InputError
from fabricopt.exports.deploy import dynamo, srt_slurm
from fabricopt.exports.deploy.deployment import Deployment, deployments_of
from fabricopt.files.cells import Cell
from fabricopt.instance.hints import either, suggest

ALIKE = 0.1  # lengths, or counts of parameters, that differ by less are taken for the same


class Deployed:
    """One serving workload on one group of servers, with the replicas that its file starts."""

    def __init__(self, deployment: Deployment, design: Path) -> None:
        self.deployment, self.design, self.name = deployment, design, deployment.file_stem
        self.llm, self.server = deployment.job.llm, deployment.job.server
        self.service = deployment.pools[-1].service
        *prefill, last = (deployment.replicas(x) * x.layout.gpus for x in deployment.pools)
        self.gpus, self.nodes = Gpus(sum(prefill), last), Nodes(deployment.job.node_gpus)
        with suppress(InputError):
            self.nodes = self.nodes._replace(gpus_in_all=srt_slurm.job_gpus(deployment))

    def columns(self, result: Result) -> dict[str, object]:
        """A benchmark's random prompts have neither the design's prefixes nor its acceptance."""
        deployment, network = self.deployment, self.deployment.design.network
        fabric = asdict(network.timed_as) if network and network.timed_as else {}
        row = {name.replace("gbps", "nic_gbps"): value for name, value in fabric.items()}
        for each in deployment.pools:
            layout = each.layout._asdict() | {"workers": deployment.replicas(each)}
            layout["max_batch"] = each.requests_held * each.layout.dp
            prefix = "prefill_" if each.role == "prefill" else "decode_"
            row |= {prefix + name: value for name, value in layout.items()}
        return row | {
            "gpu": self.server.id,
            "dtype": self.service.dtype,
            "kv_dtype": self.service.kv_dtype,
            "engine": self._engine(result),
            "mtp": self.service.draft_tokens,
        }

    def has_model(self, record: Record) -> bool:
        """A name that the catalog lacks, such as a path, could be any model."""
        llm = from_catalog(record.text("model"))
        return not llm or math.isclose(llm.total_params, self.llm.total_params, rel_tol=ALIKE)

    def has_lengths(self, record: Record) -> bool:
        return all(
            math.isclose(record.number(name), getattr(self.service, name), rel_tol=ALIKE)
            for name in ("input_tokens", "output_tokens")
        )

    def _engine(self, result: Result) -> str:
        """That of the file which goes with this benchmark, or else the launch script's first."""
        export = srt_slurm if result.values.get("backend") == "dynamo" else dynamo
        with suppress(InputError):
            return self.deployment.engine(export.takes_vllm)
        return next(iter(self.deployment.pools[-1].pool.engines), "")


def deployed_in(design: Path) -> list[Deployed]:
    if found := deployments_of(load_design(design), "srt-slurm"):
        return [Deployed(each, design) for each in found]
    raise InputError(f"--design {design}: serves no model. Give the design that was benchmarked.")


def measured_in(
    choices: list[Deployed], result: Result, record: Record, given: Mapping[str, Cell]
) -> Deployed:
    """The one that the user or a folder names, or else the only one that is like the result."""
    design, by_name = choices[0].design, {each.name: each for each in choices}
    if len(choices) > 1 and "deployment" in given:
        if (name := given["deployment"].text.removesuffix(".yaml")) not in by_name:
            raise InputError(f"--set deployment: {design} has no {name}. {suggest(name, by_name)}")
        choices = [by_name[name]]
    elif folders := [part for part in result.path.absolute().parts if part in by_name]:
        choices = [by_name[folders[-1]]]
    alike = [each for each in choices if "model" in given or each.has_model(record)]
    if not alike:
        models = either(dict.fromkeys(each.llm.name for each in choices))
        raise InputError(
            f"{result.where}: it measured {record.text('model')}, and {design} serves {models} "
            "there. Give the --design that was run."
        )
    if len(alike) > 1:
        named = named_gpus(result)
        alike = [each for each in alike if not named or may_be(named, each.gpus, each.nodes)]
    if len(alike) > 1:
        alike = [each for each in alike if each.has_lengths(record)]
    if len(alike) != 1:
        names = [each.name for each in alike or choices]
        raise InputError(
            f"{result.where}: nothing tells whether it measured {either(names)} of {design}. "
            f"Keep it in a folder of that name, or add --set deployment={names[0]}."
        )
    return alike[0]
