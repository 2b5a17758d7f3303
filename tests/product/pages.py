"""Follows a page of the manual as a reader would: saves its files and runs its commands."""

import re
import runpy
import shlex
from pathlib import Path

from fabricopt.cli.main import app
from tests.paths import ROOT

FENCED = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
NAMED_FILE = re.compile(r"`([\w-]+\.\w+)`:\s*```(?:yaml|csv|python)\n(.*?)```", re.DOTALL)


def page_text(name: str) -> str:
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(text: str, language: str) -> list[str]:
    return [block for each, block in FENCED.findall(text) if each == language]


def follow(text: str) -> set[str]:
    """In the current folder. Returns the names of the files that the reader saved."""
    files = dict(NAMED_FILE.findall(text))
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")
    for line in "".join(blocks(text, "sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        if program == "python3":
            runpy.run_path(*arguments)
        else:
            assert program == "fabricopt"
            assert not app(arguments, standalone_mode=False), line
    return set(files)


def is_quoted(quote: str, output: str) -> bool:
    """As whole words, however the lines are broken."""
    words = r"\s+".join(map(re.escape, quote.split()))
    return bool(re.search(rf"(?<!\w){words}(?!\w)", output))
