"""Ask `solve` the questions to which someone has published the best measured answer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from accuracy_serving import Row, Setup, setup_of
from study_tables import table

import fabricopt
from fabricopt.calibration.constants import Calibration
from fabricopt.calibration.hardware import server_with
from fabricopt.calibration.llms import from_catalog
from fabricopt.calibration.serving.runs import ServingMeasurement
from fabricopt_models.arrays import ceil_div
from fabricopt_models.serving.constants import ServingConstants

ALIKE_TPOT = 1.15  # two limits within this factor ask the same question
CLEAR_GAP = 1.2


class Answer(NamedTuple):
    row: Row
    tokens_per_s_per_gpu: float  # zero if there is no design
    low: float
    high: float

    @property
    def best(self) -> float:
        return float(self.row["best_tokens_per_s_per_gpu"])


def question(row: Row, run: ServingMeasurement | None = None) -> dict[str, Any]:
    """On the whole servers that the best run took. With that `run`, in its engine and layout."""
    server, llm = server_with(row["gpu"]), from_catalog(row["model"])
    assert llm
    workload: dict[str, Any] = {
        "model": llm.name,
        "dtype": row["dtype"],
        "kv_dtype": row["kv_dtype"] or "fp8",
        "input_tokens": int(row["input_tokens"]),
        "output_tokens": int(row["output_tokens"]),
        "slo": {"tpot": f"{row['tpot_limit_ms']} ms"},
    }
    if drafts := int(row["mtp"]):
        usual = ServingConstants().usual_acceptance
        workload["speculative"] = {"draft_tokens": drafts, "acceptance": usual}
    if run:
        pins = {
            pool.role: {name: getattr(pool.layouts[0], name) for name in ("tp", "pp", "dp", "ep")}
            for pool in run.pools
        }
        workload |= {"layout": pins.get("colocated", pins), "disaggregated": len(pins) > 1}
        workload |= {"engine": "trtllm"} if run.service.trtllm else {}
    return {
        "objective": "max-throughput",
        "size": {"gpus": ceil_div(int(row["gpus_of_best"]), server.gpus) * server.gpus},
        "hardware": {"server": server.id},
        "network": {"side_networks": "none"},
        "workload": workload,
    }


def answer(
    row: Row, fit_for: Callable[[Setup], Calibration], run: ServingMeasurement | None = None
) -> Answer:
    keys = question(row, run)
    calibration = fit_for(setup_of(keys["workload"]["model"], row["gpu"], row["dtype"]))
    try:
        instance = replace(fabricopt.load(keys), calibration=calibration)
    except fabricopt.InputError:
        return Answer(row, 0, 0, 0)
    found = fabricopt.solve(instance, top=0, diagnose=False).performance
    if not (found and found.tokens_per_s and found.tokens_per_s_range):
        return Answer(row, 0, 0, 0)
    rates = found.tokens_per_s, *found.tokens_per_s_range
    return Answer(row, *(rate / keys["size"]["gpus"] for rate in rates))


def orders(answers: Sequence[Answer]) -> list[bool]:
    """For each two GPUs whose bests on one question clearly differ: is the order right?"""

    def asked(row: Row) -> tuple[object, ...]:
        model = setup_of(question(row)["workload"]["model"], "", row["dtype"])
        return model, row["input_tokens"], row["output_tokens"], row["mtp"] == "0"

    questions = [(each, asked(each.row), float(each.row["tpot_limit_ms"])) for each in answers]
    return [
        fast.tokens_per_s_per_gpu > slow.tokens_per_s_per_gpu
        for (fast, one, one_ms), (slow, other, other_ms) in permutations(questions, 2)
        if one == other
        and fast.row["gpu"] != slow.row["gpu"]
        and abs(math.log(one_ms / other_ms)) <= math.log(ALIKE_TPOT)
        and fast.best > CLEAR_GAP * slow.best
    ]


def scores(answers: Sequence[Answer]) -> dict[str, float]:
    """The shares are of the questions that have an answer."""
    solved = [each for each in answers if each.tokens_per_s_per_gpu]
    ratios = np.array([each.tokens_per_s_per_gpu / each.best for each in solved])
    return {
        "Questions": len(answers),
        "With no design": len(answers) - len(solved),
        "Below 0.8 times the best measured": float(np.mean(ratios < 0.8)),
        "From 0.8 to 1.3 times": float(np.mean((ratios >= 0.8) & (ratios <= 1.3))),
        "Above 1.5 times": float(np.mean(ratios > 1.5)),
        "Median ratio": float(np.median(ratios)),
        "Pairs of GPUs in the right order": float(np.mean(orders(answers))),
        "Ranges that hold the measurement": float(
            np.mean([x.low <= x.best <= x.high for x in solved])
        ),
        "Median high over low": float(np.median([x.high / x.low for x in solved])),
    }


def score_table(columns: Mapping[str, Sequence[Answer]]) -> str:
    def shown(name: str, value: float) -> str:
        if isinstance(value, int):
            return str(value)
        return f"{value:.2f}" if name.startswith("Median") else f"{value:.0%}"

    found = [scores(each) for each in columns.values()]
    return table(["", *columns], [(x, *(shown(x, each[x]) for each in found)) for x in found[0]])
