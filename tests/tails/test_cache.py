"""The prefix cache in host memory and storage: its hits, when it is bought, and its launch."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
import yaml

import fabricopt
from fabricopt.clock import Clock
from fabricopt.design.answer import answer
from fabricopt.replay.saved import served_by
from fabricopt.replay.trials import replay_load
from fabricopt.serving.figures import ServingFigures
from fabricopt.tails import checks
from fabricopt.tails.running import periods_of
from fabricopt.tails.search import Solve

AGENTS = {
    "workload": {
        "model": "llama-3.1-70b",
        "dtype": "fp8",
        "kv_dtype": "fp8",
        "input_tokens": 30_000,
        "output_tokens": 50,
        "prefix_reuse": "80%",
        "requests_per_s": 40,
        "disaggregated": False,
        "layout": {"tp": 4, "pp": 1, "dp": 1},
        "slo": {"ttft_p90": "6 s"},
    },
    "hardware": {"server": "hgx-h200"},
    "network": {"topology": "none"},
}

NO_REPLAYS = Solve(0.001, Clock(None, None), measures=False, confirms=False)


def unreplayed(changes=None, **options):
    """The plan that the formulas give."""
    return replace(NO_REPLAYS, **options).passing(fabricopt.load(AGENTS, changes)).result.best


def cost_usd(changes=None):
    return unreplayed(changes).bill.outlay.cost_usd


@pytest.fixture(scope="module")
def design():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "REQUESTS", 4000)
        patch.setattr(checks, "SEARCH_REQUESTS", 4000)
        patch.setattr(checks, "PRECISION", 0.15)
        return fabricopt.solve(fabricopt.load(AGENTS), top=0)


def test_each_tier_hits_what_a_replay_finds_in_it():
    fabric = {"topology": "clos", "switch": "qm9700", "link_speed": "400G", "tiers": 2}
    pools = {"prefill": {"tp": 2, "pp": 1}, "decode": {"tp": 8, "pp": 1}}
    keys = {"workload.disaggregated": True, "workload.layout": pools, "network": fabric}
    found = NO_REPLAYS.passing(fabricopt.load(AGENTS, keys | {"workload.kv_offload": "storage"}))
    problem, plan = found.menu.problem, found.result.best
    (running,) = periods_of(problem, plan, job := problem.jobs[0])
    cache = ServingFigures(problem, job, running.deployments[0]).performance().cache
    replayed = running.replay(running.promised_per_s, 4000, 0).cache
    assert [each.name for each in cache.tiers] == ["gpu", "host", "storage"]
    assert cache.hit_rate == pytest.approx(replayed.hit_rate, abs=0.03)
    for ours, theirs in zip(cache.tiers, replayed.tiers, strict=True):
        assert ours.hit_share == pytest.approx(theirs.hit_share, abs=0.06)


def test_a_replay_that_runs_short_of_storage_asks_for_more(short_replays):
    found = NO_REPLAYS.passing(fabricopt.load(AGENTS))
    problem = found.menu.problem
    (running,) = periods_of(problem, found.result.best, job := problem.jobs[0])
    asked = checks.Measurer(buys_storage=True).measured(running)
    assert asked.stored.hit_share > job.offload.stored.hit_share and not asked.by_layout


def test_the_order_has_the_storage_the_links_and_the_memory(design):
    gpu, host, storage = tiers = design.performance.cache.tiers
    assert 0.75 < sum(x.hit_share for x in tiers) == design.performance.cache.hit_rate <= 0.8
    prompt_bytes = 30_000 * 80 * 2 * 8 * 128  # 80 layers of keys and values, in FP8
    reads, writes = (40 * prompt_bytes * share for share in (storage.hit_share, 0.2))
    nodes, network = design.plant.storage_nodes, design.plant.side_networks[0]
    assert reads / 20e9 + writes / 10e9 < nodes and storage.gb <= nodes * 300e3
    assert max(reads, writes) < network.storage_gb_s * 1e9 * design.compute.nodes
    assert gpu.gb < host.gb < 2048 * design.compute.nodes
    assert "at least 2,048 GB of memory in each host" in design.bom[0].specification
    assert "in storage" in " ".join(answer(design).split())


def test_a_saved_design_keeps_its_tiers(design, tmp_path):
    (file := tmp_path / "design.json").write_text(json.dumps(design.to_dict()))
    assert fabricopt.load_design(file).pools == design.pools


def test_the_engines_are_launched_with_the_tiers(design, tmp_path):
    script = fabricopt.export(design, "launch", tmp_path / "launch.sh")
    for program in "vllm", "python3":
        (tmp_path / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"; env\n')
        (tmp_path / program).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "MODEL": "m", "CACHE_DIR": "/kv cache"}

    def words(command):
        return subprocess.check_output(["bash", script, command], env=variables, text=True)

    vllm, sglang = (words(f"colocated-{name}").splitlines() for name in ("vllm", "sglang"))
    extra = json.loads(vllm[vllm.index("--kv-transfer-config") + 1])["kv_connector_extra_config"]
    assert extra["cpu_bytes_to_use"] == 4 * 192e9
    assert extra["secondary_tiers"] == [{"type": "fs", "root_dir": "/kv cache"}]
    assert "SGLANG_HICACHE_FILE_BACKEND_STORAGE_DIR=/kv cache" in sglang
    assert "trtllm" not in design.pools[0].engines

    text = fabricopt.export(design, "dynamo", tmp_path / "dynamo.yaml").read_text()
    assert "FILL_IN_CACHE_DIR" in text and "${" not in text and list(yaml.safe_load_all(text))

    recipe = fabricopt.export(design, "srt-slurm", tmp_path / "recipe.yaml").read_text()
    assert "no-enable-prefix-caching" in recipe and "Offloading" not in recipe
    assert "counts on cached prefixes" in recipe


@pytest.mark.parametrize(("node_usd", "best"), [(150_000, "storage"), (3_000_000, "host")])
def test_storage_is_bought_only_where_it_beats_computing_again(node_usd, best):
    prices = {"prices.storage-node": node_usd}
    pinned = {x: cost_usd(prices | {"workload.kv_offload": x}) for x in ("host", "storage")}
    assert min(pinned, key=pinned.get) == best
    assert cost_usd(prices) == pinned[best]


def test_more_host_memory_is_bought_only_where_it_pays():
    def bought(usd):
        larger = {"like": "hgx-h200", "host_memory": "1024 GB", "price": usd}
        keys = {"parts.larger": larger, "hardware.server": ["hgx-h200", "larger"]}
        return unreplayed(keys | {"workload.kv_offload": "host"}).cluster.server.id

    assert [bought(350_000), bought(900_000)] == ["larger", "hgx-h200"]
    assert cost_usd({"workload.kv_offload": "host"}) < cost_usd({"workload.kv_offload": "none"})


def test_a_search_with_no_screening_buys_the_same():
    small = {"size.max_gpus": 160}
    assert unreplayed(small, screening=False).bill.outlay == unreplayed(small).bill.outlay


def test_restores_that_would_wait_long_are_computed_again(design):
    (served,) = served_by(design, {})
    (group,) = served.groups
    host, storage = group.deployment.tiers
    slow = replace(storage, shared_bytes_per_s=storage.shared_bytes_per_s / 10)
    starved = group._replace(deployment=replace(group.deployment, tiers=(host, slow)))
    replay = replay_load(served.workload, [starved], served.promised_per_s / 2, count=2000)
    carried = slow.shared_bytes_per_s / (replay.requests_per_s * 30_000 * 163_840)
    assert 0 < replay.cache.tiers[-1].hit_share < 1.15 * carried


@pytest.mark.parametrize(
    ("clash", "cause"),
    [
        ({"workload.engine": "trtllm"}, "trtllm shares no cache"),
        ({"workload.kv_dtype": "fp4", "hardware.server": "hgx-b200"}, "FP4 cache"),
        ({"workload.model": "qwen3.5-397b-a17b"}, "recurrent layers"),
        ({"workload.prefix_reuse": None}, "no prefix repeats"),
        ({"network.side_networks": []}, "no network"),
    ],
)
def test_pinned_storage_that_cannot_be_had_is_refused(clash, cause):
    with pytest.raises(fabricopt.InputError, match=f"kv_offload: .*{cause}"):
        fabricopt.load(AGENTS, clash | {"workload.kv_offload": "storage"})
    problem = NO_REPLAYS.passing(fabricopt.load(AGENTS, clash)).menu.problem
    assert not problem.restores


def test_reuse_that_is_not_counted_is_said_so():
    notes = fabricopt.load(AGENTS, {"workload.model": "qwen3.5-397b-a17b"}).notes
    assert any("not counted as hits" in each for each in notes)


def test_price_ranges_are_not_called_proved_while_storage_is_a_choice(monkeypatch):
    monkeypatch.setattr("fabricopt.solving.Solve", lambda *_: NO_REPLAYS)
    instance = fabricopt.load(AGENTS, {"workload.slo": None})
    result = fabricopt.sensitivity(instance)
    assert not any(each.proved for each in result.prices) and "storage" in result.warnings[0]
    pinned = fabricopt.sensitivity(instance.changed({"workload.kv_offload": "host"}))
    assert all(each.proved for each in pinned.prices)


def test_the_mean_batch_is_that_of_the_replay(design):
    (served,) = served_by(design, {})
    replay = replay_load(served.workload, served.groups, served.promised_per_s, count=4000, seed=1)
    assert design.pools[0].mean_concurrency == pytest.approx(replay.pools[0].mean_requests)


@pytest.mark.long
def test_storage_that_a_replay_asked_for_does_not_rule_out_a_cheaper_design():
    keys = {"workload.input_tokens": 16_000, "workload.output_tokens": 100}
    keys |= {"workload.kv_dtype": None, "workload.slo": {"ttft_p99": "5 s"}}
    keys |= {"workload.requests_per_s": 90, "hardware.server": "gb300-nvl72"}
    assert fabricopt.solve(fabricopt.load(AGENTS, keys), top=0).compute.servers == 1
