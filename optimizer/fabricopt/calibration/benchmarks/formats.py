"""Each benchmark's figures, under the names that `vllm bench serve` and sa-bench give them."""

from typing import Any

Run = dict[str, Any]
_ROLLUP_NAMES = {
    "max_concurrency": "concurrency",
    "completed": "completed_requests",
    "total_input_tokens": "total_input_tokens",
    "total_output_tokens": "total_output_tokens",
    "output_throughput": "throughput_toks",
    "mean_tpot_ms": "tpot_mean_ms",
    "mean_ttft_ms": "ttft_mean_ms",
}


def runs_in(document: Any) -> list[Run]:
    """Empty if the document is no result. A ValueError says what a result lacks."""
    match document:
        case {"completed": _}:
            return [document]
        case {"benchmark_type": "sa-bench", "runs": list(runs)}:
            return [_rollup(run, _at(document, "config", "model")) for run in runs]
        case {"input_config": dict(config)}:
            return [_aiperf(document, config)]
    return []


def _rollup(run: object, model: object) -> Run:
    """A line of srt-slurm's summary, benchmark-rollup.json."""
    values = {name: _at(run, key) for name, key in _ROLLUP_NAMES.items()}
    return values | {"model_id": model, "backend": "dynamo"}


def _aiperf(document: Run, config: Run) -> Run:
    def mean(metric: str, unit: str, fix: str = "Use the file as AIPerf wrote it.") -> float:
        match document.get(metric):
            case {"avg": int(value) | float(value), "unit": stated} if stated == unit:
                return value
        raise ValueError(f"{metric}: has no `avg` in {unit}. {fix}")

    if "request_count" not in document:  # it counts only those that succeeded
        return {"completed": 0}
    completed = mean("request_count", "requests")
    failed = mean("error_request_count", "requests") if "error_request_count" in document else 0
    streaming = "Run AIPerf with --streaming, and for more than one output token."
    throughput, load = mean("request_throughput", "requests/sec"), _aiperf_load(config)
    is_closed = _at(load, "concurrency") and not (_at(load, "rate") or _at(load, "request_rate"))
    return {
        "model_id": _at(config, "models", "items", 0, "name")
        or _at(config, "endpoint", "model_names", 0),
        "completed": completed,
        "num_prompts": completed + failed,
        "stopped_early": document.get("was_cancelled") or document.get("is_complete") is False,
        "max_concurrency": _at(load, "concurrency"),
        "request_rate": "inf" if is_closed else throughput,
        "request_throughput": throughput,
        "total_input_tokens": completed * mean("input_sequence_length", "tokens"),
        "total_output_tokens": completed * mean("output_sequence_length", "tokens"),
        "output_throughput": mean("output_token_throughput", "tokens/sec"),
        # AIPerf's inter-token latency is a mean of each request's own mean, as TPOT is.
        "mean_tpot_ms": mean("inter_token_latency", "ms", streaming),
        "mean_ttft_ms": mean("time_to_first_token", "ms", streaming),
    }


def _aiperf_load(config: Run) -> object:
    """The settings of the one phase that was measured. Earlier releases call them `loadgen`."""
    if not isinstance(phases := config.get("phases"), list):
        return config.get("loadgen")
    measured = [each for each in phases if not _at(each, "exclude_from_results")]
    if len(measured) > 1:
        raise ValueError("input_config.phases: it mixes several loads. Run AIPerf once for each.")
    return _at(measured, 0)


def _at(document: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            document = document[key]
    except (LookupError, TypeError):
        return None
    return document
