"""Predicting measured training runs, and the error of the fit on runs that it has not seen."""

import importlib
from dataclasses import replace

import numpy as np
import pytest

from fabricopt.calibration.constants import embedded_calibration, shipped
from fabricopt.calibration.rows import read_entries
from fabricopt.calibration.training import KIND, UNSEEN
from fabricopt.checkpoints.lookup import catalog_llms
from fabricopt.training.accuracy import training_spread
from fabricopt.training.nearest import nearest_training_run, published_runs
from fabricopt_models.fitted import bounds_of
from fabricopt_models.network.collectives import Links
from fabricopt_models.training.constants import NEUTRAL, TrainingConstants
from fabricopt_models.training.run import TrainingRun
from fabricopt_models.training.step import Step
from tests.paths import ROOT, SHARED, needs_shared
from tests.training.test_model import H100, SERVERS, run_of, step

ROW = {
    **{"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "ffn_hidden": 14336},
    **{"vocab": 128256, "gpu": "h100", "gpus": 8, "sequence": 4096, "global_batch": 1024},
}
QWEN3_235B = {
    **{"layers": 94, "hidden": 4096, "heads": 64, "kv_heads": 4, "head_dim": 128},
    **{"vocab": 151936, "experts": 128, "top_k": 8, "expert_ffn_hidden": 1536},
}


def entry_of(tmp_path, **changes):
    row, path = ROW | changes, tmp_path / "runs.csv"
    path.write_text(f"{','.join(row)}\n{','.join(map(str, row.values()))}\n")
    return read_entries(path)[0]


def step_s(entry):
    return KIND.predictor([entry.run], shipped())(shipped())["step_time_s"][0]


@needs_shared
def test_held_out_families_meet_the_targets(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script = importlib.import_module("accuracy_training")
    rows, runs = script.read_table(SHARED / "data")
    assert len(runs) >= 560
    assert len(bounds_of(TrainingConstants())) <= 50
    errors = script.unseen_errors(rows, runs, replace(shipped(), training=TrainingConstants()))
    moe, spread = script.among(runs, "MoE"), script.spreads(runs, new_model=True)
    for chosen in moe, script.among(runs, "MoE, Megatron from 2026"):
        assert np.abs(errors[chosen]).mean() <= 0.15
        assert 0.75 <= script.inside_range(errors, spread)[chosen].mean() <= 0.90
        assert np.median(np.exp(2 * 1.2816 * spread[chosen])) <= 1.8
    stated = shipped().evidence["training"].errors[UNSEEN].error
    assert stated == pytest.approx(np.abs(errors[moe]).mean(), abs=0.002)
    assert script.digest(rows, runs) == published_runs()


def test_no_released_error_is_worse_by_a_point():
    released = {
        **{"dense": 0.074, "dense, Megatron, h100": 0.046, "dense, Megatron, a100-80gb": 0.166},
        **{"dense, plain PyTorch": 0.079, "MoE, plain PyTorch": 0.176},
        **{"MoE, Megatron from 2026": 0.148, "MoE, Megatron before 2026": 0.267},
    }
    for name, error in released.items():
        assert shipped().evidence["training"].errors[name].error <= error + 0.01, name


def test_real_routing_costs_what_it_was_measured_to(tmp_path):
    """Megatron-MoE-ModelZoo: 295 against 237 TFLOPS at 16K tokens, and 389 against 357 at 128K."""
    layout = QWEN3_235B | {"gpus": 256, "global_batch": 256, "tp": 4, "pp": 8, "ep": 8}
    layout |= {"interleave": 4, "recompute": "selective"}
    for cp, measured in (1, 295 / 237), (8, 389 / 357):
        blank, balanced, real, noted = (
            step_s(entry_of(tmp_path, **layout, cp=cp, sequence=16384 * cp, **cell))
            for cell in ({}, {"routing": "balanced"}, {"routing": "real"}, {"note": "Real routing"})
        )
        assert (blank, noted) == (balanced, real)
        assert real / balanced == pytest.approx(measured, abs=0.04)


def test_an_earlier_calibration_keeps_its_meaning():
    """The steps are those that the release before real routing gave, with its first guesses."""
    guesses = vars(TrainingConstants()) | {"old_attention": 0.4}
    constants = {name: value for name, value in guesses.items() if name not in NEUTRAL}
    earlier = embedded_calibration(
        {"format": 1, "training": {"constants": constants, "errors": []}}
    )
    run = replace(run_of("gpt-oss-120b", dtype="fp8"), constants=earlier.training)
    b200 = SERVERS["hgx-b200"]
    b200 = replace(b200, gpu=replace(b200.gpu, memory_bytes_per_s=8e12))  # as it was then rated
    for server, ep, before_s in (H100, 32, 7.43684), (b200, 2, 5.236081):
        assert step(run, server, dp=64, ep=ep).total_s == pytest.approx(before_s, rel=1e-5)
    assert training_spread(earlier, run, H100) == training_spread(shipped(), run, H100)


def test_the_spread_widens_away_from_the_measured_runs():
    def spread(model="llama-3.1-70b", server="hgx-h100", fit=None, **more):
        return training_spread(fit or shipped(), run_of(model, **more), SERVERS[server])

    assert spread() < spread(server="hgx-h20") < spread(server="mi355x")
    assert spread() == spread(sequence=65536) < spread(sequence=2**18) < spread(sequence=2**20)
    assert spread() < spread("deepseek-v3", routing="balanced") < spread("deepseek-v3")
    assert spread("deepseek-v3") < spread("mimo-v2-flash")
    assert spread("qwen3-235b-a22b") < spread("qwen3-coder-480b-a35b") < spread("gpt-29t")

    def own(rows, error):
        errors = {"dense": {"rows": rows, "error": error}}
        return embedded_calibration({"format": 1, "training": {"constants": {}, "errors": errors}})

    assert (
        spread(fit=own(200, 0.01)) < spread(fit=own(2, 0.01)) < spread() < spread(fit=own(2, 0.3))
    )
    assert spread("deepseek-v3", fit=own(200, 0.01)) == spread("deepseek-v3")


@pytest.mark.parametrize(
    ("model", "server", "dtype", "nearest"),
    [
        ("llama-3.1-405b", "hgx-h100", "bf16", ("llama3-405b", "h100", "bf16")),
        ("kimi-k2", "gb300-nvl72", "fp8", ("deepseek-v3", "gb300", "fp8")),
        ("qwen3-30b-a3b", "hgx-h200", "fp8", ("qwen3-30b-a3b", "h100", "fp8")),
    ],
)
def test_the_nearest_run_is_of_a_like_model_and_gpu(model, server, dtype, nearest):
    found = nearest_training_run(run_of(model, dtype=dtype), SERVERS[server], 256)
    assert (found.model, found.gpu, found.dtype) == nearest
    assert found.source.startswith("https://")


def test_a_row_of_today_is_timed_as_a_design_is(tmp_path):
    entry = entry_of(tmp_path, tp=2, pp=2, interleave=4, gpus=16, model="any label")
    row = entry.run
    run = TrainingRun(
        llm=catalog_llms()["llama-3.1-8b"],
        constants=shipped().training,
        dtype="bf16",
        sequence=4096,
        global_batches=(1024,),
    )
    design = Step(run, Links(row.server, row.profile, shipped().collectives), row.layout)
    assert design.allowed
    assert 1 < design.total_s / step_s(entry) < 1.05  # its gradients are twice as wide


def test_older_software_is_slower(tmp_path):
    frameworks = ("Megatron-Bridge 26.06", "Megatron-LM 2023", "Megatron-LM 2021")
    times = [step_s(entry_of(tmp_path, framework=name)) for name in frameworks]
    assert times[0] < times[1] < times[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sharding": "none"}, "GB of memory"),
        ({"tp": 2, "dp": 8}, "is not the 8 GPUs"),
        ({"global_batch": 12}, "does not divide by dp 8"),
        ({"experts": 16, "top_k": 2, "pp": 2, "ep": 8}, "ep 8 x pp 2"),
        ({"gpu": "a100-80gb", "dtype": "fp8"}, "has no fp8"),
        ({"dtype": "nvfp4"}, "not modelled"),
    ],
)
def test_a_run_that_cannot_be_is_refused(tmp_path, changes, cause):
    assert cause in entry_of(tmp_path, **changes).refusal
