"""A fleet's bill as files, and quotes against it."""

import csv

import pytest

import fabricopt
from fabricopt.money.audit import audit
from fabricopt.money.audit_text import audit_text
from fabricopt.money.bom_csv import COLUMNS, bom_csv
from fabricopt.money.sheets.columns import REQUEST_SHEET
from tests.fleet.fleets import FLEETS
from tests.fleet.more_fleets import NAMES, design_of
from tests.money import sheets
from tests.workbook.test_workbook import filled_in, opened, recomputed, summary, values_of


def rows_of(name):
    return list(csv.DictReader(bom_csv(design_of(name)).splitlines()))


@pytest.mark.parametrize("name", ["owned", "turns", "all-owned"])
def test_the_csv_charges_for_what_is_to_buy(name):
    rows = rows_of(name)
    assert list(rows[0]) == [*COLUMNS, "owned", "to_buy", "specification", "connectors"]
    for row in rows:
        assert int(row["to_buy"]) + int(row["owned"]) == int(row["quantity"]) + int(row["spares"])
    total_usd = sum(int(row["to_buy"]) * float(row["unit_price_usd"]) for row in rows)
    assert total_usd == pytest.approx(design_of(name).cost.capex_usd)


def test_a_fleet_that_owns_nothing_has_no_column_for_it():
    assert tuple(rows_of("mixed")[0]) == (*COLUMNS, "specification", "connectors")
    assert "Owned" not in next(opened(design_of("mixed"))["Parts"].values)


@pytest.mark.parametrize("name", ["owned", "turns", "all-owned"])
def test_the_bill_reads_back_as_prices_and_as_a_matching_quote(tmp_path, name):
    design, text = design_of(name), bom_csv(design_of(name))
    assert sheets.read(sheets.text_file(tmp_path, text)).prices_usd == {}
    own = sheets.text_file(tmp_path, text.replace(",listed,", ",user,"))
    listed = {x.part: x.unit_price_usd for x in design.bom if x.price_basis == "listed"}
    assert sheets.read(own).prices_usd == listed
    result = audit(design, own)
    assert {line.verdict for line in result.lines} == {"ok"}
    assert result.quotes[0].total_usd == pytest.approx(design.cost.capex_usd)


def test_the_request_asks_for_what_is_not_owned(tmp_path):
    design = design_of("owned")
    book = opened(design)
    parts = filled_in(book, 1.25)
    book.save(tmp_path / "quote.xlsx")
    assert "hgx-b200" in parts
    assert not {"hgx-h100", "qm9700"} & set(parts)
    lines = audit(design, tmp_path / "quote.xlsx").lines
    assert [(line.part, line.verdict) for line in lines] == [(part, "ok") for part in parts]


def test_a_quote_for_what_is_owned_is_surplus(tmp_path):
    design = design_of("turns")
    needed = sum(x.quantity + x.spares for x in design.bom if x.part == "qm9700")
    quote = sheets.text_file(tmp_path, f"Part,Qty,Price\nqm9700,{needed},9\nhgx-h100,4,9\n")
    result = audit(design, quote)
    found = {x.part: (x.needed, x.owned, x.verdict) for x in result.lines}
    assert found["qm9700"] == (needed - 1, 1, "surplus")
    assert found["hgx-h100"] == (0, 4, "surplus")
    assert "To buy" in audit_text(result, 80)


def test_bundled_nics_cost_extra_only_with_their_own_server(tmp_path):
    prices = {"hgx-h200": {1: 300_000, "includes": ["cx7-400"]}}
    keys = FLEETS["owned"] | {"workloads": FLEETS["owned"]["workloads"][:1], "prices": prices}
    keys |= {"existing": {"hgx-h100": 2}, "hardware": {"server": "hgx-h200"}}
    design = fabricopt.solve(fabricopt.load(keys), top=0)
    assert [each.server for each in design.compute.groups] == ["hgx-h100", "hgx-h200"]

    def nic_usd(server):
        quote = sheets.text_file(tmp_path, f"Part,Qty,Price\n{server},1,100000\n")
        return next(x.unit_price_usd for x in audit(design, quote).lines if x.part == "cx7-400")

    assert nic_usd("hgx-h100") == 0 < nic_usd("hgx-h200")


def test_the_racks_sheet_has_every_groups_servers():
    design = design_of("mixed")
    rows = [row for row in opened(design, values=True)["Racks"].values if row[8]][1:]
    for each in design.fabrics:
        held = (x.split() for row in rows for x in row[8].split(", "))
        assert sum(int(x[0]) for x in held if x[2:] == [each.server, "(node)"]) == each.nodes


@pytest.mark.system
def test_libreoffice_recomputes_the_totals_of_every_fleet(tmp_path):
    changed = opened(design_of("owned"))
    changed["Parts"]["H2"].value -= 1  # one server fewer is owned
    changed["Workloads"]["F2"].value *= 2
    books = {name: opened(design_of(name)) for name in NAMES}
    *every, changed = recomputed(tmp_path, **books, changed=changed)
    for name, book in zip(NAMES, every, strict=True):
        saved = values_of(opened(design_of(name), values=True))
        assert values_of(book) == pytest.approx(saved, abs=1e-6), name
    assert "There is nothing to buy." in (row[0] for row in every[-1][REQUEST_SHEET].values)

    design, figures = design_of("owned"), summary(changed)
    cost, more_usd = design.cost, design.bom[0].unit_price_usd
    assert figures["Total purchase price (CAPEX)"] == pytest.approx(cost.capex_usd + more_usd)
    assert figures["Support"] == pytest.approx(cost.support_usd_per_year)
    revenue_usd = cost.revenue_usd_per_year + design.workloads[0].revenue_usd_per_year
    assert figures["Revenue a year"] == pytest.approx(revenue_usd)
