"""Benchmark results as serving rows. A design, or else the user, says what was measured."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fabricopt.calibration.benchmarks.deployed import Deployed, deployed_in, measured_in
from fabricopt.calibration.benchmarks.gpus import Nodes, check_gpus, pool_gpus
from fabricopt.calibration.benchmarks.results import Result, read_results
from fabricopt.calibration.records import Record
from fabricopt.errors import InputError
from fabricopt.files.cells import Cell

MOST_FAILED = 0.05  # of a run's requests; the rest then had more of the GPUs than the row says
_DEFAULTS = {"overlap": False, "kv_dtype": "bf16"}  # the engines' own
_REPLICA_COLUMNS = ("tp", "pp", "ep", "dp", "attention_dp", "cp", "phase")


def benchmark_records(path: Path, given: Mapping[str, Cell], design: Path | None) -> list[Record]:
    """A record for each result in a file or a folder. `given` holds the cells of `--set`."""
    if design and (column := next((x for x in _REPLICA_COLUMNS if x in given), None)):
        raise InputError(
            f"--set {column}: is for one replica, and --design gives a whole deployment. "
            "Name the pool, as in --set decode_tp=8."
        )
    choices = deployed_in(design) if design else []
    records = [_record(result, given, choices) for result in read_results(path)]
    if all(record.refusal for record in records):
        raise InputError(f"{records[0].where}: {records[0].refusal}")
    return records


def _record(result: Result, given: Mapping[str, Cell], choices: list[Deployed]) -> Record:
    """What vLLM's `--metadata KEY=VALUE` added to a result is read as a column."""

    def cells(values: Mapping[str, object]) -> dict[str, Cell]:
        plain = {key: each for key, each in values.items() if not isinstance(each, list | dict)}
        return {key: Cell(str(each), result.where) for key, each in plain.items()}

    values = result.values | {"id": result.id}
    record = Record(cells(values), result.where, result.path.parent, decimal_comma=False)
    if failure := _failure(record):
        return replace(record, refusal=failure)
    record = replace(record, cells={**record.cells, **cells(_figures(record))})
    deployed = measured_in(choices, result, record, given) if choices else None
    if deployed:
        record = replace(
            record,
            cells={**record.cells, **cells(deployed.columns(result)), **given},
            llm=None if "model" in given else deployed.llm,
            server=None if "gpu" in given else deployed.server,
        )
    else:
        record = replace(record, cells={**cells(_DEFAULTS), **record.cells, **given})
    check_gpus(result, record, deployed.nodes if deployed else Nodes())
    if not record.has("gpu"):
        raise record.error(
            "gpu",
            "is missing. Give the design that was measured, as in --design pod/design.json, or "
            "state the replica, as in --set gpu=h100 --set tp=8 --set dtype=fp8.",
        )
    if not record.has("decode_tp"):
        return record
    rate = record.number("output_throughput", 0, zero=True) / sum(pool_gpus(record))
    return replace(record, cells={**record.cells, **cells({"output_tokens_per_s_per_gpu": rate})})


def _failure(raw: Record) -> str | None:
    if not (completed := raw.count("completed", zero=True)):
        return "no request completed, so it measured nothing. Leave it out."
    if completed < (1 - MOST_FAILED) * (sent := raw.count("num_prompts", completed)):
        return f"only {completed:,} of {sent:,} requests completed. Run it again."
    return "it stopped before its end. Run it again." if raw.flag("stopped_early") else None


def _figures(raw: Record) -> dict[str, object]:
    completed = raw.count("completed")
    output_tokens = raw.number("total_output_tokens") / completed
    tpot_ms, ttft_ms = raw.number("mean_tpot_ms"), raw.number("mean_ttft_ms", 0, zero=True)
    concurrency = min(raw.number("max_concurrency", completed), completed)
    if raw.text("request_rate").casefold() not in ("", "inf", "infinity"):
        # Requests arrive at a set rate, so Little's law gives those in flight.
        request_s = (ttft_ms + tpot_ms * (output_tokens - 1)) / 1e3
        concurrency = min(concurrency, max(raw.number("request_throughput") * request_s, 1))
    return {
        "model": raw.text("model") or raw.text("model_id"),
        "input_tokens": raw.number("total_input_tokens") / completed,
        "output_tokens": output_tokens,
        "concurrency": concurrency,
        "tpot_ms": tpot_ms,
        "ttft_ms": ttft_ms,
    }
