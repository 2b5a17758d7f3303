"""Refit the serving constants, and cross-validate them in three ways."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from fabricopt.calibration.constants import Calibration, Score
from fabricopt.calibration.fitting import FROM_GUESS, FitResult, fit
from fabricopt.calibration.rows import read_entries
from fabricopt.calibration.serving import KIND
from fabricopt.calibration.serving.classes import UNSEEN, unseen_setups_of
from fabricopt.calibration.serving.runs import RATE, MeasuredPool, ServingMeasurement
from fabricopt.fleet.published import file_text
from fabricopt.grouping import grouped
from fabricopt.serving.nearest import PublishedRun
from fabricopt_models.arrays import Bools, Floats
from fabricopt_models.serving.constants import ServingConstants
from fabricopt_models.serving.engines import NAMES
from fabricopt_models.serving.precedent import generation_of, kind_of

FILES = DEPLOYMENTS, REPLICAS, MORE_MODELS = "deployments.csv", "serving.csv", "serving_more.csv"
SETUP_FOLDS = 10
# Runs that agree in all of these differ only in layout.
CONDITIONS = (
    *("model", "gpu", "dtype", "kv_dtype", "engine", "phase"),
    *("input_tokens", "output_tokens", "concurrency", "mtp"),
)
CLEAR_GAP = 1.15
ENGINES = {str(key): name for key, name in NAMES.items()} | {"atom": "ATOM", "lmdeploy": "LMDeploy"}

Row = Mapping[str, str]
Setup = tuple[str, str, str]
Figures = dict[str, Floats]


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def setup_of(model: str, gpu: str, dtype: str) -> Setup:
    """A checkpoint's name may end in its precision, which does not make it another model."""
    return re.sub("-(fp8|nvfp4)$", "", model), gpu, dtype


def setup_of_run(run: ServingMeasurement) -> Setup:
    return setup_of(run.service.llm.name, run.links.server.gpu.id, run.service.dtype)


def _family(run: ServingMeasurement) -> str:
    """All the models whose names start with the same word, whatever their version."""
    return re.split(r"[^a-z]", run.service.llm.name)[0]


