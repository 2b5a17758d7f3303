"""A workload's traffic, from its keys to a saved design and back."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx

import fabricopt
from fabricopt.problem import Problem
from fabricopt.traffic.reading import read_trace
from fabricopt_models.traffic.busiest import MOST_REQUESTS
from fabricopt_models.traffic.lengths import WEIGHTS
from tests.traffic.chats import chats, jsonl

LENGTHS = {"input_tokens": {"mean": "2k", "p99": 9000}, "output_tokens": 200}
SMALL = {"hardware": {"server": "hgx-h100"}, "network": {"topology": "none"}}


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "chats.jsonl").write_text(jsonl(x | {"text": "private"} for x in chats()))
    return path


def load(size=None, **keys):
    workload = {"model": "llama-3.1-8b", **keys}
    return fabricopt.load(SMALL | {"size": size, "workload": workload})


def written(tmp_path, times_s, input_tokens=100):
    rows = np.column_stack(np.broadcast_arrays(times_s, input_tokens, 10))
    np.savetxt(path := tmp_path / "log.tsv", rows, "%.3f\t%d\t%d", header="time_s\tin\tout")
    return path


def test_a_trace_gives_the_load_unless_one_is_stated(path):
    summary = fabricopt.trace(path)
    own = load(trace=path).workload
    assert own.input_tokens == summary.input_tokens.mean
    assert own.requests_per_s == approx(summary.requests_per_s)
    assert load(trace=path, requests_per_s=300).workload.requests_per_s == approx(300)
    assert load(trace=path, demand=5000).workload.load.peak_tokens_per_s == 5000
    assert load({"demand": 5000}, trace=path).workload.load is None
    assert load({"gpus": 8}, trace=path, share=1).workload.load is None


def test_the_path_is_relative_to_the_instance_and_is_read_once(path):
    (file := path.with_name("a.yaml")).write_text(
        f"workload: {{model: llama-3.1-8b, trace: {path.name}}}"
    )
    instance = fabricopt.load(file)
    path.unlink()
    changed = pickle.loads(pickle.dumps(instance)).changed({"workload.requests_per_s": 9})
    assert changed.workload.traffic == instance.workload.traffic


def test_a_saved_design_needs_no_file(path, tmp_path, short_replays):
    whole, instance = read_trace(path).requests, load(trace=path, layout={"tp": 1})
    design = fabricopt.solve(instance, top=0)
    path.unlink()
    (saved := tmp_path / "design.json").write_text(json.dumps(design.to_dict()))
    assert "private" not in saved.read_text()
    opened = fabricopt.load_design(saved)
    again = fabricopt.load(opened.instance)
    assert again.workloads == instance.workloads
    for name, column in vars(again.workload.traffic.trace).items():
        assert np.array_equal(column, getattr(whole, name))
    fabricopt.export(opened, "launch", tmp_path / "launch.sh")


def test_a_long_trace_is_carried_at_its_daily_peak(tmp_path):
    rng = np.random.default_rng(0)
    times_s = np.append(rng.uniform(0, 86_400, 8640), rng.uniform(50_000, 53_600, 28_440))
    tokens = np.append(60_000, np.full(len(times_s) - 1, 100))
    workload = (instance := load(trace=written(tmp_path, times_s, tokens))).workload
    assert workload.requests_per_s == approx(8, rel=0.03)  # where the mean is 0.43
    assert len(workload.traffic.trace) == MOST_REQUESTS
    assert workload.traffic.longest_tokens == 60_010
    assert instance.to_dict()["workload"]["trace"]["summary"]["requests"] == len(times_s)


def test_a_sparse_trace_is_kept_whole_but_carried_at_its_busiest_hour(tmp_path):
    workload = load(trace=written(tmp_path, np.append(np.arange(1800), 86_400))).workload
    assert (len(workload.traffic.trace), workload.requests_per_s) == (1801, approx(0.5))


def test_a_trace_with_no_duration_gives_lengths_alone(tmp_path):
    path = written(tmp_path, [7])
    with pytest.raises(fabricopt.InputError, match=r"no rate\. Add `requests_per_s`"):
        load(trace=path)
    requests = load(trace=path, requests_per_s=5).workload.traffic.requests(5, count=5000)
    assert np.diff(requests.arrival_s).std() == approx(1 / 5, rel=0.1)


def test_stated_lengths_fit_the_context_and_are_saved():
    for limit in None, 9200:
        instance = load(**LENGTHS, demand=100, max_context=limit, prefix_reuse="40%")
        workload = instance.workload
        assert 9200 <= workload.traffic.longest_tokens <= workload.max_context
        assert (workload.input_tokens, workload.traffic.prefix_reuse) == (2048, approx(0.4))
        assert fabricopt.load(instance.to_dict()).workloads == instance.workloads


def test_a_default_context_gives_way_only_down_to_the_p99s():
    keys = {"model": "llama-3.1-70b", "layout": {"tp": 2, "pp": 1}, "memory_fraction": 0.98}
    (job,) = Problem.of(load({"gpus": 8}, **LENGTHS | keys)).jobs
    assert job.service.max_context == job.workload.traffic.longest_tokens == 9200
    assert WEIGHTS @ job.workload.traffic.inputs.tokens == approx(2048)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"input_tokens": None}, "input_tokens: missing.*`trace`"),
        ({"input_tokens": {"mean": 900, "p99": 800}}, "below the mean"),
        ({"input_tokens": {"mean": 10, "p99": 1000}}, "Lower the p99 to 901"),
        ({"input_tokens": {"p99": 800}}, "mean is missing"),
        ({"input_tokens": {"mean": 80, "p95": 800}}, "'p95' is neither"),
        ({"max_context": 9000}, "max_context: 9,000 is less than a p99 request of 9,200"),
        ({"prefix_reuse": 40}, "prefix_reuse: "),
        ({"trace": "a.csv"}, "Remove the trace, or input_tokens and output_tokens"),
        ({"trace": ["a.csv", "b.csv"]}, "one file's path"),
    ],
)
def test_bad_keys_are_explained(keys, words):
    with pytest.raises(fabricopt.InputError, match=words):
        load(demand=100, **LENGTHS | keys)


def test_a_trace_that_clashes_or_is_damaged_is_explained(path):
    saved = load(trace=path).to_dict()["workload"]["trace"]
    for keys, words in (
        ({"trace": path, "prefix_reuse": 0.5}, "Remove the trace, or prefix_reuse"),
        ({"trace": path, "max_context": 4000}, "less than the trace's longest request"),
        ({"trace": path.with_name("gone.csv")}, "workload.trace: .*gone.csv: cannot be read"),
        ({"trace": saved | {"stretch": saved["stretch"][:-40]}}, "damaged"),
        ({"trace": saved | {"summary": {}}}, "summary.requests is not as a saved design"),
    ):
        with pytest.raises(fabricopt.InputError, match=words):
            load(**keys)
