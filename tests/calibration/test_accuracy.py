"""The accuracy targets, under cross-validation, and the figures that ship."""

import importlib
import json
import runpy

import numpy as np
import pytest

import fabricopt
from fabricopt.calibration.constants import shipped
from fabricopt.calibration.serving.runs import RATE
from fabricopt_models.fitted import bounds_of, fitted_bounds_of
from tests.paths import ROOT, SHARED, needs_shared

DATA = SHARED / "data"
DEPLOYMENT_TARGETS = {
    "Tokens/s, shared pools": 0.15,
    "Tokens/s, separate pools": 0.20,
    "TPOT, shared pools": 0.15,
    "TPOT, separate pools": 0.15,
}
# As the first release quoted them. None may get worse by more than a point.
RELEASED = {
    "TPOT, all rows": 0.096,
    "TPOT, the rows that aiconfigurator answers": 0.081,
    "TPOT, decode on 16 GPUs or more": 0.116,
    "TTFT, shared pools": 0.337,
    "Output tokens/s": 0.119,
    "Prompt tokens/s, prefill pools": 0.280,
}


@pytest.fixture(scope="module")
def scripts():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts")
        yield importlib.import_module


@pytest.fixture(scope="module")
def serving(scripts):
    return scripts("accuracy_serving")


@pytest.fixture(scope="module")
def study(serving):
    return serving.Study(DATA, shipped(), near=shipped())


def assert_within(errors, targets, allowance=0.0):
    found = {name: np.abs(errors[name]).mean() for name in targets}
    assert not {name: x for name, x in found.items() if x > targets[name] + allowance}


@needs_shared
@pytest.mark.parametrize("folds", [4, pytest.param(10, marks=pytest.mark.long)])
def test_held_out_setups_meet_the_targets(serving, study, folds):
    result = study.holding_out(serving.setup_of_run, folds)
    errors = study.errors(result, serving.setup_of_run)
    assert_within(serving.deployment_errors(study, errors), DEPLOYMENT_TARGETS)
    for name, factor in ("tpot_p99_ms", 1.25), ("ttft_p99_ms", 2):
        assert np.exp(np.nanmedian(np.abs(np.log1p(errors[name])))) <= factor
    # What ships is what the script makes.
    ours, theirs = (study.predict(each)[RATE] for each in (shipped(), result.calibration))
    assert np.median(np.abs(ours / theirs - 1)) < 0.003


@needs_shared
@pytest.mark.long
def test_held_out_layouts_and_families_keep_the_released_errors(serving, study):
    assert_within(serving.replica_errors(study, study.layout_errors), RELEASED, 0.01)
    pairs = serving.ordered_pairs(study)
    assert len(pairs) > 100
    assert np.mean(pairs) >= 0.99
    assert len(study.family_errors["all"]) == 695
    assert np.abs(study.family_errors["all"]).mean() <= 0.15


@needs_shared
def test_a_run_that_two_tables_hold_is_fitted_once(serving, study):
    distinct = set(map(id, study.distinct))
    later = (study.runs[place] for place in np.flatnonzero(study.among(serving.MORE_MODELS)))
    assert {run.service.llm.name for run in later if id(run) in distinct} == {"llama-3.1-8b"}


@needs_shared
def test_the_cited_runs_are_those_that_the_script_picks(serving, study):
    text = (ROOT / "instances/fitted/serving_runs.json").read_text("utf-8")
    assert json.loads(serving.digest(study)) == json.loads(text)


@needs_shared
def test_held_out_collectives_meet_the_targets(scripts):
    refitted = runpy.run_path(str(ROOT / "scripts/accuracy"))["refit_collectives"](DATA)
    evidence = refitted.evidence["collectives"]
    assert evidence.errors["across servers"].error <= 0.15
    assert evidence.errors["inside a scale-up domain"].error <= 0.105
    quoted = shipped().evidence["collectives"].error([])
    assert evidence.error([]) == pytest.approx(quoted, abs=0.003)


@needs_shared
@pytest.mark.parametrize(("kind", "name"), [("collectives",) * 2, ("serving", "serving")])
def test_the_shipped_fit_answers_every_row_within_its_quoted_error(kind, name):
    rows = fabricopt.predict(DATA / f"{name}.csv").rows
    assert not [row.refusal for row in rows if row.refusal]
    assert np.abs([row.relative_error for row in rows]).mean() <= shipped().evidence[kind].error([])


@needs_shared
@pytest.mark.parametrize("every", [9, pytest.param(1, marks=pytest.mark.long)])
def test_winners_lie_near_the_best_measured(scripts, serving, every):
    """With the shipped fit, which saw these runs. The manual gives the figures held out."""
    frontier, rows = scripts("accuracy_frontier"), serving.read_rows(DATA / "frontier.csv")
    answers = [frontier.answer(row, lambda _: shipped()) for row in rows[::every]]
    ratios = np.array([each.tokens_per_s_per_gpu / each.best for each in answers])
    assert ratios.all()
    assert 0.85 <= np.median(ratios) <= 1.15
    assert np.mean(ratios > 1.5) <= 0.15
    assert np.mean([each.low <= each.best <= each.high for each in answers]) >= 0.75


@needs_shared
def test_two_gpus_that_measure_alike_are_promised_alike():
    """GLM-5 measures 143.5 tokens/s on a B200 and 141.6 on an MI355X, on shorter requests."""
    for server in "hgx-b200", "mi355x":
        instance = fabricopt.load(
            SHARED / "cases/amd-against-b200.yaml", {"hardware.server": server}
        )
        performance = fabricopt.solve(instance, top=0).performance
        assert performance.tokens_per_s / 8 == pytest.approx(142, rel=0.15)
        assert performance.nearest_run.tokens_per_s_per_gpu == pytest.approx(142, abs=2)
        assert performance.nearest_run.gpu == server.removeprefix("hgx-")


def test_the_serving_constants_are_few_and_inside_their_bounds():
    constants = shipped().serving
    assert len(fitted_bounds_of(constants)) <= 75
    for name, (low, high, _) in bounds_of(constants).items():
        assert low <= getattr(constants, name) <= high


def solved(server, **layout):
    workload = {"model": "llama-3.1-70b", "dtype": "fp8", "disaggregated": False}
    workload |= {"input_tokens": 1000, "output_tokens": 1000, "layout": layout}
    instance = {"size": {"gpus": 8}, "hardware": {"server": server}, "workload": workload}
    return fabricopt.solve(fabricopt.load(instance | {"network": {"topology": "none"}}), top=0)


def test_a_design_quotes_the_error_of_runs_like_it():
    design = solved("hgx-h200", tp=4, pp=1)
    like_it = shipped().evidence["serving"].errors["colocated, dense, h200"]
    assert design.performance.expected_error == like_it.error
    assert not [warning for warning in design.warnings if "no measured run" in warning]


def test_a_design_warns_of_what_was_not_measured():
    warnings = [w for w in solved("hgx-b300", tp=2, pp=2).warnings if "no measured run" in w]
    assert "a dense model on the b300" in warnings[0]
    assert "discounted by up to 50%" in warnings[1]
    assert "no measured run has a pipeline" in warnings[1]