class Study:
    """All measured runs, and fits that each leave some of them out."""

    def __init__(self, data: Path, collectives: Calibration, near: Calibration | None) -> None:
        self.rows = [row | {"file": name} for name in FILES for row in read_rows(data / name)]
        entries = read_entries([data / name for name in FILES])
        self.runs = [each.run for each in entries if isinstance(each.run, ServingMeasurement)]
        assert len(self.runs) == len(self.rows), "a row is refused"
        evidence = {"collectives": collectives.evidence["collectives"]}
        self._start = replace(collectives, serving=ServingConstants(), evidence=evidence)
        self.predict, self._near = KIND.predictor(self.runs, self._start), near

    @cached_property
    def distinct(self) -> list[ServingMeasurement]:
        """The tables of replicas repeat many deployments, which must not count twice."""

        def key(run: ServingMeasurement) -> Hashable:
            tpot_ms = f"{run.measured.get('tpot_ms', 0):.5g}"
            return setup_of_run(run), run.service.input_tokens, run.service.output_tokens, tpot_ms

        whole = self.among(DEPLOYMENTS)
        known = {key(run) for run, is_whole in zip(self.runs, whole, strict=True) if is_whole}
        return [x for x, kept in zip(self.runs, whole, strict=True) if kept or key(x) not in known]

    @cached_property
    def by_layout(self) -> FitResult:
        """The fit that ships."""
        return fit(KIND, self.distinct, self._start, FROM_GUESS, near=self._near)

    @cached_property
    def by_setup(self) -> FitResult:
        return self.holding_out(setup_of_run, SETUP_FOLDS)

    @cached_property
    def layout_errors(self) -> Figures:
        return self.errors(self.by_layout, lambda run: run.group)

    @cached_property
    def setup_errors(self) -> Figures:
        return self.errors(self.by_setup, setup_of_run)

    @cached_property
    def family_errors(self) -> dict[str, Floats]:
        """Of TPOT, on each family of the later models."""
        names, later = np.array(list(map(_family, self.runs))), self.among(MORE_MODELS)
        errors = self.errors(self.holding_out(_family, len(set(names))), _family)["tpot_ms"]
        found = {str(name): errors[later & (names == name)] for name in np.unique(names[later])}
        return found | {"all": errors[later]}

    def among(self, *files: str, **cells: str) -> Bools:
        wanted = cells.items()
        return np.array([row["file"] in files and wanted <= row.items() for row in self.rows])

    def column(self, name: str) -> Floats:
        return np.array([float(row.get(name) or "nan") for row in self.rows])

    def shipped_fit(self) -> Calibration:
        """With the errors that only the other two ways of holding out can tell."""
        worst = max(self.family_errors.values(), key=lambda each: np.abs(each).mean())
        errors, tpot = {UNSEEN: worst}, self.setup_errors["tpot_ms"]
        distinct = set(map(id, self.distinct))
        places = (place for place, run in enumerate(self.runs) if id(run) in distinct)
        for name, own in grouped(places, lambda x: unseen_setups_of(self.runs[x].service.llm)):
            errors[name] = known(tpot[own])
        calibration = self.by_layout.calibration
        for name, each in errors.items():
            score = Score(rows=len(each), error=round(float(np.abs(each).mean()), 4))
            calibration.evidence["serving"].errors[name] = score
        return calibration

    def holding_out(self, key: Callable[[ServingMeasurement], Hashable], folds: int) -> FitResult:
        runs = [replace(run, group=key(run)) for run in self.distinct]
        near = self._near or self.by_layout.calibration
        return fit(KIND, runs, self._start, FROM_GUESS, folds=folds, near=near)

    def errors(self, result: FitResult, key: Callable[[ServingMeasurement], Hashable]) -> Figures:
        """Each run's relative errors, by the fit that never saw its group."""
        errors: Figures = defaultdict(lambda: np.full(len(self.runs), np.nan))
        fits = [result.without[key(run)] for run in self.runs]
        for _, places in grouped(range(len(fits)), lambda place: id(fits[place])):
            for name, values in self.predict(fits[places[0]]).items():
                measured = [self.runs[place].measured.get(name, np.nan) for place in places]
                errors[name][places] = values[places] / measured - 1
        return errors


def known(errors: Floats) -> Floats:
    return errors[~np.isnan(errors)]


def replica_errors(study: Study, errors: Figures) -> dict[str, Floats]:
    """Under each heading, those of the rows that it covers."""
    tpot, ttft, rate = errors["tpot_ms"], errors["ttft_ms"], errors[RATE]
    peer = study.column("peer_tpot_ms") / study.column("tpot_ms") - 1
    every, prefill = study.among(REPLICAS), study.among(REPLICAS, phase="prefill")
    wide = study.among(REPLICAS, phase="decode") & (study.column("gpus") >= 16)
    found = {
        "TPOT, all rows": tpot[every],
        "TPOT, the rows that aiconfigurator answers": tpot[~np.isnan(peer)],
        "aiconfigurator 0.12.0 on those rows, not fitted to such runs": peer,
        "TPOT, decode on 16 GPUs or more": tpot[wide],
        "TTFT, shared pools": ttft[every],
        "Output tokens/s": rate[every & ~prefill],
        "Prompt tokens/s, prefill pools": rate[prefill],
    }
    return {name: known(each) for name, each in found.items()}


