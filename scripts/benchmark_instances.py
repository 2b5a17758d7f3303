"""The instances that `scripts/benchmark` times, beside the shipped ones. All are invented."""

import random

Keys = dict[str, object]

SERVED_MODELS = (
    *("deepseek-v3", "llama-3.1-8b", "llama-3.1-70b", "llama-3.1-405b"),
    *("qwen3-32b", "qwen3-30b-a3b", "qwen3-235b-a22b", "mixtral-8x7b"),
)
SERVERS = ("hgx-h100", "hgx-h200", "hgx-b200", "hgx-b300", "mi300x", "mi355x", "gb200-nvl72")
LIQUID_HALL: Keys = {"facility": {"rack_power": "150 kW"}}

_QWEN: Keys = {"model": "qwen3-235b-a22b", "dtype": "fp8"}
_RUN: Keys = {"kind": "training", "sequence": 8192}
_TRAINER: Keys = _RUN | {"global_batch": [2048, 4096], "tokens": "10T"}
EXPANSION: Keys = {
    "existing": {"hgx-h100": 64, "qm9700": 24},
    "workloads": [
        _QWEN | _TRAINER | {"name": "trainer", "demand": "2M"},
        _QWEN | {"name": "rollouts", "input_tokens": 2000, "output_tokens": 8000, "demand": "300k"},
    ],
    "hardware": {"server": ["hgx-h100", "hgx-b200", "hgx-b300"]},
    "storage": {"checkpoint_time": "60 s"},
}
# Kinds of question that are hard for the search, for the next best designs or for the diagnosis.
HARD: dict[str, Keys] = {
    "least cost of a large training demand": {
        "size": {"demand": "3M"},
        "workload": _QWEN | _TRAINER,
        "hardware": {"server": ["hgx-h200", "hgx-b200", "hgx-b300"]},
    },
    "a training demand in small racks": {
        "size": {"demand": "150k"},
        "workload": _RUN | {"model": "deepseek-v3", "dtype": "fp8", "global_batch": 512},
        "hardware": {"server": ["hgx-b200", "hgx-b300", "gb200-nvl72"]},
        "network": {"max_oversubscription": "2:1"},
        "facility": {"rack_power": "17 kW"},
    },
    "most training throughput on thin uplinks": {
        "objective": "max-throughput",
        "size": {"max_gpus": 768},
        "workload": _RUN
        | {"model": "qwen3-30b-a3b", "global_batch": 1024, "tokens": "2T"}
        | {"slo": {"time_to_train": "120 days"}},
        "hardware": {"server": ["hgx-h100", "mi325x"]},
        "network": {"max_oversubscription": "7:1", "survive": "spine"},
    },
    "no design: growth under a tight SLO": {
        "size": {"gpus": 144},
        "workload": _QWEN
        | {"input_tokens": 24000, "output_tokens": 2000, "slo": {"tpot": "4 ms", "ttft": "1 s"}},
        "hardware": {"server": ["gb200-nvl72"]},
        "network": {"max_oversubscription": "3:1", "grow_to": [288]},
    },
    "no design: too little power to train": {
        "size": {"gpus": 256, "power": "200 kW"},
        "workload": _RUN | {"model": "mixtral-8x7b", "dtype": "fp8", "global_batch": 256},
        "network": {"max_oversubscription": "7:1"},
    },
}


def fleet(seed: int, count: int = 10) -> Keys:
    """With four periods. Odd seeds have a hall that admits rack systems."""
    rng = random.Random(seed)
    workloads = [
        _load(rng, n, SERVED_MODELS[(n + seed) % len(SERVED_MODELS)]) for n in range(count)
    ]
    return {"workloads": workloads, "hardware": {"mix": 3}, **(LIQUID_HALL if seed % 2 else {})}


def seeded(seed: int) -> Keys:
    """Of each ten seeds, five serve, three train and two are fleets. Some have no design."""
    rng = random.Random(seed)
    servers = rng.sample(SERVERS, rng.randint(1, 3))
    hardware: Keys = {"server": servers} if rng.random() < 0.85 else {}
    keys: Keys = {"network": {"max_oversubscription": rng.choice(["1:1", "1:1", "2:1", "3:1"])}}
    keys |= LIQUID_HALL if {"gb200-nvl72", "mi355x"} & set(servers) else {}
    if seed % 10 >= 8:
        loads = [_load(rng, n, rng.choice(SERVED_MODELS)) for n in range(rng.randint(2, 4))]
        return keys | {"workloads": loads, "hardware": hardware | {"mix": rng.randint(1, 2)}}
    workload = _serving(rng, rng.choice(SERVED_MODELS)) if seed % 10 < 5 else _training(rng)
    return keys | {"workload": workload, "hardware": hardware} | _size(rng)


def trace(requests: int) -> str:
    rng, now_s, lines = random.Random(0), 0.0, ["timestamp,input_tokens,output_tokens"]
    for _ in range(requests):
        now_s += rng.expovariate(20)
        prompt, reply = (1 + int(rng.lognormvariate(mean, 0.7)) for mean in (7, 5))
        lines.append(f"{now_s:.3f},{prompt},{reply}")
    return "\n".join(lines)


def price_sheet(lines: int) -> str:
    """Two parts of the catalog, in a seller's list of many others."""
    rng = random.Random(0)
    others = (f"ACC-{n:05},Accessory {n},{rng.randint(20, 900)}" for n in range(lines - 2))
    known = "hgx-b200,GPU server,390000", "qm9700,Switch,30000"
    return "\n".join(["Part number,Description,Unit price", *known, *others])


def _size(rng: random.Random) -> Keys:
    """Fixed in half of them. A tenth have less power than their GPUs draw."""
    gpus = rng.choice([64, 128, 256, 512, 1024, 2048, 4096])
    fixed: list[Keys] = [{"size": {"gpus": gpus}}] * 5
    return rng.choice(
        [
            *fixed,
            {"size": {"gpus": gpus, "power": f"{gpus * 0.7:.0f} kW"}},
            {"size": {"demand": gpus * 500}},
            {"size": {"budget": gpus * 60_000}, "objective": "max-throughput"},
            {"size": {"power": f"{gpus * 2} kW"}, "objective": "max-throughput"},
            {"size": {"max_gpus": gpus}, "objective": "tokens-per-dollar"},
        ]
    )


def _serving(rng: random.Random, model: str) -> Keys:
    return {
        "model": model,
        "dtype": "fp8",
        "input_tokens": rng.choice([500, 2000, 4000, 8000]),
        "output_tokens": rng.choice([300, 600, 1000, 2000]),
        "slo": {
            "tpot": rng.choice(["20 ms", "30 ms", "50 ms"]),
            "ttft": rng.choice(["2 s", "4 s"]),
        },
    }


def _load(rng: random.Random, number: int, model: str) -> Keys:
    return _serving(rng, model) | {
        "name": f"w{number}",
        "demand": rng.choice([20_000, 50_000, 100_000, 200_000]),
        "daily_load": rng.sample([1, 0.8, 0.5, 0.3], 4),
    }


def _training(rng: random.Random) -> Keys:
    return _RUN | {
        "model": rng.choice(SERVED_MODELS),
        "dtype": rng.choice(["bf16", "fp8"]),
        "sequence": rng.choice([4096, 8192]),
        "global_batch": rng.choice([512, 1024, 2048]),
    }
