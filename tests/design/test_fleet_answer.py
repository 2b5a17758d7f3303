"""What `solve` prints for a fleet."""

import re
from dataclasses import replace

import pytest

from fabricopt.design.answer import answer
from fabricopt.design.details import details
from fabricopt.money.against import against
from fabricopt.text import usd_short
from tests.fleet.more_fleets import NAMES, design_of, gpus_by_period


def said(text):
    return " ".join(text.split())


def row(text, label):
    (line,) = (each for each in text.splitlines() if each.strip().startswith(label))
    return line.strip().removeprefix(label).split()


@pytest.mark.parametrize("name", NAMES)
def test_every_group_is_named_and_the_answer_fits_a_screen(name):
    design = design_of(name)
    lines = answer(design).splitlines()
    assert len(lines) <= 72 + len(design.workloads)  # each has its nearest measured run
    assert max(map(len, lines)) <= 80
    servers = [line for line in lines if line.startswith("Servers")]
    for line, group in zip(servers, design.compute.groups, strict=True):
        assert f" {group.servers} x {group.server}" in line
        assert f" {group.gpus} GPUs" in line
        assert ("owned" in line) == bool(group.owned)
    assert sum(line.strip().startswith("Network") for line in lines) == len(servers)
    assert ("of the time" in answer(design)) == (name == "turns")


@pytest.mark.parametrize("name", ["side-by-side", "owned", "mixed", "one"])
def test_the_replicas_that_are_printed_and_the_idle_gpus_fill_the_fleet(name):
    design = design_of(name)
    text = answer(design)
    gpus = list(map(int, row(text, f"Idle GPUs, of {design.compute.gpus}")))
    for split, counts in re.findall(r"^  \w+ ((?:[A-Z]{2}\d+ )+)(?:on \S+)?([ \d]+)$", text, re.M):
        degrees = {key: int(n) for key, n in re.findall(r"([A-Z]{2})(\d+)", split)}
        each = degrees["TP"] * degrees.get("PP", 1) * degrees.get("DP", 1) * degrees.get("CP", 1)
        gpus = [a + each * int(b) for a, b in zip(gpus, counts.split(), strict=True)]
    assert gpus == [design.compute.gpus] * 3
    for each in design.workloads:
        assert f"{each.name}: {usd_short(each.usd_per_million_tokens)} per million" in text
    assert row(
        text, "load, of 80,000 tokens/s" if name != "mixed" else "load, of 145,000 tokens/s"
    ) == ["30%", "100%", "60%"]


def test_a_day_of_many_periods_is_summed_up_and_the_details_have_it_whole():
    design = design_of("hourly")
    busy = zip(*(gpus_by_period(design, "hgx-b200", x.name) for x in design.workloads), strict=True)
    idle = [design.compute.gpus - sum(each) for each in busy]
    shown = row(answer(design), f"Idle GPUs, of {design.compute.gpus}")
    assert shown == [str(min(idle)), str(max(idle))]
    assert ", ".join(map(str, design.pools[0].replicas_by_period)) in said(details(design))


def test_what_is_owned_is_reused_retired_or_idle():
    design = design_of("owned")
    text, kept = said(answer(design)), design.compute.groups[0].servers
    switches = sum(each.network.switches for each in design.fabrics)
    assert f"Reused {kept} x hgx-h100, {switches} x qm9700" in text
    assert (f"Retired {12 - kept} x hgx-h100" in text) == (kept < 12)
    assert f"Left idle {30 - switches} x qm9700" in text
    assert f"To buy {design.compute.groups[1].servers} x hgx-b200" in text
    assert row(answer(design), "hgx-h100 ")[1:3] == [str(kept), "0"]


def test_the_nics_of_owned_servers_are_said_to_be_assumed():
    design = design_of("owned")
    (warning,) = (each for each in design.warnings if "assumed to have" in each)
    assert f"8 x {design.fabrics[0].nic}" in warning
    assert "hgx-b200" not in warning
    assert "assumed to have" not in " ".join(design_of("all-owned").warnings)


def test_a_design_that_buys_nothing_has_no_bill_and_no_payback():
    design = design_of("all-owned")
    text = said(answer(design))
    assert "To buy nothing" in text
    assert not re.search("Bill of materials|payback|estimate", text)
    assert "the same price" in said(against(design, design, 80))
    assert row(against(design, design_of("one"), 80), "hgx-b200")[0] == "0"


@pytest.mark.parametrize(("name", "label"), [("profit", "Profit"), ("loss", "Loss")])
def test_profit_is_the_net_present_value(name, label):
    design = design_of(name)
    assert f"{label} {usd_short(abs(design.cost.net_present_value_usd))}" in said(answer(design))


def test_a_larger_loss_is_shown_as_worse():
    design = design_of("loss")
    other = min(design.alternatives, key=lambda each: each.objective)
    gap = usd_short(round(design.objective.value - other.objective))
    assert f"-{gap} {other.summary}" in said(answer(design))
    assert answer(replace(design, objective=replace(design.objective, value=0.0)))


def test_the_details_have_each_groups_ports_and_cables():
    design = design_of("owned")
    text = details(design)
    for each in design.fabrics:
        assert f"Fabric cabling, {each.server}" in text
        assert f"the fullest leaf has {each.network.downlinks_per_leaf} downlinks" in text
    assert "of its 0 Gb/s" not in said(details(design_of("mixed")))


def test_a_gap_in_the_measurements_is_warned_of_once():
    warnings = design_of("mixed").warnings
    assert sum("a dense model on the gb200" in each for each in warnings) == 1
