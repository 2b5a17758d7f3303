"""The command as a user runs it, in an empty folder."""

import csv
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import fabricopt
from fabricopt.catalog.text import entry_text, id_of
from fabricopt.cli.lookup import entries, find
from tests.cli.command import finish, run, with_solver
from tests.design.test_answer import INFEASIBLE, SERVING, STOPPED

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def solving_as(monkeypatch: pytest.MonkeyPatch, design: fabricopt.Design) -> dict[str, object]:
    """Make the solver return `design`. The dictionary receives the options that it is given."""
    given: dict[str, object] = {}

    def solved(_: object, **options: object) -> SimpleNamespace:
        given.update(options)
        return SimpleNamespace(design=design, plan=None)

    monkeypatch.setattr("fabricopt.solving.solved", solved)
    return given


def test_the_public_api_is_exactly_this() -> None:
    names = [
        *("Design", "InputError", "Instance", "audit", "calibrate", "compare", "export", "load"),
        *("load_design", "pareto", "predict", "risk", "sensitivity", "simulate", "solve"),
        *("sweep", "trace", "verify"),
    ]
    assert [getattr(fabricopt, name).__name__ for name in fabricopt.__all__] == names
    assert set(names) <= set(dir(fabricopt))
    assert not hasattr(fabricopt, "missing")


