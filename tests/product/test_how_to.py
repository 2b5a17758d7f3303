"""Runs docs/how-to.md as it stands. What a section quotes must be in what its commands give."""

import re
from pathlib import Path

import pytest

from tests.product.pages import FENCED, follow, is_quoted, page_text

OPENING, *SECTIONS = re.split(r"(?m)^## ", page_text("how-to.md"))


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_an_answer_holds_what_the_page_says(
    section: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # a sweep then starts no processes
    given = follow(OPENING + section)
    output = "\n".join(capfd.readouterr())
    quotes = set(re.findall(r"`([^`]+)`", FENCED.sub("", section))) - given - {"--details"}
    assert len(quotes) >= 2
    assert not [each for each in quotes if not is_quoted(each, output)], output
