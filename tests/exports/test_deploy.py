"""Dynamo's and srt-slurm's files, against the launch script as Bash runs it, and the design."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from ruamel.yaml import YAML

from fabricopt import Design, InputError, export
from tests.exports.test_launch import (  # noqa: F401
    BASH,
    SERVING,
    one_replica,
    pytestmark,
    relaid,
    run,
    solved,
    stand_ins,
    training,
)
from tests.fleet.fleets import design_of

TARGETS = ("dynamo", "srt-slurm")
PLACES = {"--host", "--port"}


def documents(file: Path) -> list[Any]:
    """As YAML 1.1, which both projects read."""
    return [
        YAML(typ="safe", pure=True).load(f"%YAML 1.1\n---\n{text}")
        for text in file.read_text("utf-8").split("\n---\n")
    ]


def workers(file: Path) -> dict[str, tuple[int, int]]:
    """The replicas of each role, and the GPUs of one."""
    document = documents(file)[-1]
    if "roles" in document:
        found = {role: (x["workers"], x["gpus"]) for role, x in document["roles"].items()}
    else:
        found = {
            x["type"]: (
                x["replicas"],
                int(container(x)["resources"]["limits"]["nvidia.com/gpu"])
                * x.get("multinode", {}).get("nodeCount", 1),
            )
            for x in document["spec"]["components"][1:]
        }
    return {re.sub("agg|worker", "colocated", role): x for role, x in found.items()}


def container(component: Any) -> Any:
    return component["podTemplate"]["spec"]["containers"][0]


def flags(words: list[str]) -> dict[str, Any]:
    return {
        word: True if after.startswith("--") else after
        for word, after in zip(words, [*words[1:], "--"], strict=True)
        if word.startswith("--") and word not in PLACES
    }


def with_pools(design: Design, *pools: dict[str, Any]) -> Design:
    """Each is stated by its role, replicas and layout."""
    return replace(
        design,
        pools=[
            replace(
                design.pools[0],
                gpus=each["replicas"] * each["tp"] * each["dp"],
                replicas_by_period=[each["replicas"]],
                concurrency=each["dp"],
                **each,
            )
            for each in pools
        ],
    )


def small_model(gpus: int) -> Design:
    keys = {"model": "qwen3-30b-a3b", "disaggregated": False, "layout": {"tp": 4, "dp": 1, "pp": 1}}
    return solved(gpus, workload=SERVING | keys)


def pool(role: str, replicas: int, tp: int, dp: int = 1) -> dict[str, Any]:
    return {"role": role, "replicas": replicas, "tp": tp, "dp": dp, "ep": tp * dp}


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_the_flags_are_those_that_the_launch_script_passes(engine: str) -> None:
    design = relaid(one_replica(), engines=[engine])
    words, environment = json.loads(run(design, f"colocated-{engine}", MODEL="m").stdout)
    expected = flags(words)
    expected.pop("--model-path", None)
    (graph,) = documents(export(design, "dynamo", "graph"))
    main = container(graph["spec"]["components"][1])
    assert main["command"][-1] == f"dynamo.{engine}"
    assert flags(main["args"][2:]) == expected
    role = documents(export(design, "srt-slurm", "recipe"))[0]["roles"]["agg"]
    assert role["args"].pop({"vllm": "no-enable-prefix-caching"}.get(engine, "disable-radix-cache"))
    assert {f"--{k}": v if v is True else str(v) for k, v in role["args"].items()} == expected
    assert role["env"].items() <= environment.items()
    assert {x["name"]: x["value"] for x in main["env"][1:]} == role["env"]


def test_both_benchmarks_sweep_up_to_the_designs_load() -> None:
    design = relaid(one_replica(32), replicas=2, replicas_by_period=[2], concurrency=32)
    benchmark = documents(export(design, "srt-slurm", "recipe"))[0]["benchmark"]
    assert (benchmark["isl"], benchmark["osl"]) == (1000, 200)
    assert benchmark["concurrencies"] == [8, 16, 32, 64]
    (loop,) = re.findall(r"(?s)#   for n in .*?done", export(design, "dynamo", "out").read_text())
    script = 'aiperf() { echo "$@"; }\n' + loop.replace("#", "")
    lines = subprocess.check_output([BASH, "-c", script], text=True).splitlines()
    runs = [flags(line.split()) for line in lines]
    assert [int(each["--concurrency"]) for each in runs] == benchmark["concurrencies"]
    assert {(each["--isl"], each["--osl"]) for each in runs} == {("1000", "200")}


@pytest.mark.parametrize("engine", ["vllm", "sglang", "trtllm"])
def test_separate_pools_across_nodes_leave_the_places_to_the_orchestrator(engine: str) -> None:
    pools = [
        each | {"engines": [engine]} for each in (pool("prefill", 2, 8), pool("decode", 1, 1, 16))
    ]
    design = with_pools(one_replica(32), *pools)
    for to in TARGETS:
        file = export(design, to, to)
        assert workers(file) == {"prefill": (2, 8), "decode": (1, 16)}
        assert not re.search(r"\$|nnodes|node-rank|master-|VISIBLE", json.dumps(documents(file)))
    for each in documents(Path("dynamo"))[0]["spec"]["components"][1:]:
        assert flags(container(each)["args"])["--disaggregation-mode"] == each["type"]
        assert container(each)["resources"]["limits"]["FILL_IN_RDMA_RESOURCE"] == "8"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "to"), [("owned", "dynamo"), ("mixed", "srt-slurm")])
def test_a_fleet_gets_a_file_for_each_workload_and_group(name: str, to: str) -> None:
    design = design_of(name)
    serving = [x for x in design.pools if x.role != "training"]
    in_use = [
        sorted((x.role, n, x.gpus // x.replicas) for x in serving if (n := x.replicas_by_period[p]))
        for p in range(3)
    ]
    files = [x for x in export(design, to, "out").glob("*.yaml") if "alone" not in x.read_text()]
    started = sorted((role, *own) for file in files for role, own in workers(file).items())
    assert started == max(in_use, key=lambda pools: sum(n * gpus for _, n, gpus in pools))


@pytest.mark.parametrize("to", TARGETS)
def test_a_name_stays_text_and_every_blank_is_listed(to: str) -> None:
    name = '9 "x"\nkind: Pod\u2028a: b\x85$(id) {node} ' + "long " * 30
    file = export(replace(one_replica(), name=name), to, "out")
    (document,) = documents(file)
    (plain,) = documents(export(one_replica(), to, "plain"))
    assert re.fullmatch(r"[a-z][a-z0-9-]{,24}[a-z0-9]", document.get("metadata", document)["name"])
    unnamed = {"name": None, "metadata": None}
    assert document | unnamed == plain | unnamed
    listed = re.findall(r"(?m)^#   (FILL_IN_\w+)", file.read_text("utf-8"))
    assert set(listed) == set(re.findall(r"FILL_IN_\w+", json.dumps(document)))


@pytest.mark.parametrize("to", TARGETS)
def test_what_cannot_be_deployed_is_refused(to: str) -> None:
    design = one_replica()
    server = design.parts[design.compute.server]
    amd = {design.compute.server: server | {"gpu": server["gpu"] | {"vendor": "AMD"}}}
    for refused, cause in [
        (training(), "this design trains"),
        (replace(design, parts=design.parts | amd), "NVIDIA's GPUs"),
        (with_pools(design, pool("prefill", 1, 8)), "do not form a service"),
    ]:
        with pytest.raises(InputError, match=cause):
            export(refused, to, "out")
    assert not Path("out").exists()


def test_pods_in_one_server_cannot_share_its_nvlink() -> None:
    design = with_pools(small_model(8), pool("prefill", 1, 4), pool("decode", 1, 4))
    with pytest.raises(InputError, match="moves over NVLink"):
        export(design, "dynamo", "out")
    (recipe,) = documents(export(design, "srt-slurm", "out"))
    assert [each["nodes"] for each in recipe["roles"].values()] == [1, "colocate"]


def test_a_recipe_takes_no_more_nodes_than_the_design_has() -> None:
    design = with_pools(small_model(32), pool("prefill", 3, 4), pool("decode", 5, 4))
    (recipe,) = documents(export(design, "srt-slurm", "out"))
    assert [each["nodes"] for each in recipe["roles"].values()] == [2, 2]
    assert recipe["engine"]["allow_prefill_decode_colocation_across_nodes"]
    design = replace(design, pools=[replace(x, engines=["sglang"]) for x in design.pools])
    with pytest.raises(InputError, match="need 5 nodes, and the design has 4"):
        export(design, "srt-slurm", "out")


def test_replicas_across_trays_stay_inside_their_racks() -> None:
    layout = {"tp": 1, "pp": 1, "dp": 16, "ep": 16}
    design = solved(
        144,
        hardware={"server": "gb200-nvl72"},
        workload=SERVING | {"disaggregated": False, "layout": layout},
    )
    domain, graph = documents(export(design, "dynamo", "graph"))
    worker = graph["spec"]["components"][1]
    (claim,) = worker["podTemplate"]["spec"]["resourceClaims"]
    template = domain["spec"]["channel"]["resourceClaimTemplate"]
    assert claim["resourceClaimTemplateName"] == template["name"]
    for each in graph["spec"]["components"]:  # or the operator's webhook wants one for the graph
        assert each["topologyConstraint"] == {"packDomain": "rack"}
    # A rack of 18 trays holds four replicas of four.
    (recipe,) = documents(export(design, "srt-slurm", "recipe"))
    assert (recipe["sbatch_directives"], recipe["roles"]["agg"]["nodes"]) == ({"segment": "16"}, 32)

    pools = pool("prefill", 20, 4), pool("decode", 2, 8)
    small = small_model(8)  # whose weights fit on one tray
    mixed = with_pools(replace(design, instance=small.instance, models=small.models), *pools)
    mixed = replace(
        mixed, pools=[replace(x, workload=small.pools[0].workload) for x in mixed.pools]
    )
    spec = documents(export(mixed, "dynamo", "graph"))[-1]["spec"]
    assert spec["topologyConstraint"]["packDomain"] == "zone"
    assert "topologyConstraint" not in spec["components"][1]  # 20 trays do not fit in a rack
