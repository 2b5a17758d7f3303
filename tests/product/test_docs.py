"""What the manual points to exists: files, headings, functions and constraints."""

import ast
import re
from pathlib import Path

import pytest

from tests.paths import ROOT
from tests.product.test_promises import promised

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
OPTIMIZER, MODELS = ROOT / "optimizer/fabricopt", ROOT / "models/fabricopt_models"
CODE = re.compile(r"`([\w/]+\.py)(?:::(\w+))?`(?!\])")


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    assert set(PAGES) <= {target for target, _ in links(README)}


def source_of(path: str, name: str) -> str:
    """Of the function or class with this name, or else of the whole file."""
    is_model = path.startswith("models/")
    file = MODELS / path.removeprefix("models/") if is_model else OPTIMIZER / path
    text = file.read_text(encoding="utf-8")
    if not name:
        return text
    found = [
        ast.unparse(node)
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name
    ]
    assert found, f"{path} has no {name}"
    return "\n".join(found)


@pytest.mark.parametrize("name", ["formulation.md", "performance.md", "architecture.md"])
def test_the_code_that_a_page_cites_exists(name):
    cited = set(CODE.findall(prose(ROOT / "docs" / name)))
    assert cited and all(source_of(*each) for each in cited)


def test_each_constraint_and_variable_is_named_in_the_code_beside_it():
    """A table with no column for the code follows a sentence that cites it."""
    cited, checked = [], 0
    for line in prose(ROOT / "docs/formulation.md").splitlines():
        cited = CODE.findall(line) or cited
        names = re.findall(r"`(\w+)`", line.split("|")[1]) if line.startswith("| `") else []
        for name in names:
            written = "f'pinned_{name}'" if name.startswith("pinned_") else f"'{name}'"
            assert written in source_of(*cited[-1]), name
            checked += 1
    assert checked > 50


def test_the_formulation_has_every_constraint_of_the_program():
    code = "".join(file.read_text(encoding="utf-8") for file in OPTIMIZER.rglob("*.py"))
    names = re.findall(r'\.require\(\s*"(\w+)"', code)
    names += re.findall(r'yield "(\w+)"', source_of("models/network/topology/rules.py", ""))
    page = prose(ROOT / "docs/formulation.md")
    assert names and not [name for name in names if f"`{name}`" not in page]


def test_promised_commands_flags_functions_and_columns_are_in_the_manual():
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text("utf-8") for page in PAGES)))
    names = {
        name
        for subject, name in promised()
        if subject == "python" or (subject.startswith(("command", "columns")) and name.islower())
    }
    assert not names - words
