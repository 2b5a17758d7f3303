"""The generation of software behind a measured training run."""

import re
from typing import NamedTuple, get_args

from fabricopt.calibration.records import Record
from fabricopt_models.training.run import Routing
from fabricopt_models.training.speeds import Software

# The year in which each became usual.
FUSED_ATTENTION_FROM = 2023.0
HOPPER_KERNELS_FROM = 2024.0  # with them came Megatron-LM's overlap, which others had before
# After release 25.04 came DeepEP, fused routing, CUDA graphs, and overlap for experts and FSDP.
TUNED_EXPERTS_FROM = 2025.295
FUSED_EXPERTS_FROM = 2026.45  # release 26.06, for which the constants stand

_EAGER = ("pytorch", "torchtitan", "fsdp", "foundry", "composer", "automodel")


class Release(NamedTuple):
    year: float
    software: Software
    fused: bool
    overlaps: bool
    overlaps_fsdp: bool


def release_of(record: Record) -> Release:
    """A row that names neither a framework nor a year is taken for today's Megatron-Core."""
    framework = record.text("framework").casefold()
    year = _year(framework, record.number("year", 0, zero=True))
    eager, early = any(name in framework for name in _EAGER), year < TUNED_EXPERTS_FROM
    software = Software(
        eager=float(eager),
        old_kernels=float(year < HOPPER_KERNELS_FROM),
        fused_experts=float(year >= FUSED_EXPERTS_FROM),
        early_experts=float(early and not eager),
        real_routing=float(_routing(record) == "real"),
    )
    megatron = "megatron" in framework
    overlaps = year >= (HOPPER_KERNELS_FROM if megatron else FUSED_ATTENTION_FROM)
    overlaps_fsdp = overlaps and not (megatron and early)
    return Release(year, software, year >= FUSED_ATTENTION_FROM, overlaps, overlaps_fsdp)


def _routing(record: Record) -> Routing:
    """Nearly all benchmarks force balance or drop tokens, and those that do neither say so."""
    noted = re.search(r"\b(real|unbalanced)\W+routing", record.text("note").casefold())
    return record.word("routing", get_args(Routing), "real" if noted else "balanced")


def _year(framework: str, stated: float) -> float:
    """The date of a release such as 25.04, or else the spring of the stated year."""
    if version := re.search(r"\b(2\d)\.(0[1-9]|1[0-2])\b", framework):
        return 2000 + int(version[1]) + (int(version[2]) - 0.5) / 12
    named = re.search(r"\b20[12]\d\b", framework)
    year = int(named[0]) if named else stated
    return year + 0.3 if year else FUSED_EXPERTS_FROM
