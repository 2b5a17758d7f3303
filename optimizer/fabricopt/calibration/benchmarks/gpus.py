"""The GPUs of a row, against those that srt-slurm puts in the name of a result's file."""

import re
from math import prod
from typing import NamedTuple

from fabricopt.calibration.benchmarks.results import Result
from fabricopt.calibration.records import Record
from fabricopt.errors import InputError


class Nodes(NamedTuple):
    """What is known of the nodes that a recipe asks for."""

    gpus_each: int = 8
    gpus_in_all: int | None = None


class Gpus(NamedTuple):
    prefill: int
    decode: int  # or those of a shared pool

    def __str__(self) -> str:
        prefill = f"{self.prefill:,} prefill and {self.decode:,} decode GPUs"
        return prefill if self.prefill else f"a shared pool on {self.decode:,} GPUs"


def named_gpus(result: Result) -> Gpus | None:
    """For a shared pool, the name counts all GPUs of the job's nodes, even idle ones."""
    pattern = r"results_concurrency_\d+_gpus_([1-9]\d*)(?:_ctx_(\d+)_gen_(\d+))?"
    found = re.match(pattern, result.path.name)
    return Gpus(int(found[2] or 0), int(found[3] or found[1])) if found else None


def pool_gpus(record: Record) -> Gpus:
    def gpus(prefix: str) -> int:
        ranks = record.count(f"{prefix}attention_dp", record.count(f"{prefix}dp", 1))
        workers = record.count(f"{prefix}workers", 1, zero=prefix == "prefill_")
        return workers * ranks * prod(record.count(prefix + name, 1) for name in ("tp", "pp"))

    if not record.has("decode_tp"):
        return Gpus(0, gpus(""))
    return Gpus(gpus("prefill_") if record.has("prefill_tp") else 0, gpus("decode_"))


def may_be(named: Gpus, stated: Gpus, nodes: Nodes) -> bool:
    if named.prefill or stated.prefill:
        return named == stated
    return named.decode == nodes.gpus_in_all or 0 <= named.decode - stated.decode < nodes.gpus_each


def check_gpus(result: Result, record: Record, nodes: Nodes) -> None:
    if not (named := named_gpus(result)):
        return
    if not (record.has("tp") or record.has("decode_tp")):
        raise InputError(
            f"{result.where}: does not record its layout. Give the design that the recipe was "
            "exported from, as in --design pod/design.json."
        )
    if not may_be(named, stated := pool_gpus(record), nodes):
        source = "the design has" if record.llm or record.server else "--set gives"
        raise InputError(
            f"{result.where}: its name says that it ran with {named}, and {source} {stated}. "
            "Give the --design that was run, or state its pools, as in --set decode_tp=8 "
            "--set decode_workers=2."
        )
