"""Reports, as headless Chromium shows them."""

import re
from dataclasses import replace
from functools import reduce

import pytest

import fabricopt
from fabricopt.fleet.range_text import between
from fabricopt.instance.keys import InstanceKeys
from fabricopt.report import points_html, report_html, risk_html, sensitivity_html
from tests.report.cases import HOSTILE, INSTANCES, UNJOINED_SAVES, case, instance
from tests.report.page_checks import boxes, check_fit

pytestmark = pytest.mark.system

SIZES = {"%": 0.01, "M": 1e6, "B": 1e9, "": 1}


def check_figures(page, document):
    """Each marked figure is the document's, rounded to the digits that are shown."""
    shown = page.eval_on_selector_all(
        "[data-key]", "all => all.map(each => [each.dataset.key, each.innerText])"
    )
    for key, text in shown:
        value = reduce(lambda at, k: at[int(k) if k.isdigit() else k], key.split("."), document)
        if value is None:
            assert text in ("unknown", "none"), key
            continue
        if isinstance(value, list):  # a range, against its estimate
            changes = (each / document["performance"]["tokens_per_s"] - 1 for each in value)
            assert text == "{:+.0%} to {:+.0%}".format(*changes)
            continue
        whole, decimals, size = re.search(r"([\d,]+)\.?(\d*)([%MB]?)", text).groups()
        read = float(f"{whole.replace(',', '')}.{decimals}") * SIZES[size]
        read *= -1 if text.startswith("-") else 1
        assert abs(read - value) <= 0.5001 * 10 ** -len(decimals) * SIZES[size], (key, text)
    return {key for key, _ in shown}


def check_headings(page):
    """None is a key of the instance, such as `network.link_speed`."""
    headings = page.eval_on_selector_all(
        ".kind, h2, h3, h4, dt, figcaption, th, .plot text",
        """all => all.map(each => [...each.childNodes]
            .filter(node => node.nodeName !== "SMALL").map(node => node.textContent).join(""))""",
    )
    keys = "|".join(InstanceKeys.user_keys())
    assert not [each for each in headings if re.search(rf"\b({keys})\.\w|[a-z]_[a-z]", each)]


def check_page(page):
    check_headings(page)
    check_fit(page)


@pytest.mark.parametrize("name", INSTANCES)
def test_figures_are_those_of_the_design(visit, name):
    design, report_data = case(name)
    page = visit(report_html(design, report_data))
    keys = check_figures(page, design.to_dict())
    assert {"cost.capex_usd", "cost.power_kw", "objective.gap", "bom.0.total_usd"} <= keys
    assert ("performance.tokens_per_s_range" in keys) == bool(design.pools)
    assert page.locator("#bom tbody tr").count() == len(design.bom)
    estimates = sum(line.price_basis == "estimate" for line in design.bom)
    assert page.locator("#bom .estimate").count() == estimates
    assert page.locator(".web" if design.network.graph else ".tree").is_visible()
    assert page.locator(".pending").count() == 0
    check_page(page)


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("serving", ["40 ms", "2,000 ms"]),
        ("training", ["30 days"]),
        ("several", ["30 days", "40 ms"]),
    ],
)
def test_each_slo_stands_against_its_bound(visit, name, bounds):
    text = visit(report_html(case(name)[0])).inner_text(".limits")
    assert all(f"at most {bound}" in text for bound in bounds)


def test_names_stay_text(visit):
    design, report_data = case("several")
    rivals = [
        replace(each, summary=f"{HOSTILE}{n}") for n, each in enumerate(report_data.prices.rivals)
    ]
    bom = [replace(line, description=HOSTILE, price_source=HOSTILE) for line in design.bom]
    design = replace(design, name=HOSTILE, warnings=[HOSTILE], bom=bom)
    page = visit(
        report_html(design, replace(report_data, prices=replace(report_data.prices, rivals=rivals)))
    )
    assert page.title() == HOSTILE
    for place in ("h1", "#workloads", "#ranking", "#bom", ".warnings", ".sources", "pre"):
        assert HOSTILE in page.inner_text(place)


def test_a_saved_design_says_what_needs_a_solve_and_reproduces_itself(visit, tmp_path):
    design = case("serving")[0]
    page = visit(report_html(design))
    assert "needs a solve" in page.inner_text("#others")
    assert "needs a solve" in page.inner_text("#prices")
    (tmp_path / "instance.yaml").write_text(page.inner_text("pre"), encoding="utf-8")
    again = fabricopt.solve(fabricopt.load(tmp_path / "instance.yaml"), top=0)
    assert (again.summary, again.pools) == (design.summary, design.pools)
    assert again.cost.tco_usd == pytest.approx(design.cost.tco_usd)
    assert page.pdf().startswith(b"%PDF")


def test_the_nearest_rival_is_named_and_called_worse(visit):
    design, report_data = case("serving")
    rivals = [each.best for each in report_data.rivals if each.best and not each.ruled_out]
    nearest = max(rivals, key=lambda each: each.objective)
    said = visit(report_html(design, report_data)).inner_text("#nearest")
    assert "ranked by tokens/s per dollar of 5-year cost (TCO)" in said
    assert f"The nearest rival of another kind is {nearest.summary}." in said
    shown = float(re.search(r"That rival is ([\d.]+)% worse than the chosen design", said)[1])
    assert shown == pytest.approx(100 * (1 - nearest.objective / design.objective.value), abs=0.05)


def test_each_rival_has_its_speed_and_its_cost(visit):
    design, report_data = case("serving")
    table = visit(report_html(design, report_data)).inner_text("#others")
    ethernet = fabricopt.solve(instance("serving", network__protocol="ethernet"), top=0)
    for each in (design, ethernet):
        rate, tco_usd = each.performance.tokens_per_s, each.cost.tco_usd
        ends = between(each.performance.tokens_per_s_range)
        assert f"{rate:,.0f} tokens/s ({ends}); TCO ${tco_usd / 1e6:.2f}M" in table


