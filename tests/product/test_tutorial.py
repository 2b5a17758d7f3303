"""Runs docs/tutorial.md word for word in an empty folder."""

import re
from pathlib import Path

import pytest

from tests.product.pages import blocks, follow, is_quoted, page_text


def test_each_step_prints_what_the_page_shows(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.chdir(tmp_path)
    page, output = page_text("tutorial.md"), ""
    for step in re.split(r"(?m)^## ", page):
        follow(step)
        output = capfd.readouterr().out or output  # a step may read the output of the one before
        extracts = [each for block in blocks(step, "text") for each in block.split("\n...\n")]
        assert not [each for each in extracts if not is_quoted(each, output)], output

    handed_over = re.findall(r"`(\w+\.\w+)`", page.partition("| File |")[2])
    assert handed_over and all(Path("final", name).is_file() for name in handed_over)
