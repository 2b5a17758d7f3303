"""Times many measured serving runs at once, under any constants."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby, product

import numpy as np

from fabricopt.calibration.constants import Calibration
from fabricopt.calibration.kind import Predictor
from fabricopt.calibration.serving.runs import RATE, ServingMeasurement
from fabricopt.grouping import grouped
from fabricopt_models.arrays import Floats
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.closed_loop import Load, settle_separate, settle_shared
from fabricopt_models.serving.constants import ServingConstants
from fabricopt_models.serving.generation import Generation
from fabricopt_models.serving.layout import Layouts
from fabricopt_models.serving.prefill import Prefill
from fabricopt_models.serving.service import Service
from fabricopt_models.serving.work import Work, stacked

QUANTITIES = ("tpot_ms", "ttft_ms", "tpot_p99_ms", "ttft_p99_ms", RATE)
Figures = dict[str, Floats]


def predictor(runs: Sequence[ServingMeasurement], start: Calibration) -> Predictor:
    runs = [replace(run, links=replace(run.links, constants=start.collectives)) for run in runs]
    sweeps = grouped(range(len(runs)), lambda place: _conditions(runs[place]))
    by_sweep = (place for _, places in sweeps for place in places)
    kinds = grouped(by_sweep, lambda place: tuple(pool.role for pool in runs[place].pools))
    batches = [(places, Batch([runs[place] for place in places])) for _, places in kinds]

    def predict(calibration: Calibration) -> Figures:
        found = {name: np.full(len(runs), np.nan) for name in QUANTITIES}
        for places, batch in batches:
            for name, values in batch.fastest(calibration.serving).items():
                found[name][places] = values
        return found

    return predict


class Batch:
    """Runs whose pools have the same roles. An array has an entry for each choice of layouts."""

    def __init__(self, runs: Sequence[ServingMeasurement]) -> None:
        self._runs = runs
        self._choices = [list(product(*(pool.layouts for pool in run.pools))) for run in runs]
        self._counts = np.array([len(each) for each in self._choices])
        self._roles = roles = [pool.role for pool in runs[0].pools]
        self._gpus = self._each(lambda run: run.gpus)
        self._load = Load(
            clients=self._each(lambda run: run.concurrency),
            prefill_replicas=self._each(lambda run: run.pools[0].replicas),
            decode_replicas=self._each(lambda run: run.pools[-1].replicas),
            room=self._each(lambda run: run.pools[-1].room),
        )
        self._prefill = None if roles == ["decode"] else self._work(0, prefill=True)
        self._decode = None if roles == ["prefill"] else self._work(-1, prefill=False)

    def fastest(self, fit: ServingConstants) -> Figures:
        """The figures of each run, at its choice with the most tokens/s."""
        found = self._figures(fit)
        order = np.lexsort((-found[RATE], np.repeat(np.arange(len(self._runs)), self._counts)))
        best = order[np.cumsum(self._counts) - self._counts]
        return {name: values[best] for name, values in found.items()}

    def _figures(self, fit: ServingConstants) -> Figures:
        prefill, decode, load = self._prefill, copy(self._decode), self._load
        if not decode:  # at full load, in prompt tokens
            assert prefill
            pace = Prefill(prefill, fit).pace(load.clients)
            rate = pace.requests_per_s * prefill.input_tokens / self._gpus
            return {"ttft_ms": pace.step.total_s * 1e3, RATE: rate}
        decode.acceptance = np.nan_to_num(decode.acceptance, nan=fit.usual_acceptance)
        if not prefill:
            timing = Generation(decode, None, fit).timing(load.clients)
            return {"tpot_ms": timing.tpot_s * 1e3, RATE: timing.tokens_per_s / self._gpus}
        if self._roles == ["colocated"]:
            found = settle_shared(Generation(decode, prefill, fit), load)
        else:
            found = settle_separate(Prefill(prefill, fit), Generation(decode, None, fit), load, fit)
        tail = fit.tail_tpot * fit.tail_drafts ** (decode.draft_tokens > 0)
        return {
            "tpot_ms": found.tpot_s * 1e3,
            "ttft_ms": found.ttft_s * 1e3,
            "tpot_p99_ms": found.tpot_s * tail * 1e3,
            "ttft_p99_ms": (found.ttft_s + fit.tail_wave_share * found.wave_s) * 1e3,
            RATE: found.tokens_per_s / self._gpus,
        }

    def _each(self, figure: Callable[[ServingMeasurement], float]) -> Floats:
        return np.repeat([float(figure(run)) for run in self._runs], self._counts)

    def _work(self, pool: int, *, prefill: bool) -> Work:
        works = []
        runs = zip(self._runs, self._choices, strict=True)
        for (service, links), sweep in groupby(runs, lambda each: _conditions(each[0])):
            layouts = (each[pool] for _, choices in sweep for each in choices)
            arrays = Layouts.of(layouts, links.server.gpus)
            works.append(Work(service, arrays, links, prefill=prefill))
        return stacked(works)


def _conditions(run: ServingMeasurement) -> tuple[Service, Links]:
    """Neighbouring runs that share these are counted as one array, which is far quicker."""
    return run.service, run.links
