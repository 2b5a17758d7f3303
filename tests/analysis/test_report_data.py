"""The further solves behind a report, and its pictures, without a browser."""

import json
import subprocess
import sys

import pytest

import fabricopt
from fabricopt.analysis.report_data import KEYS, report_data
from fabricopt.clock import Clock
from fabricopt.fleet.result import Performance
from fabricopt.report import report_html
from fabricopt.report.clos_diagram import SWITCH_PX, clos_diagram
from fabricopt.report.replica_diagram import ReplicaDiagram
from fabricopt.solving import solved
from fabricopt.wiring import logical_links
from tests.report.cases import INSTANCES, case, instance


def test_each_rival_is_what_a_pinned_solve_finds():
    rivals = case("serving")[1].rivals
    assert {rival.trait for rival in rivals} == set(KEYS)
    for rival in rivals:
        value = f"{rival.value:g}G" if rival.trait == "link speed" else rival.value
        pinned = fabricopt.solve(instance("serving").changed({KEYS[rival.trait]: value}), top=0)
        found = rival.best and rival.best.objective
        assert rival.proved
        assert found == pytest.approx(pinned.objective.value, rel=2e-3)
        assert rival.ruled_out == (
            value not in ("clos", "rail-optimized", "infiniband", "ethernet")
        )


def test_a_wide_range_does_not_make_a_clear_lead_too_close_to_call(monkeypatch):
    monkeypatch.setattr(Performance, "throughput_error", 0.99)
    monkeypatch.setattr("fabricopt.fleet.result.CLEAR_LEAD", 0)
    rivals = report_data(solved(instance("serving"), top=0), 0.001, Clock(None, None)).rivals
    assert [each.best.too_close_to_call for each in rivals if each.best].count(False) == len(rivals)


def test_with_no_time_nothing_is_called_proved():
    result = solved(instance("network"), top=0)
    late = report_data(result, 0.001, Clock(0, None))
    assert late.rivals and not any(rival.proved for rival in late.rivals)
    html = report_html(result.design, late)
    assert "Not solved in time" in html and "Time ran out" in html


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"size__gpus": 1024, "network__topology": "clos"},
        {"size__gpus": 1024, "network__topology": "rail-only"},
        {
            "network__topology": "dual-plane",
            "network__link_speed": "200G",
            "parts__box__ports_per_nic": 2,
        },
    ],
)
def test_the_diagram_draws_exactly_the_cables_among_its_devices(overrides):
    design = fabricopt.solve(instance("network", **overrides), top=0)
    picture = clos_diagram(design)
    rows = sorted({box.y for box in picture.switches}, reverse=True)
    roles = dict(zip(rows, ("leaf", "spine", "core"), strict=False))
    at = {(box.x, box.y): (roles[box.y], box.number) for box in picture.switches}
    drawn = {(at[line.x1, line.y1], at[line.x2, line.y2 - SWITCH_PX]) for line in picture.lines}

    def device(name):
        role = name.rstrip("0123456789")
        return role, int(name.removeprefix(role))

    fabric = (each for each in logical_links(design) if each.network == "compute")
    listed = {(device(each.a_device), device(each.b_device)) for each in fabric}
    assert drawn == {pair for pair in listed if set(pair) <= set(at.values())}
    for line in picture.ports:
        server = min(picture.servers, key=lambda box: abs(box.x - line.x1))
        assert (("node", server.number), at[line.x2, line.y2 - SWITCH_PX]) in listed


def test_groups_lie_in_megatron_order():
    design = case("training")[0]
    groups = {
        group.name: group.members for group in ReplicaDiagram(design, design.pools[0], "").groups
    }
    assert groups == {"TP 8": set(range(8)), "DP 2": {0, 8}, "PP 4": {0, 16, 32, 48}}


def test_the_largest_report_is_small():
    huge = instance("network", size__gpus=131_072, network__switch="eth", parts__eth__ports=128)
    html = report_html(fabricopt.solve(huge, top=0), case("network")[1])
    assert len(html.encode()) < 3_000_000


@pytest.mark.parametrize("quick", [False, True])
def test_solve_out_completes_the_report_unless_asked_not_to(tmp_path, quick):
    (tmp_path / "in.json").write_text(json.dumps(INSTANCES["network"]))
    command = [sys.executable, "-m", "fabricopt", "solve", "in.json", "--out", "plan", "--json"]
    done = subprocess.run(
        command + ["--quick-report"] * quick, cwd=tmp_path, capture_output=True, check=True
    )
    assert json.loads(done.stdout) == json.loads((tmp_path / "plan/design.json").read_text())
    assert ("needs a solve" in (tmp_path / "plan/report.html").read_text("utf-8")) == quick