def test_unjoined_rails_are_a_saving_not_taken(visit):
    design = fabricopt.solve(instance("training", **UNJOINED_SAVES), top=2)
    named = UNJOINED_SAVES | {"network__topology": "rail-only"}
    allowed = fabricopt.solve(instance("training", **named), top=0)
    page = visit(report_html(design))
    said = " ".join(page.inner_text("#passed-over").split())
    assert allowed.summary in said
    saving_usd = design.cost.tco_usd - allowed.cost.tco_usd
    assert f"would save ${saving_usd:,.0f}" in said
    assert "not chosen because no switch joins its rails" in said
    assert allowed.summary not in page.inner_text("#nearest")
    assert "No switch joins its rails" in page.inner_text("#others")


@pytest.mark.parametrize(
    ("name", "absent"),
    [
        ("training", r"KV|kv_|[Pp]refill|TPOT|input_tokens"),
        ("serving", r"[Cc]heckpoint|global_batch|micro.batch|[Tt]raining"),
        ("network", r"kv_|checkpoint_time|model_load_time"),
    ],
)
def test_no_setting_of_another_kind_of_workload_is_listed(visit, name, absent):
    idle = {"training": "kv_cache_hit_rate", "serving": "checkpoint_time"}.get(name)
    design = case(name)[0]
    stated = design.instance | {
        "storage": design.instance["storage"] | {idle or "model_load_time": 1}
    }
    page = visit(report_html(replace(design, instance=stated)))
    settings = " ".join(page.locator(".assumptions :is(th, code), pre").all_inner_texts())
    assert "electricity" in settings
    assert {"$0.10", "70%"} <= set(page.locator(".assumptions td").all_inner_texts())
    assert not re.findall(absent, settings)
    assert "kv_cache_hit_rate" in report_html(case("several")[0])


def test_the_two_costs_of_training_say_what_use_they_assume(visit):
    design = case("training")[0]
    page, cost, performance = visit(report_html(design)), design.cost, design.performance
    assert "at 70% use" in page.inner_text('[data-key="cost.usd_per_million_tokens"] + dd')
    assert "at 100% use" in page.inner_text('[data-key="performance.usd_to_train"] + dd')
    # 10 billion tokens at the price per million, and the time that failures take on top.
    with_idle_usd = cost.usd_per_million_tokens * 10_000 / performance.goodput
    assert f"the run costs ${with_idle_usd:,.0f}" in page.inner_text("#use")


def test_a_design_without_a_fabric_says_so(visit):
    overrides = {"network": {"side_networks": []}, "workload__layout__pp": 1}
    design = fabricopt.solve(instance("serving", **overrides), top=1)
    page = visit(report_html(design))
    assert "with no GPU fabric" in page.inner_text(".lead")
    assert page.locator(".tree, .web").count() == 0
    check_page(page)


def test_no_design_shows_its_conflicts(visit):
    design = fabricopt.solve(instance("network", size__budget="$1000"))
    assert design.conflicts[0].message in visit(report_html(design)).inner_text("main")


@pytest.mark.parametrize("command", ["compare", "sweep"])
def test_points(visit, command):
    result = fabricopt.compare(instance("network"), "network.tiers")
    page = visit(points_html(result, command))
    assert "points.1.design.cost.capex_usd" in check_figures(page, result.to_dict())
    assert page.locator("#points tbody tr").count() == 3
    assert "No design was found for 1 setting." in page.inner_text(".lead")
    # The rows of a sweep answer different questions, so none is the best.
    assert page.locator("#points .chosen").count() == (command == "compare")
    check_page(page)


def test_a_comparison_gives_its_reason(visit):
    result = fabricopt.compare(instance("network"), "network.protocol")
    page = visit(points_html(result))
    assert "The winner is ethernet" in page.inner_text(".lead")
    assert "Against infiniband, the runner-up" in page.inner_text("#reasons")


def test_a_front_marks_the_users_own_limit_and_keeps_its_designs_apart(visit):
    own = instance("serving", workload__slo__tpot="20 ms")
    result = fabricopt.pareto(own, "tpot=12 ms,15 ms,20 ms,2 s")
    page = visit(points_html(result, "pareto"))
    assert "points.0.design.cost.capex_usd" in check_figures(page, result.to_dict())
    assert page.locator("#points tbody tr").count() == len(result.points) >= 3
    assert page.inner_text("#points .chosen th").startswith("20 ms")
    assert not re.search(r"\bbest\b", page.inner_text("#points"))
    (frame, _), (line, _) = boxes(page, ".plot > svg"), boxes(page, "line.bound")
    dots = [each["x"] + each["width"] / 2 for each in boxes(page, ".plot circle")]
    *tighter, own_x, loosest = dots[: len(result.points)]
    assert own_x - tighter[0] > 0.05 * frame["width"]
    assert own_x - 1 <= line["x"] < loosest
    assert "your limit, 20 ms" in page.text_content("text.bound")
    check_page(page)


def test_sensitivity_and_risk(visit):
    prices = case("network")[1].prices
    page = visit(sensitivity_html(prices))
    eth = next(each for each in prices.prices if each.part == "eth")
    assert f"${eth.high_usd:,.0f}" in page.inner_text(".ranges")
    check_page(page)
    risk = fabricopt.risk(instance("network"), samples=30)
    page = visit(risk_html(risk))
    assert "designs.0.win_share" in check_figures(page, risk.to_dict())
    check_page(page)
