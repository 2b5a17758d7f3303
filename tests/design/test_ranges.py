"""The range and the nearest measured run in every output. The run is invented."""

import json
from dataclasses import replace
from html import escape
from io import BytesIO

import pytest
from openpyxl import load_workbook

from fabricopt import InputError, load_design
from fabricopt.design.answer import answer
from fabricopt.design.details import details
from fabricopt.fleet.result import NearestRun
from fabricopt.report import report_html
from fabricopt.workbook import workbook_bytes
from tests.fleet.fleets import design_of
from tests.paths import ROOT

RUN = NearestRun(
    model="made-up-70b",
    gpu="h100",
    dtype="fp8",
    gpus=16,
    layout="2 x TP8",
    conditions="1,000 tokens in and 500 out, vLLM, TPOT 20 ms",
    tokens_per_s_per_gpu=1234.0,
    date="2026-01-02",
    source="https://github.com/owner/runs/blob/" + "0" * 40 + "/a.csv?x=1&y=<script>",
)
SAVED_WITHOUT = ROOT / "tests/fixtures/format-1/training-beside-serving.json"


def with_ranges(design):
    def ranged(each):
        ends = [12_345.0, 9_876_543.0]
        return replace(each.performance, tokens_per_s_range=ends, nearest_run=RUN)

    workloads = [replace(each, performance=ranged(each)) for each in design.workloads]
    return replace(design, performance=ranged(design), workloads=workloads)


def cells(design):
    book = load_workbook(BytesIO(workbook_bytes(design)))
    return [str(cell) for row in book["Summary"].values for cell in row]


@pytest.mark.parametrize("side_by_side", [False, True])
def test_each_workload_has_both_in_every_output(side_by_side):
    design = with_ranges(design_of("side-by-side") if side_by_side else load_design(SAVED_WITHOUT))
    screen, page, sheet = answer(design), report_html(design), cells(design)
    assert max(map(len, screen.splitlines())) <= 80
    for words in "(12,300 to 9,880,000)", "1,234 tokens/s a GPU", "(github.com/owner/runs)":
        assert " ".join(screen.split()).count(words) == 2
    assert details(design).count(RUN.source) == page.count(escape(RUN.source)) == 2
    assert RUN.source not in page
    assert page.count("12,300 to 9,880,000") >= 2
    assert sum(RUN.source in each for each in sheet) >= 2
    assert sheet.count("12345") == 3


def test_a_design_that_was_saved_without_a_range_shows_none():
    design = load_design(SAVED_WITHOUT)
    assert design.performance.tokens_per_s_range is None
    for text in answer(design), " ".join(cells(design)):
        assert "times in 10" not in text
    assert "The real figure is this close" not in report_html(design)


@pytest.mark.parametrize("ends", [[], [1.0], [2.0, 1.0], [0.0, 1.0]])
def test_a_damaged_range_gets_one_message(tmp_path, ends):
    document = json.loads(SAVED_WITHOUT.read_text())
    document["performance"]["tokens_per_s_range"] = ends
    (file := tmp_path / "design.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"performance\.tokens_per_s_range: is not a low and"):
        load_design(file)
