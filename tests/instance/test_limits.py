"""Past each limit of docs/commands.md comes one message, under a cap on memory."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.instance.test_instance_files import ALIAS_BOMB

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")

MEMORY_BYTES = 2**30
# One process runs every command, since starting it takes longer than all the refusals.
CAPPED = f"""
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves address space
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_BYTES}, {MEMORY_BYTES}))
from fabricopt.cli.main import main
for arguments in json.load(sys.stdin):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as end:
        print(end.code)
"""
INSTANCES = {
    "aliases": (ALIAS_BOMB, "the limit is 20,000"),
    "long aliases": (
        f"a: &a {'x' * 30_000}\nb: &b [{'*a,' * 200}]\nc: [{'*b,' * 200}]",
        "too many values",
    ),
    "values": (f"a: [{'1,' * 400_000}]", "the limit is 20,000"),
    "nesting": ("- " * 30_000, "the limit is 20 levels"),
    "key": (f"? {'a.' * 20_000}\n: 1", "over 500 characters"),
    "gpus": ("size: {gpus: 1048584}", "at most 1,048,576"),
}


def test_input_past_a_limit_is_refused_within_the_cap(tmp_path: Path) -> None:
    causes: dict[tuple[str, ...], str] = {}
    for name, (text, cause) in INSTANCES.items():
        (tmp_path / name).write_text(text)
        causes["solve", name] = cause
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(2 * MEMORY_BYTES)  # sparse
    causes |= {("solve", "big.json"): "over 1 MB", ("model", "big.json"): "over 20 MB"}
    values = ",".join(map(str, range(1000, 2000)))
    billion_points = [f"--vary=prices.{part}={values}" for part in ("qm9700", "q3400", "sn5600")]
    causes["sweep", "network-only", *billion_points] = "over 10,000 points"

    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(list(causes)),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["2"] * len(causes), done.stderr
    messages = [line for line in done.stderr.splitlines() if not line.startswith("[")]
    for cause, message in zip(causes.values(), messages, strict=True):
        assert cause in message
