"""From a design to its benchmark's files, and back into `predict` and `calibrate`.

The files have the keys that sa-bench and AIPerf 0.13 wrote, and invented figures.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest
from typer.testing import CliRunner

import fabricopt
from fabricopt import Design, InputError
from fabricopt.cli.main import app
from tests.calibration.test_predict import written
from tests.fleet.fleets import design_of

SHARED = {
    "size": {"gpus": 16},
    "parts": {"mine": {"like": "hgx-h200", "price": 300_000}},
    "hardware": {"server": "mine"},
    "network": {"topology": "none", "side_networks": []},
    "workload": {
        "model": "qwen3-30b-a3b",
        "dtype": "fp8",
        "kv_dtype": "fp8",
        "input_tokens": 1000,
        "output_tokens": 200,
        "disaggregated": False,
        "layout": {"tp": 1, "pp": 1, "dp": 4, "ep": 4, "concurrency": 64},
    },
}
SHARED_FILE = "results_concurrency_256_gpus_16.json"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    write("pod/design.json", shared().to_dict())


@cache
def shared() -> Design:
    return fabricopt.solve(fabricopt.load(SHARED), top=0)


def write(name: str, document: Any) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(document))
    return name


def sa_bench(clients: int = 256, tpot_ms: float = 10, **changes: Any) -> dict[str, Any]:
    return {
        "backend": "dynamo",
        "model_id": "weights",
        "num_prompts": 10 * clients,
        "request_rate": "inf",
        "max_concurrency": clients,
        "completed": 10 * clients,
        "total_input_tokens": 10 * clients * 1000,
        "total_output_tokens": 10 * clients * 200,
        "output_throughput": 0.95 * clients / tpot_ms * 1e3,
        "itls": [[0.01, 1e-05], []],
        "generated_texts": ['"itls": [', "]"],
        "mean_ttft_ms": 100.0,
        "mean_tpot_ms": tpot_ms,
    } | changes


def aiperf(config: dict[str, Any] | None = None, **changes: Any) -> dict[str, Any]:
    means = {
        "request_count": ("requests", 2560),
        "request_throughput": ("requests/sec", 121.6),
        "time_to_first_token": ("ms", 100),
        "inter_token_latency": ("ms", 10),
        "output_token_throughput": ("tokens/sec", 24_320),
        "input_sequence_length": ("tokens", 1000),
        "output_sequence_length": ("tokens", 200),
    }
    phases = [{"exclude_from_results": True, "concurrency": 4}, {"concurrency": 256}]
    metrics = {name: {"unit": unit, "avg": avg} for name, (unit, avg) in means.items()}
    return metrics | {"input_config": config or {"phases": phases}} | changes


def predicted(path: str, **columns: Any) -> Any:
    (row,) = fabricopt.predict(path, design="pod", columns=columns).rows
    return replace(row, id="")


def test_a_result_at_the_designs_load_is_predicted_as_the_design_is() -> None:
    (pool,) = fabricopt.predict("pod").rows
    row = predicted(write(SHARED_FILE, sa_bench()))
    assert row.tpot_ms == pytest.approx(pool.tpot_ms)
    assert row.relative_error == pytest.approx(pool.tpot_ms / 10 - 1)
    # The engines admit no more than the design's batch, so further clients only wait.
    crowded = predicted(write("crowded.json", sa_bench(512)))
    assert crowded.tpot_ms == pytest.approx(row.tpot_ms)
    assert crowded.ttft_ms > 200 * row.tpot_ms


def test_every_format_gives_the_same_row_and_a_folder_counts_it_once() -> None:
    expected = predicted(write(SHARED_FILE, sa_bench()))
    line = {
        "concurrency": 256,
        "throughput_toks": 24_320,
        "ttft_mean_ms": 100,
        "tpot_mean_ms": 10,
        "completed_requests": 2560,
        "total_input_tokens": 2_560_000,
        "total_output_tokens": 512_000,
    }
    write("job/7/logs/benchmark-rollup.json", {"benchmark_type": "sa-bench", "runs": [line]})
    write("job/7/7.json", {"job_id": "7"})
    assert predicted("job") == expected
    write(f"job/7/logs/sa-bench_isl_1000_osl_200/{SHARED_FILE}", sa_bench())
    for folder in ("256", "256/phases/warmup", "256/phases/profiling"):
        write(f"new/{folder}/profile_export_aiperf.json", aiperf())
    write("old/profile_export_aiperf.json", aiperf({"loadgen": {"concurrency": 256}}))
    for folder in ("job", "job/7", "job/7/logs", "new", "new/256", "old"):
        assert predicted(folder) == expected


def test_aiperf_at_a_set_rate_has_the_clients_of_littles_law() -> None:
    rate = {"unit": "requests/sec", "avg": 100 / (0.1 + 199 * 0.01)}
    paced = write("a.json", aiperf({"phases": [{"rate": 48}]}, request_throughput=rate))
    closed = write("b.json", sa_bench(100))
    assert predicted(paced).tpot_ms == pytest.approx(predicted(closed).tpot_ms)


def test_separate_pools_are_fitted_as_the_same_rows_typed_into_a_table(tmp_path: Path) -> None:
    pools = [
        replace(shared().pools[0], role=role, replicas=n, replicas_by_period=[n], gpus=4 * n)
        for role, n in (("prefill", 1), ("decode", 3))
    ]
    pools = [replace(x, overlap=False, all_gather=False, engines=["sglang"]) for x in pools]
    write("pod/design.json", replace(shared(), pools=pools).to_dict())
    row = {"model": "qwen3-30b-a3b", "gpu": "h200", "dtype": "fp8", "overlap": False}
    row |= {"input_tokens": 1000, "output_tokens": 200, "tpot_ms": 10, "ttft_ms": 100}
    for pool, workers in (("prefill", 1), ("decode", 3)):
        layout = {"workers": workers, "tp": 1, "attention_dp": 4, "ep": 4}
        row |= {f"{pool}_{name}": value for name, value in layout.items()}
    rows = []
    for clients in (24, 96):
        write(f"out/results_concurrency_{clients}_gpus_16_ctx_4_gen_12.json", sa_bench(clients))
        rate = sa_bench(clients)["output_throughput"] / 16
        rows.append(row | {"concurrency": clients, "output_tokens_per_s_per_gpu": rate})
    (typed,) = fabricopt.calibrate(written(tmp_path, *rows)).fits
    command = ["calibrate", "out", "--design", "pod/design.json", "--out", "mine.json", "--json"]
    (fit,) = json.loads(CliRunner().invoke(app, command).stdout)["fits"]
    assert fit["shipped_error"] == pytest.approx(typed.shipped_error)
    assert fit["fitted_error"] == pytest.approx(typed.fitted_error, abs=1e-4)


def test_a_run_on_other_gpus_than_the_designs_must_be_stated() -> None:
    whole = predicted(write(SHARED_FILE, sa_bench()))
    half = write("results_concurrency_128_gpus_8.json", sa_bench(128))
    with pytest.raises(InputError, match=r"on 8 GPUs, and the design has .* 16 GPUs"):
        predicted(half)
    assert predicted(half, decode_workers=2).tpot_ms == pytest.approx(whole.tpot_ms)
    with pytest.raises(InputError, match=r"on 16 GPUs, and --set gives .* 4 GPUs"):
        fabricopt.predict(SHARED_FILE, columns={"gpu": "h200", "tp": 4, "dtype": "fp8"})
    with pytest.raises(InputError, match="--design pod"):
        fabricopt.predict(SHARED_FILE)


def test_a_fleets_result_goes_to_its_own_workload() -> None:
    write("pod/design.json", design_of("side-by-side").to_dict())
    chat = sa_bench(64, total_input_tokens=640 * 2000, total_output_tokens=640 * 500)
    by_lengths = predicted(write("chat.json", chat))
    assert predicted("chat.json", deployment="workload1") == by_lengths
    assert predicted(write("results/workload2/run.json", chat)) != by_lengths
    with pytest.raises(InputError, match="workload1 or workload2"):
        predicted(write("other.json", sa_bench(64)))
    by_model = write("qwen.json", chat | {"model_id": "Qwen/Qwen3-32B-FP8"})
    assert predicted(by_model) == predicted("results")


def test_each_folder_can_have_its_own_design() -> None:
    halved = replace(shared().pools[0], replicas=2, replicas_by_period=[2], gpus=8)
    write("small/design.json", replace(shared(), pools=[halved]).to_dict())
    paths = [write("a/run.json", sa_bench(128)), write("b/run.json", sa_bench(64))]
    first, second = fabricopt.predict(paths, design=["pod", "small"]).rows
    assert first.tpot_ms == pytest.approx(second.tpot_ms)
    with pytest.raises(InputError, match="2 designs are given for 1 path"):
        fabricopt.predict("a", design=["pod", "small"])


def test_a_failed_run_is_refused_and_the_others_are_kept() -> None:
    write("out/1.json", sa_bench())
    write("out/2.json", sa_bench(completed=2000))
    write("out/10.json", aiperf(was_cancelled=True))
    good, failed, stopped = fabricopt.predict("out", design="pod").rows
    assert good.tpot_ms
    assert "only 2,000 of 2,560" in failed.refusal
    assert "stopped" in stopped.refusal


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (aiperf(inter_token_latency=None), "--streaming"),
        (aiperf(time_to_first_token={"unit": "sec", "avg": 1}), "no `avg` in ms"),
        (aiperf({"phases": [{"concurrency": 1}, {"concurrency": 2}]}), "several loads"),
        ({"input_config": {}}, "no request completed"),
        (sa_bench(model_id="meta-llama/Llama-3.1-70B"), "serves qwen3-30b-a3b"),
        ({"job_id": 7}, "not a benchmark result"),
    ],
)
def test_a_result_that_cannot_be_used_says_why(document: Any, cause: str) -> None:
    with pytest.raises(InputError, match=f"run.json: .*{cause}"):
        predicted(write("run.json", document))
