"""The result files of `vllm bench serve`, srt-slurm's sa-bench and AIPerf."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fabricopt.calibration.benchmarks.formats import runs_in
from fabricopt.errors import InputError
from fabricopt.files.reading import errors_at, read_bytes

AIPERF_FILE, SA_BENCH_FILES = "profile_export_aiperf.json", "results_concurrency_*.json"
_FIX = "Use a JSON result of `vllm bench serve --save-result`, srt-slurm's sa-bench or AIPerf."
# The gap after every token. In a large run these are gigabytes, and several times that if parsed.
_TOKEN_GAPS = re.compile(r'"itls":\s*\[[^"{}]*\]')


@dataclass(frozen=True)
class Result:
    """One run of a benchmark."""

    values: dict[str, Any]  # under the names that vLLM gives them
    path: Path
    where: str
    id: str


def holds_results(path: Path) -> bool:
    return os.path.isdir(path) or path.suffix.casefold() in (".json", ".jsonl")


def read_results(path: Path) -> list[Result]:
    """Those of a file or a folder. A folder's other files, such as logs, are passed over."""
    if not os.path.isdir(path):
        found, cause = _results(path), "not a benchmark result"
    else:
        found = [result for file in _files(path) for result in _results(file)]
        cause = "this folder holds no .json results"
    if not found:
        raise InputError(f"{path}: {cause}. {_FIX}")
    return found


def _files(folder: Path) -> list[Path]:
    files = {*folder.glob("*.json")}
    for name in (AIPERF_FILE, SA_BENCH_FILES, "benchmark-rollup.json"):
        files.update(folder.rglob(name))
    wanted = filter(_is_wanted, files or folder.rglob("*.json"))
    # In the order of their numbers, which are concurrencies.
    return sorted(wanted, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(12), str(file)))


def _is_wanted(file: Path) -> bool:
    """Each tool also writes copies and summaries, which would count a run twice."""
    if file.name == "benchmark-rollup.json":
        return not any(file.parent.rglob(SA_BENCH_FILES))
    if file.name == AIPERF_FILE:
        return file.parent.parent.name != "phases"
    return not (".pytorch." in file.name or file.name == "inputs.json" or file.name[0] == ".")


def _results(path: Path) -> list[Result]:
    with errors_at(path):
        data = read_bytes(path)
    try:
        text = _TOKEN_GAPS.sub('"itls":[]', data.decode(json.detect_encoding(data)))
        documents = list(_documents(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}). {_FIX}") from None
    with errors_at(path):
        runs = [run for document in documents for run in runs_in(document)]
    name = "/".join(path.absolute().parts[-3:-1]) if path.name == AIPERF_FILE else path.stem
    if len(runs) == 1:
        return [Result(runs[0], path, str(path), name)]
    return [
        Result(run, path, f"{path}: result {number}", f"{name}-{number}")
        for number, run in enumerate(runs, 1)
    ]


def _documents(text: str) -> Iterator[Any]:
    """vLLM's `--append-result` puts one document after another."""
    while text := text.lstrip():
        document, end = json.JSONDecoder().raw_decode(text)
        yield from document if isinstance(document, list) else [document]
        text = text[end:]
