"""Seeded instances with percentile SLOs, and how their designs fare in further replays."""

import math
import random
from dataclasses import dataclass, replace

import fabricopt
from fabricopt.replay.saved import served_by
from fabricopt.replay.trials import replay_load

SEED = 77  # which no solve uses
FEWER, LARGE_POOL = 0.8, 10
_MODELS = ("llama-3.1-8b", "llama-3.1-70b", "gpt-oss-120b", "qwen3-235b-a22b")
TRACES = {
    "azure2023_conv.csv": (300, {"tpot_p99": "50 ms", "ttft_p99": "2 s"}),
    "azure2023_code.csv": (100, {"tpot_p90": "60 ms", "ttft_p99": "3 s"}),
    "mooncake_conversation.jsonl": (30, {"tpot_p95": "50 ms", "ttft_p99": "20 s"}),
}


def seeded(seed):
    rng = random.Random(seed)

    def length(means):
        mean = rng.choice(means)
        return rng.choice([mean, *({"mean": mean, "p99": mean * n} for n in (3, 5, 7))])

    slo = {
        f"ttft_p{rng.choice([50, 90, 95, 99, 99])}": f"{rng.choice([1, 2, 4, 8])} s",
        rng.choice(["tpot", "tpot_p50", "tpot_p90", "tpot_p99"]): f"{rng.choice([20, 30, 60])} ms",
    }
    workload = {
        "model": (model := rng.choice(_MODELS)),
        "input_tokens": length([500, 2000, 4000]),
        "output_tokens": length([150, 400, 800]),
        "requests_per_s": rng.choice([5, 40, 150, 400]),
        "prefix_reuse": rng.choice([None, None, None, "60%"]),
        "disaggregated": rng.choice([None, None, False, True]),
        "dtype": None if "oss" in model else "fp8",
        "slo": slo,
    }
    workload = {key: value for key, value in workload.items() if value is not None}
    return {"workload": workload, "hardware": {"server": rng.choice(["hgx-h200", "hgx-b200"])}}


def traced(path):
    rate, slo = TRACES[path.name]
    workload = {"model": "llama-3.1-70b", "dtype": "fp8", "trace": str(path), "slo": slo}
    return {"workload": workload | {"requests_per_s": rate}, "hardware": {"server": "hgx-b200"}}


@dataclass
class Shown:
    design: fabricopt.Design
    worst: float  # of its latencies over their bounds, at its load
    fails_with_fewer: bool | None  # at its load. None if no pool is large
    fails_at_capacity: bool | None  # the same, at all that it promises


def shown(keys):
    design = fabricopt.solve(fabricopt.load(keys), top=0, diagnose=False)
    assert design.status == "optimal"
    (served,) = served_by(design, {})
    replay = replay_load(served.workload, served.groups, served.load_per_s, seed=SEED)
    worst = math.inf if replay.overloaded else max(x.value_ms / x.limit_ms for x in replay.slo)
    if max(pool.replicas for pool in design.pools) <= LARGE_POOL:
        return Shown(design, worst, None, None)

    def cut(pool):
        is_large = pool and pool.replicas > LARGE_POOL
        return replace(pool, replicas=math.floor(FEWER * pool.replicas)) if is_large else pool

    (group,) = served.groups
    whole = group.deployment
    groups = [
        group._replace(deployment=replace(whole, front=cut(whole.front), decode=cut(whole.decode)))
    ]

    def fails(rate):
        return not replay_load(served.workload, groups, rate, count=20_000, seed=SEED).slo_met

    at_load = fails(served.load_per_s)
    return Shown(design, worst, at_load, at_load or fails(served.promised_per_s))
