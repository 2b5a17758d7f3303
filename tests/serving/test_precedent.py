"""The discount on layouts that no measured run has tried, and the range around a throughput."""

import pytest

import fabricopt
from fabricopt.calibration.constants import shipped

UNDISCOUNTED = {"calibration": {"format": 1, "serving": {"constants": {"untried_discount": 0}}}}
PIPELINE = {"workload.layout": {"tp": 2, "pp": 2}}
SEPARATE = {"workload.disaggregated": True, "workload.layout.pp": 1}


def solved(changes, **options):
    workload = {"model": "llama-3.1-70b", "dtype": "fp8", "disaggregated": False}
    workload |= {"input_tokens": 1000, "output_tokens": 1000, "slo": {"tpot": "30 ms"}}
    instance = {"objective": "max-throughput", "size": {"gpus": 8}, "workload": workload}
    instance |= {"hardware": {"server": "hgx-h200"}, "network": {"side_networks": "none"}}
    return fabricopt.solve(fabricopt.load(instance, changes), top=0, **options)


def rate(changes):
    return solved(changes).performance.tokens_per_s


def width(changes):
    low, high = solved(changes).performance.tokens_per_s_range
    return high / low


def test_a_measured_layout_has_no_discount():
    design = solved({})
    assert [pool.discount for pool in design.pools] == [0]
    assert design.performance.tokens_per_s == rate(UNDISCOUNTED | {"workload.layout.pp": 1})


def test_the_discount_grows_with_what_is_untried():
    """No run has a pipeline. Separate pools have been run on Hopper, but not with a dense model."""
    left = 1 - shipped().serving.untried_discount
    assert rate(PIPELINE) == pytest.approx(left * rate(PIPELINE | UNDISCOUNTED))
    assert rate(SEPARATE) == pytest.approx(left**0.5 * rate(SEPARATE | UNDISCOUNTED))


def test_a_discounted_pool_runs_the_batch_that_delivers_its_promise():
    design = solved(PIPELINE)
    (pool,), performance = design.pools, design.performance
    decoding = performance.tokens_per_s * performance.tpot_ms / 1000
    assert decoding == pytest.approx(pool.concurrency * pool.replicas, rel=0.1)
    assert performance.tpot_ms < 25
    assert pool.batch_limit == solved(PIPELINE | UNDISCOUNTED).pools[0].concurrency
    assert [each.binding for each in design.constraints if each.name == "tpot"] == [True]


def test_a_pinned_batch_is_discounted_only_where_it_would_promise_more():
    free = solved(PIPELINE)
    at = {n: PIPELINE | {"workload.layout.concurrency": n} for n in (4, free.pools[0].concurrency)}
    light, same = at.values()
    assert rate(light) == rate(light | UNDISCOUNTED)
    assert solved(light).pools[0].discount == 0
    assert rate(same) == pytest.approx(free.performance.tokens_per_s)
    assert solved(same, exhaustive=True).objective.value == pytest.approx(rate(same))


def test_your_own_runs_lift_the_discount_and_narrow_the_range(tmp_path):
    path, fit = tmp_path / "runs.csv", tmp_path / "mine.json"
    header = "model,gpu,dtype,kv_dtype,tp,pp,input_tokens,output_tokens,concurrency,tpot_ms\n"
    rows = [
        f"llama-3.1-70b,h200,fp8,bf16,{tp},2,1000,1000,{2**n}," for tp in (2, 4) for n in range(7)
    ]
    path.write_text(header + "\n".join(rows))
    measured = (
        f"{row}{x.tpot_ms}" for row, x in zip(rows, fabricopt.predict(path).rows, strict=True)
    )
    path.write_text(header + "\n".join(measured))
    fabricopt.calibrate(path, out=fit)
    own = {"calibration": str(fit)}
    assert solved(PIPELINE | own).pools[0].discount == 0
    assert width(PIPELINE | own) < width(PIPELINE | UNDISCOUNTED)
    assert solved(SEPARATE | own).pools[0].discount == solved(SEPARATE).pools[0].discount


@pytest.mark.parametrize(
    "further",
    [
        {"workload.slo.tpot": "9 ms"},
        {"workload.input_tokens": 40_000},
        {"hardware.server": "rtx-pro-6000-server"},
        {"workload.speculative": {"draft_tokens": 2, "acceptance": 0.8}},
        PIPELINE,
    ],
    ids=str,
)
def test_the_range_is_wider_under_a_tight_limit_and_away_from_the_runs(further):
    loose = {"workload.slo.tpot": "5 s"}
    assert width(loose | further) > 1.03 * width(loose)


def test_the_low_end_is_what_a_slower_machine_delivers_within_the_slo():
    """With no SLO the range is that of the times. Slower times make a limit that much tighter."""
    pinned = {"workload.layout": {"tp": 4, "pp": 1}}
    slowdown = width(pinned | {"workload.slo.tpot": "5 s"}) ** 0.5
    slow, fast = (
        rate(pinned | {"workload.slo.tpot": f"{20 / each} ms"}) / each
        for each in (slowdown, 1 / slowdown)
    )
    assert width(pinned | {"workload.slo.tpot": "20 ms"}) == pytest.approx(fast / slow, rel=0.02)


def test_a_run_far_slower_than_any_fit_lifts_no_discount(tmp_path):
    path, fit = tmp_path / "runs.csv", tmp_path / "mine.json"
    path.write_text(
        "model,gpu,dtype,kv_dtype,tp,pp,input_tokens,output_tokens,concurrency,tpot_ms\n"
        "llama-3.1-70b,h200,fp8,bf16,2,2,1000,1000,32,150\n"
    )
    fabricopt.calibrate(path, out=fit)
    loose = PIPELINE | {"workload.slo.tpot": "200 ms"}
    assert rate(loose | {"calibration": str(fit)}) < rate(loose)


def test_a_stated_constant_is_no_evidence():
    assert width(UNDISCOUNTED | {"workload.layout.pp": 1}) == width({})


def test_with_a_margin_a_looser_limit_is_never_counted_lower():
    small_batches = {"workload.model": "deepseek-v3", "workload.layout": {"tp": 8, "ep": 1}}
    limits = ({"workload.slo.tpot": f"{10.5 + n / 4} ms"} for n in range(8))
    lows = [solved(small_batches | x).performance.tokens_per_s_range[0] for x in limits]
    assert lows == sorted(lows)
