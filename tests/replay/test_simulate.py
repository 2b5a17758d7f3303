"""Replays with the model's step times, and the `simulate` command."""

import json
from dataclasses import replace

import numpy as np
import pytest

import fabricopt
from fabricopt.fleet.jobs import jobs_of
from fabricopt.fleet.pools import PoolChoice
from fabricopt.replay.pools import Group, group_of
from fabricopt.replay.trials import highest_load, replay_load, replay_requests
from fabricopt.report.replay import load_charts
from fabricopt.serving.pools import replica_of
from fabricopt_models.network.collectives import Links
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.replay.pools import Deployment, Pool
from fabricopt_models.replay.sample import sample_of
from fabricopt_models.replay.simulation import Simulation
from fabricopt_models.serving.layout import Layout
from tests.cli.command import run
from tests.paths import FIXTURES
from tests.replay.streams import stream

CHAT = {"model": "llama-3.1-70b", "dtype": "fp8", "input_tokens": 2000, "output_tokens": 500}
TP2, TP2_PP2 = (Layout(2, pp, 1, 1, 1, overlap=False) for pp in (1, 2))
DP8 = Layout(1, 1, 8, 8, 1, overlap=False)
DRAFTS = {"speculative": {"draft_tokens": 3, "acceptance": 0.7}}
EARLIER = FIXTURES / "format-1"


def job_and_links(**keys):
    cluster = {"size": {"gpus": 8}, "hardware": {"server": "hgx-b200"}}
    instance = fabricopt.load(cluster | {"workload": CHAT | keys})
    links = Links(instance.servers[0], Profile.ideal(400), instance.calibration.collectives)
    return jobs_of(instance)[0], links


@pytest.mark.parametrize(
    ("keys", "role", "layout", "batch"),
    [
        ({}, "colocated", TP2, 64),
        ({"input_tokens": 200}, "colocated", TP2, 64),
        (DRAFTS, "colocated", TP2, 32),
        ({}, "colocated", TP2_PP2, 64),
        ({"model": "deepseek-v3", "output_tokens": 1000}, "colocated", DP8, 128),
        ({"model": "deepseek-v3", "output_tokens": 3000}, "decode", DP8, 128),
    ],
)
def test_a_full_batch_runs_as_the_model_says(keys, role, layout, batch):
    job, links = job_and_links(**keys)
    pools = [PoolChoice("prefill", layout, layout.dp, 4)] * (role == "decode")
    deployment = group_of(job, links, [*pools, PoolChoice(role, layout, batch)]).deployment
    simulation = Simulation(deployment, job.workload.traffic.requests(1, count=8 * batch))
    simulation.resume(batch)
    outcome = simulation.run_closed_loop()
    end_s = np.nanmax(outcome.arrival_s)
    sample = sample_of(deployment, outcome, (end_s / 4, end_s))
    timing = replica_of(job, links, [layout], role).timing(np.array([float(batch)]))
    # In measured runs, attention ranks prefill together more often than chance has them do.
    slower = 0.1 if role == "colocated" and layout.dp > 1 else 0.07
    assert 0.93 < sample.tpot_s.mean() / timing.tpot_s[0] < 1 + slower
    assert 1 - slower < sample.tokens_per_s / timing.tokens_per_s[0] < 1.07


@pytest.mark.parametrize("tokens", [300, 2000, 16_000])
def test_a_lone_prompt_takes_the_models_idle_ttft(tokens):
    job, links = job_and_links(input_tokens=tokens)
    group = group_of(job, links, [PoolChoice("prefill", TP2, 1), PoolChoice("decode", TP2, 8)])
    found = replay_requests(job.workload, [group], stream([0], tokens, 2))
    pace = replica_of(job, links, [TP2], "prefill").prefill_pace(np.ones(1))
    assert found.ttft_ms.p99 == pytest.approx(1e3 * pace.idle_ttft_s[0], rel=0.01)


def slots(replicas, step_s, share=1.0):
    """Each replica has ten places, and a request of 101 tokens keeps one for 100 steps."""
    pool = Pool(replicas=replicas, batch=10, step_s=lambda *_: step_s)
    return Group("any", Deployment(front=pool), share)


def test_groups_count_by_their_share_of_the_load():
    workload = job_and_links(output_tokens=101)[0].workload
    groups = [slots(900, 0.01, share=0.92), slots(20, 0.03, share=0.08)]
    found = replay_load(workload, groups, 500, count=2000)
    assert (found.tpot_ms.p90, found.tpot_ms.p95) == pytest.approx((10, 30))
    assert found.tpot_ms.mean == pytest.approx(11.6, rel=0.02)
    assert found.tokens_per_s == pytest.approx(500 * 101, rel=0.05)
    requests = workload.traffic.requests(500, count=1000)
    assert replay_requests(workload, groups, requests).requests == 1000


def test_the_highest_load_is_where_the_slo_breaks():
    workload = job_and_links(output_tokens=101, slo={"ttft_p90": "50 ms"})[0].workload
    curve = highest_load(workload, [slots(1, 0.01)], 9, count=1500)
    # A tenth of the requests find ten servers busy at an offered load of 6.0, by Erlang's formula.
    assert 6 < curve.highest_requests_per_s < 7.2
    above = min(x.requests_per_s for x in curve.points if not x.slo_met)
    assert 1 < above / curve.highest_requests_per_s <= 1.02
    assert load_charts(curve, [])[0].bound[0] == curve.highest_requests_per_s

    hopeless = job_and_links(output_tokens=101, slo={"tpot_p99": "9 ms"})[0].workload
    assert not highest_load(hopeless, [slots(1, 0.01)], 9, count=200).highest_requests_per_s


