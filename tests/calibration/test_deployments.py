"""Rows with a whole deployment, against the laws of a closed loop."""

import csv

import numpy as np
import pytest

import fabricopt
from fabricopt.errors import InputError

SHARED_POOL = {"model": "deepseek-v3", "gpu": "b200", "dtype": "fp4", "decode_tp": 8}
SHARED_POOL |= {"input_tokens": 4000, "output_tokens": 500, "concurrency": 64}
SEPARATE = SHARED_POOL | {"prefill_tp": 4, "prefill_workers": 2, "decode_workers": 3}


@pytest.fixture
def table(tmp_path):
    def written(*rows):
        with (path := tmp_path / "runs.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for x in rows for name in x)))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return written


@pytest.fixture
def predicted(table):
    return lambda *rows: fabricopt.predict(table(*rows)).rows


def test_replicas_of_a_shared_pool_split_the_clients(predicted):
    replica = {name.removeprefix("decode_"): value for name, value in SHARED_POOL.items()}
    one, three = predicted(replica, SHARED_POOL | {"decode_workers": 3, "concurrency": 192})
    for name in "tpot_ms", "ttft_ms", "tokens_per_s_per_gpu", "tpot_p99_ms", "ttft_p99_ms":
        assert getattr(three, name) == pytest.approx(getattr(one, name))


def test_separate_pools_keep_littles_law_and_slow_down_with_load(predicted):
    clients = [1, 8, 64, 512, 4096]
    rows = predicted(*(SEPARATE | {"concurrency": each} for each in clients))
    for count, row in zip(clients, rows, strict=True):
        requests_per_s = row.tokens_per_s_per_gpu * 32 / 500
        assert requests_per_s * (row.ttft_ms + 500 * row.tpot_ms) / 1000 == pytest.approx(count)
        assert row.tpot_p99_ms > row.tpot_ms
        assert row.ttft_p99_ms > row.ttft_ms
    for name in "tokens_per_s_per_gpu", "tpot_ms", "ttft_ms":
        assert np.all(np.diff([getattr(row, name) for row in rows]) >= 0)


def test_the_decode_pool_runs_as_a_replica_does_at_that_batch(predicted):
    (whole,) = predicted(SEPARATE | {"concurrency": 256})
    decoding = whole.tokens_per_s_per_gpu * 32 * whole.tpot_ms / 1000
    (replica,) = predicted(
        SHARED_POOL | {"decode_tp": "", "tp": 8, "phase": "decode", "concurrency": decoding / 3}
    )
    assert whole.tpot_ms == pytest.approx(replica.tpot_ms, rel=0.005)


def test_a_flood_of_clients_meets_the_prefill_pools_capacity(predicted):
    prefill = SHARED_POOL | {"decode_tp": "", "tp": 4, "phase": "prefill", "concurrency": ""}
    full, flooded = predicted(prefill, SEPARATE | {"concurrency": 50_000, "decode_workers": 12})
    prompt_tokens_per_s = flooded.tokens_per_s_per_gpu * (8 + 96) / 500 * 4000
    assert prompt_tokens_per_s == pytest.approx(full.tokens_per_s_per_gpu * 8, rel=0.01)


def test_a_slower_fabric_delays_the_first_token(predicted):
    fast, slow = predicted(*(SEPARATE | {"nic_gbps_per_gpu": each} for each in (400, 25)))
    assert slow.ttft_ms > fast.ttft_ms + 30


def test_a_median_stands_in_for_a_missing_mean(predicted):
    both, median = predicted(
        SEPARATE | {"tpot_mean_ms": 10, "tpot_median_ms": 20}, SEPARATE | {"tpot_median_ms": 20}
    )
    assert both.relative_error == pytest.approx(both.tpot_ms / 10 - 1)
    assert median.relative_error == pytest.approx(median.tpot_ms / 20 - 1)


def test_a_deployment_whose_columns_disagree_says_so(predicted):
    (row,) = predicted(SEPARATE | {"gpus": 24})
    assert row.refusal.endswith("the sum of workers x tp x pp x attention_dp = 32.")
    with pytest.raises(InputError, match="disaggregated: is false, but a prefill pool is given"):
        predicted(SEPARATE | {"disaggregated": "false"})
    with pytest.raises(InputError, match="prefill_tp: is missing"):
        predicted(SHARED_POOL | {"prefill_workers": 2})
    with pytest.raises(InputError, match="ep: is unclear beside decode_tp"):
        predicted(SHARED_POOL | {"ep": 8})
    (row,) = predicted(SHARED_POOL | {"prefill_tp": 0, "prefill_workers": 0, "gpus": 8})
    assert not row.refusal


def test_a_fit_to_deployments_finds_a_slower_prefill_pool(table, predicted, tmp_path):
    """The measurements are those of a pool with half the workers that the rows name."""
    rows = [
        SEPARATE | {"concurrency": clients, "decode_tp": tp}
        for clients in (256, 1024, 4096)
        for tp in (4, 8)
    ]
    halved = predicted(*(row | {"prefill_workers": 1} for row in rows))
    rates = [
        each.tokens_per_s_per_gpu * (4 + 3 * row["decode_tp"]) / (8 + 3 * row["decode_tp"])
        for row, each in zip(rows, halved, strict=True)
    ]
    path = table(
        *(
            row | {"tpot_mean_ms": x.tpot_ms, "ttft_mean_ms": x.ttft_ms}
            | {"output_tokens_per_s_per_gpu": rate}
            for row, x, rate in zip(rows, halved, rates, strict=True)
        )
    )  # fmt: skip
    fabricopt.calibrate(path, out=tmp_path / "mine.json")
    before, after = (
        np.array([x.tokens_per_s_per_gpu for x in fabricopt.predict(path, calibration=fit).rows])
        for fit in (None, tmp_path / "mine.json")
    )
    assert np.mean(before / rates) > 1.5
    assert np.mean(after / rates) == pytest.approx(1, abs=0.15)
