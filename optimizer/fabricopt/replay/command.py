"""`fabricopt.simulate`: a saved design's serving workloads, request by request."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fabricopt.design import Design
from fabricopt.design.file import load_design
from fabricopt.errors import InputError
from fabricopt.files.reading import FilePath, errors_at, paths_of
from fabricopt.files.writing import check_folder, json_text, write_together
from fabricopt.instance.hints import suggest
from fabricopt.replay.result import Replay, WorkloadReplay
from fabricopt.replay.saved import Served, served_by
from fabricopt.replay.text import traffic_text, warnings_of
from fabricopt.replay.trials import (
    REQUESTS,
    SEARCH_REQUESTS,
    highest_load,
    replay_load,
    replay_requests,
    with_lighter_loads,
)
from fabricopt.text import number
from fabricopt.traffic.reading import TraceFile, read_trace
from fabricopt.traffic.trace import Trace
from fabricopt_models.traffic.requests import Requests
from fabricopt_models.traffic.traced import TracedTraffic

FILES = ("simulate.json", "simulate.html")
LEAST_LOAD, MOST_LOAD = 0.001, 100_000
LEAST_REQUESTS, MOST_REQUESTS = 1000, 1_000_000


def simulate(
    design: Design | FilePath,
    *,
    trace: FilePath | None = None,
    load: float = 1.0,
    seed: int = 0,
    workload: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    requests: int = REQUESTS,
    out: FilePath | None = None,
    progress: Callable[[str], None] | None = None,
) -> Replay:
    """Replay a design's own traffic, or a `trace`, with the rate multiplied by `load`.

    `workload` picks one by name, and `overrides` tries other SLOs or lengths. About `requests`
    are generated for each workload. `out` is a folder for the figures and a page of latency
    against load, which takes more replays. Bad input raises InputError.
    """
    _check_arguments(load, seed, requests)
    if out is not None:
        check_folder(Path(out), FILES)
    label = design.name if isinstance(design, Design) else paths_of(design)[0]
    saved = design if isinstance(design, Design) else load_design(label)
    with errors_at(label):
        every = _picked(served_by(saved, overrides or {}), workload)
    file = None if trace is None else read_trace(paths_of(trace)[0])
    run = _Run(file, load, seed, requests, progress or (lambda _: None))

    found = [run.replayed(each, by_load=out is not None) for each in every]
    warnings = list(file.notes if file else ())
    for each, own in zip(every, found, strict=True):
        prefix = f"{own.name}: " * (len(every) > 1)
        warnings += [prefix + text for text in warnings_of(own, each)]
    result = Replay(name=saved.name, load=load, seed=seed, workloads=found, warnings=warnings)
    if out is not None:
        from fabricopt.report.replay import replay_html

        contents = json_text(result.to_dict()), replay_html(result, saved)
        write_together(Path(out), dict(zip(FILES, contents, strict=True)))
    return result


@dataclass(frozen=True)
class _Run:
    file: TraceFile | None
    load: float
    seed: int
    count: int
    progress: Callable[[str], None]

    def replayed(self, served: Served, *, by_load: bool) -> WorkloadReplay:
        workload, groups, seed = served.workload, served.groups, self.seed
        rate = served.load_per_s or served.promised_per_s
        source = "its load" if served.load_per_s else "what the design promises"
        guess = served.promised_per_s * workload.output_tokens
        recorded = self.file and self._recorded(self.file)
        if self.file and (by_load or not recorded):  # its busiest stretch stands for it
            traffic = Trace.of(self.file).traffic
            workload, rate = replace(workload, traffic=traffic), traffic.requests_per_s
            source = f"the rate of {self.file.name}"
        times = f"{number(self.load)} times " * (self.load != 1)

        self.progress(f"Replaying {workload.name}")
        if self.file and recorded:
            found = replay_requests(workload, groups, recorded, seed=seed)
            text = f"{self.file.name} from end to end, at {times}its own rate"
        else:
            found = replay_load(workload, groups, rate * self.load, count=self.count, seed=seed)
            text = f"{times}{source}, in a steady state: {traffic_text(workload.traffic)}"
        if served.has_standby:
            text += "; the standby replicas are down"
        if not by_load:
            return replace(found, traffic=text)

        self.progress(f"Looking for the highest load of {workload.name}")
        # A recorded trace's mean rate is no steady load to compare with.
        known = [] if recorded else [found]
        guess /= workload.output_tokens
        count = self.count * SEARCH_REQUESTS // REQUESTS
        curve = highest_load(workload, groups, guess, count=count, seed=seed, known=known)
        curve = with_lighter_loads(workload, groups, curve, count=count, seed=seed)
        return replace(found, traffic=text, by_load=curve)

    def _recorded(self, file: TraceFile) -> Requests | None:
        """The whole trace, with copies laid over it, unless that makes too many requests."""
        whole = file.requests
        if self.load == 1:
            return whole if len(whole) <= MOST_REQUESTS else None
        if not (seconds := float(whole.arrival_s[-1])):
            raise InputError(f"--load: {file.name} has no rate, as its requests have one time.")
        if self.load * len(whole) > min(max(self.count, 2 * len(whole)), MOST_REQUESTS):
            return None
        traffic = TracedTraffic.of(whole)
        return traffic.requests(self.load * traffic.requests_per_s, seconds=seconds, seed=self.seed)


def _picked(every: list[Served], name: str | None) -> list[Served]:
    names = [each.workload.name for each in every]
    if name is not None and name not in names:
        raise InputError(f"--workload: it serves no '{name}'. {suggest(name, names)}")
    return [each for each in every if name in (None, each.workload.name)]


def _check_arguments(load: float, seed: int, requests: int) -> None:
    if not LEAST_LOAD <= load <= MOST_LOAD:
        raise InputError(
            f"--load: {load:g} is not a factor from {LEAST_LOAD} to {MOST_LOAD:,}. "
            "For 20% more requests, write 1.2."
        )
    if seed < 0:
        raise InputError(f"--seed: {seed} is negative. Give a whole number, like 1.")
    if not LEAST_REQUESTS <= requests <= MOST_REQUESTS:
        raise InputError(
            f"--requests: {requests:,} is not from {LEAST_REQUESTS:,} to {MOST_REQUESTS:,}. "
            f"Leave it out for {REQUESTS:,}."
        )