def deployment_errors(study: Study, errors: Figures) -> dict[str, Floats]:
    pools = {"shared pools": "false", "separate pools": "true"}
    quantities = {"Tokens/s": RATE, "TPOT": "tpot_ms", "TTFT": "ttft_ms"}
    quantities |= {"p99 TPOT": "tpot_p99_ms", "p99 TTFT": "ttft_p99_ms"}
    return {
        f"{title}, {name}": known(errors[quantity][study.among(DEPLOYMENTS, disaggregated=flag)])
        for title, quantity in quantities.items()
        for name, flag in pools.items()
    }


def ordered_pairs(study: Study) -> list[bool]:
    """For each pair of layouts whose measured TPOT clearly differs: is the order predicted?"""
    rows, measured = study.rows, study.column("tpot_ms")
    predicted = measured * (1 + study.layout_errors["tpot_ms"])
    timed = np.flatnonzero(study.among(REPLICAS, MORE_MODELS) & (measured > 0)).tolist()
    return [
        bool(predicted[fast] < predicted[slow])
        for _, places in grouped(timed, lambda place: tuple(map(rows[place].get, CONDITIONS)))
        for fast, slow in combinations(sorted(places, key=measured.__getitem__), 2)
        if study.runs[fast].group != study.runs[slow].group
        and measured[slow] > CLEAR_GAP * measured[fast]
    ]


def digest(study: Study) -> str:
    """A few runs of each setup, for a design to cite: the best in each band of TPOT."""
    distinct = set(map(id, study.distinct))
    found = [
        _published(row, run)
        for row, run in zip(study.rows, study.runs, strict=True)
        if id(run) in distinct
        and RATE in run.measured
        and run.service.output_tokens <= run.service.input_tokens  # long replies add few setups
        and (run.pools[0].role == "colocated" or run.pools[1:])
    ]
    best = {
        (x.model, x.gpu, x.dtype, x.input_tokens, x.output_tokens, x.drafts, _band(x)): x
        for x in sorted(found, key=lambda each: each.tokens_per_s_per_gpu)
    }
    # A run is of no interest if one that answers sooner also delivers more.
    kept: list[PublishedRun] = []
    for _, keys in grouped(sorted(best), lambda key: key[:-1]):
        rates = [best[key].tokens_per_s_per_gpu for key in keys]
        kept += [best[key] for n, key in enumerate(keys) if rates[n] == max(rates[: n + 1])]
    return file_text(kept)


def _band(run: PublishedRun) -> int:
    return math.ceil(math.log(run.tpot_ms / 10, 2.5))


def _published(row: Row, run: ServingMeasurement) -> PublishedRun:
    service, llm, tpot_ms = run.service, run.service.llm, run.measured["tpot_ms"]
    engine = ENGINES[row["engine"]]
    return PublishedRun(
        model=row["model"].rpartition("/")[2],
        gpu=run.links.server.gpu.id,
        dtype=service.dtype,
        gpus=run.gpus,
        layout=f"{', '.join(map(_in_words, run.pools))}, {run.concurrency:,.0f} clients",
        conditions=f"{service.input_tokens:,.0f} in, {service.output_tokens:,.0f} out, "
        f"TPOT {tpot_ms:.3g} ms, {engine}{' with MTP' * bool(service.draft_tokens)}",
        tokens_per_s_per_gpu=float(f"{run.measured[RATE]:.4g}"),
        date=row.get("date", ""),
        source=row["source_url"],
        kind=kind_of(llm),
        params=round(llm.total_params),
        active_params=round(llm.active_params),
        generation=generation_of(run.links.server),
        input_tokens=service.input_tokens,
        output_tokens=service.output_tokens,
        drafts=bool(service.draft_tokens),
        tpot_ms=round(tpot_ms, 2),
    )


def _in_words(pool: MeasuredPool) -> str:
    degrees = {name.upper(): getattr(pool.layouts[0], name) for name in ("tp", "pp", "dp", "ep")}
    split = " ".join(f"{name} {n}" for name, n in degrees.items() if n > 1) or "one GPU"
    return f"{f'{pool.role} ' * (pool.role != 'colocated')}{pool.replicas} x {split}"