def test_help_imports_nothing_heavy() -> None:
    done = finish([sys.executable, "-X", "importtime", "-m", "fabricopt", "--help"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    heavy = "dask highspy jinja2 joblib networkx numpy openpyxl pydantic pyomo ruamel.yaml scipy"
    assert not imported & set(heavy.split())


def test_version() -> None:
    assert run("--version").stdout.startswith("fabricopt 0.")


def test_json_is_what_out_saves() -> None:
    design = json.loads(run("solve", "network-only", "--json", "--out", "a/b").stdout)
    assert (design["network"]["leaves"], design["network"]["spines"]) == (32, 16)
    assert design == json.loads(Path("a/b/design.json").read_text())
    assert design == fabricopt.load_design("a/b").to_dict()
    rows = csv.DictReader(Path("a/b/bom.csv").read_text(encoding="utf-8").splitlines())
    total_usd = sum(float(row["total_usd"]) for row in rows)
    assert total_usd == pytest.approx(design["cost"]["capex_usd"])
    run("export", "a/b", "--to", "cables", "--out", "exported.csv")
    cables = Path("a/b/cables.csv").read_text()
    assert cables == Path("exported.csv").read_text()
    assert len(cables.splitlines()) == 1 + 1024 + 1024  # the header, downlinks and uplinks


@pytest.mark.parametrize("name", ["moe-serving", "least-cost-serving", "network-only"])
def test_a_shipped_instance_gives_one_screen(name: str) -> None:
    screen = run("solve", name).stdout
    assert "proved gap" in screen
    assert len(screen.splitlines()) <= 60
    assert max(map(len, screen.splitlines())) <= 80


def test_a_rival_is_read_before_solving() -> None:
    assert "absent: cannot be read" in run("solve", "x", "--against", "absent", code=2).stderr
    assert "--json" in run("solve", "x", "--against", "absent", "--json", code=2).stderr


def test_settings_prices_and_the_model_file() -> None:
    Path("prices.csv").write_text("part,price\nmy-switch,12345\n")
    flags = "--set size.gpus=256 --prices prices.csv --top 0 --gap 0 --write-model m.lp --json"
    design = json.loads(run("solve", "network-only", *flags.split()).stdout)
    assert design["compute"]["gpus"] == 256
    assert {line["part"]: line["unit_price_usd"] for line in design["bom"]}["my-switch"] == 12345
    assert design["alternatives"] == []
    assert Path("m.lp").stat().st_size


def test_the_offered_setting_can_be_pasted() -> None:
    asked = ("solve", "network-only", "--set", "size.budget=$1M")
    offers = [line for line in run(*asked, code=3).stdout.splitlines() if "    --set" in line]
    (offer,) = (line for line in offers if "size.budget" in line)
    run(*asked, *shlex.split(offer))


def test_compare_prints_what_it_saves() -> None:
    Path("prices.csv").write_text("part,price\nmy-switch,12345\n")
    flags = "--by network.tiers --set size.gpus=256 --prices prices.csv --gap 0 --json --out out"
    result = json.loads(run("compare", "network-only", *flags.split()).stdout)
    assert result == json.loads(Path("out/compare.json").read_text())
    design = result["points"][1]["design"]
    assert design["compute"]["gpus"] == 256
    assert {line["part"]: line["unit_price_usd"] for line in design["bom"]}["my-switch"] == 12345


@pytest.mark.parametrize(
    ("flags", "code"),
    [("network.tiers=1,2", 0), ("network.tiers=1", 3), ("network.tiers=2 --time-limit 0", 4)],
)
def test_compare_fails_only_without_any_design(flags: str, code: int) -> None:
    assert run("compare", "network-only", "--by", *flags.split(), code=code).stdout


def test_flags_reach_the_solver(monkeypatch: pytest.MonkeyPatch) -> None:
    options, flags = solving_as(monkeypatch, SERVING), "--gap 0.5 --time-limit 7 --top 2"
    run("solve", "network-only", *flags.split(), "--exhaustive", "--no-screening")
    del options["progress"]
    assert options == {
        "gap": 0.5,
        "time_limit": 7.0,
        "top": 2,
        "exhaustive": True,
        "screening": False,
        "write_model": None,
    }


@pytest.mark.parametrize(("design", "code"), [(SERVING, 0), (INFEASIBLE, 3), (STOPPED, 4)])
def test_the_status_sets_the_exit_code(
    design: fabricopt.Design, code: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    solving_as(monkeypatch, design)
    done = run("solve", "network-only", "--json", code=code)
    assert json.loads(done.stdout) == design.to_dict()
    assert all(f"warning: {warning}" in done.stderr for warning in design.warnings)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("solve missing.yaml", "missing.yaml"),
        ("solve network-only --set size.gpsu=8", "gpus"),
        ("solve network-only --set nonsense", "nonsense"),
        ("solve network-only --gap -1", "gap"),
        ("solve network-only --top many", "--top"),
        ("compare network-only --by topology", "Did you mean 'network.topology'"),
        ("compare network-only --by network.tiers --gap -1", "gap"),
        ("model deepseek-v33", "deepseek-v3"),
        ("catalog qm970", "Did you mean qm9700"),
        ("catalog swich", "Did you mean switch"),
    ],
)
def test_bad_input_is_one_message(arguments: str, cause: str) -> None:
    done = run(*arguments.split(), "--json", code=2)
    assert cause in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("flag", ["--out", "--write-model"])
def test_an_unusable_path_is_refused_before_solving(
    flag: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    Path("file").touch()
    options = solving_as(monkeypatch, SERVING)
    assert "is not a folder" in run("solve", "network-only", flag, "file/inside.lp", code=2).stderr
    assert not options


@posix_only
def test_a_closed_pipe_changes_nothing() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fabricopt", "solve", "network-only", "--out", "out"]
    command += ["--time-limit", "0"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 4
    assert "Error" not in done.stderr
    assert fabricopt.load_design("out").status == "stopped"


@posix_only
def test_a_slow_solve_shows_progress_and_obeys_ctrl_c() -> None:
    # Like Pyomo's driver, this takes over standard error. It then waits for ever.
    body = "os.dup2(os.open(os.devnull, os.O_WRONLY), 2); options['progress']('step 1'); input()"
    with subprocess.Popen(
        with_solver(body),
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        assert process.stderr
        assert any(line.endswith("s] step 1\n") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert any("Ctrl-C again" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


def test_an_ascii_console_gets_escapes(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = finish([sys.executable, "-m", "fabricopt", "init", "caf\xe9\x1b.yaml"])
    assert r"caf\xe9\x1b.yaml" in done.stdout


def test_model() -> None:
    model = json.loads(run("model", "DeepSeek-V3", "--json", "--out", ".").stdout)
    assert model == json.loads(Path("model.json").read_text())
    # The published sizes, and 61 layers that each cache a 512 + 64 wide latent vector.
    assert model["total_params"] == pytest.approx(671e9, rel=0.005)
    assert model["active_params"] == pytest.approx(37e9, rel=0.02)
    assert model["kv_elements_per_token"] == 61 * 576
    assert "35,136 elements" in run("model", "deepseek-v3").stdout


def test_catalog() -> None:
    switches = json.loads(run("catalog", "switches", "--json").stdout)["entries"]
    assert {entry["kind"] for entry in switches} == {"switch"}
    price = json.loads(run("catalog", "QM9700", "--json").stdout)["price"]
    shown = " ".join(run("catalog", "qm9700").stdout.split())
    assert all(price[key] in shown for key in ("basis", "source", "date") if price[key])
    assert {"hgx-h100", "sn5600", "deepseek-v3"} <= set(run("catalog").stdout.split())


def test_every_catalog_entry_can_be_shown() -> None:
    for entry in entries():
        assert entry_text(entry, 80).startswith(id_of(entry))
        assert id_of(find(id_of(entry))) == id_of(entry)
    assert "(server)" in entry_text(find("mi300x"), 80)  # a GPU has this id too


def test_examples() -> None:
    names = [each["name"] for each in json.loads(run("examples", "--json").stdout)["examples"]]
    assert "moe-serving" in names
    assert set(names) <= set(run("examples").stdout.split())


def test_init_writes_an_instance_and_keeps_an_edited_one() -> None:
    run("init")
    run("solve", "cluster.yaml", "--top", "0")
    assert json.loads(run("init", "--json").stdout) == {"path": "cluster.yaml"}
    Path("cluster.yaml").write_text("mine")
    assert "has been changed" in run("init", code=2).stderr
    assert Path("cluster.yaml").read_text() == "mine"
