"""`dynamo` and `srt-slurm`: a file that deploys each serving workload on each group of servers."""

import warnings
from pathlib import Path

from fabricopt.design import Design
from fabricopt.errors import InputError
from fabricopt.exports.deploy.deployment import deployments_of
from fabricopt.exports.deploy.dynamo import dynamo_text
from fabricopt.exports.deploy.srt_slurm import srt_slurm_text
from fabricopt.files.writing import Content, write_atomically, write_together

WRITERS = {"dynamo": dynamo_text, "srt-slurm": srt_slurm_text}


def write_deployments(design: Design, to: str, path: Path) -> None:
    """`path` is a folder if there are several. Those that cannot be written are warned of."""
    if not design.pools:
        raise InputError(
            f"--to {to}: this design has no workload, so there is nothing to deploy. "
            "Add a `workload` to its instance and solve again."
        )
    if not (deployments := deployments_of(design, to)):
        raise InputError(f"--to {to}: deploys serving, and this design trains. Use --to launch.")
    files: dict[str, Content] = {}
    refusals: list[str] = []
    for deployment in deployments:
        try:
            deployment.check()
            files[f"{deployment.file_stem}.yaml"] = WRITERS[to](deployment)
        except InputError as error:
            refusals.append(str(error))
    if not files:
        raise InputError(refusals[0])
    if len(deployments) > 1:
        write_together(path, files)
    else:
        write_atomically(path, next(iter(files.values())))
    for refusal in refusals:
        warnings.warn(f"A file is left out. {refusal}", stacklevel=1)
    for name in dict.fromkeys(x.workload for x in design.pools if x.role == "training"):
        warnings.warn(f"{name} trains, so it is left out. Use --to launch for it.", stacklevel=1)