@pytest.fixture(scope="module")
def design():
    workload = CHAT | {"requests_per_s": 10, "slo": {"tpot": "30 ms"}, "max_context": 8000}
    workload |= {"disaggregated": False, "layout": {"tp": 2, "pp": 1}}
    keys = {"objective": "min-cost", "workload": workload, "hardware": {"server": "hgx-b200"}}
    return fabricopt.solve(fabricopt.load(keys), top=0)


@pytest.fixture(scope="module")
def saved(design, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "design.json"
    path.write_text(json.dumps(design.to_dict()))
    return str(path)


def test_the_command_gives_the_fixed_names_and_judges_percentiles(design, saved):
    printed = json.loads(run("simulate", saved, "--requests", "1000", "--json").stdout)
    assert printed == fabricopt.simulate(design, requests=1000).to_dict()
    (own,) = printed["workloads"]
    assert (own["name"], own["requests"] >= 1000, own["slo_met"]) == ("llama-3.1-70b", True, True)
    assert own["tokens_per_s"] == pytest.approx(10 * 500, rel=0.05)
    assert {"mean", "p50", "p90", "p99"} <= own["ttft_ms"].keys() & own["tpot_ms"].keys()
    assert not printed["warnings"]

    limit = f"workload.slo.ttft_p99={own['ttft_ms']['p99'] * 0.99}ms"
    text = run("simulate", saved, "--requests", "1000", "--set", limit).stdout
    assert "misses slo.ttft_p99 at 10 requests/s" in text
    assert "is overloaded" in run("simulate", saved, "--requests", "2000", "--load", "50").stdout


def test_a_trace_is_replayed_whole_and_its_long_requests_are_refused(design, tmp_path):
    trace = tmp_path / "trace.csv"
    rows = (f"{n / 2},{9000 if n % 10 == 9 else 500},{1 + n % 50}\n" for n in range(200))
    trace.write_text("time_s,input_tokens,output_tokens\n" + "".join(rows))
    result = fabricopt.simulate(design, trace=trace)
    (own,) = result.workloads
    assert (own.requests, own.refused, own.slo_met) == (200, 20, False)
    assert "workload.max_context" in result.warnings[0]
    doubled = fabricopt.simulate(design, trace=trace, load=2).workloads[0]
    assert doubled.requests == pytest.approx(400, abs=2)


def test_out_saves_a_page_with_the_charts(saved, tmp_path):
    run("simulate", saved, "--requests", "1000", "--out", str(tmp_path))
    curve = json.loads((tmp_path / "simulate.json").read_text())["workloads"][0]["by_load"]
    assert curve["highest_requests_per_s"] > 10
    page = (tmp_path / "simulate.html").read_text(encoding="utf-8")
    assert page.count('class="plot"') == 2
    assert "limit on the mean" in page


def test_a_fleet_is_replayed_in_each_workloads_busiest_period():
    shared = CHAT | {"disaggregated": False, "layout": {"tp": 2, "pp": 1}, "slo": {"tpot": "30 ms"}}
    workloads = [
        shared | {"name": "day", "requests_per_s": 20, "daily_load": [1, 0.1]},
        shared | {"name": "night", "requests_per_s": 12, "daily_load": [0.1, 1]},
    ]
    keys = {"workloads": workloads, "hardware": {"server": "hgx-b200"}}
    design = fabricopt.solve(fabricopt.load(keys, {"network.topology": "none"}))
    result = fabricopt.simulate(design, requests=1000)
    assert [x.requests_per_s for x in result.workloads] == pytest.approx([20, 12])
    assert [x.pools[0].replicas for x in result.workloads] == [x.replicas for x in design.pools]
    assert len(fabricopt.simulate(design, requests=1000, workload="night").workloads) == 1


def test_an_earlier_design_is_replayed_with_todays_step_times():
    path = EARLIER / "training-beside-serving.json"
    result = fabricopt.simulate(path, requests=1000, load=0.5)
    assert [(each.name, each.slo_met) for each in result.workloads] == [("chat", True)]
    assert "Today's model differs" in result.warnings[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--load", "0"], "--load: 0 is not a factor"),
        (["--load", "nan"], "--load: nan is not a factor"),
        (["--seed", "-1"], "--seed: -1 is negative"),
        (["--requests", "5"], "--requests: 5 is not from"),
        (["--workload", "other"], "it serves no 'other'"),
        (["--set", "workload.model=qwen3-32b"], "a replay can change only"),
        (["--set", "workload.slo.ttft_p98=1s"], "unknown key"),
        (["--trace", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_message(saved, arguments, message):
    assert message in run("simulate", saved, *arguments, code=2).stderr


def test_a_design_that_serves_nothing_says_so():
    network = run("simulate", str(EARLIER / "network-on-a-dragonfly.json"), code=2)
    assert "is a network alone" in network.stderr
    both = fabricopt.load_design(EARLIER / "training-beside-serving.json")
    with pytest.raises(fabricopt.InputError, match="only trains"):
        fabricopt.simulate(replace(both, pools=both.pools[:1]))
