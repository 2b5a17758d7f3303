"""Properties of the serving model on seeded random cases, and the effects that rank layouts."""

import random
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pytest

from fabricopt.calibration.constants import shipped
from fabricopt.catalog.catalog import load_catalog
from fabricopt.checkpoints.lookup import catalog_llms
from fabricopt_models.arrays import Floats
from fabricopt_models.fitted import bounds_of
from fabricopt_models.hardware.parts import Server
from fabricopt_models.llm.checkpoint import PARTS, USUAL_FORMATS
from fabricopt_models.network.collectives import Links
from fabricopt_models.network.topology.profile import Profile
from fabricopt_models.serving.engines import broken_rules
from fabricopt_models.serving.layout import Layout, Layouts, Role
from fabricopt_models.serving.menu import spare_tp
from fabricopt_models.serving.replica import Replica
from fabricopt_models.serving.service import BYTES, Service
from fabricopt_models.serving.setting import Setting
from fabricopt_models.serving.weights import layer_params
from tests.network.profiles import congesting, improvements

SERVERS = {server.id: server for server in load_catalog().of_kind(Server)}
LLMS = catalog_llms()
ROLES: tuple[Role, ...] = ("colocated", "prefill", "decode")
IDEAL = Profile.ideal(400)
OVERSUBSCRIBED = replace(IDEAL, oversubscription=4, uplink_servers=1)
seeded = pytest.mark.parametrize("seed", range(30))


@cache
def valid_layouts(model: str) -> list[Layout]:
    degrees = product((1, 2, 8, 16), (1, 2, 5), (1, 2, 8, 32), (1, 2, 8), (False, True))
    layouts = (
        Layout(tp, pp, dp, tp * dp // es if LLMS[model].experts else 1, es, overlap, all_gather, cp)
        for tp, pp, dp, es, overlap in degrees
        for all_gather in {False, dp > 1 and es == 1}
        for cp in {1, spare_tp(LLMS[model], tp)}
        if es <= tp * dp
    )
    setting = Setting.of(LLMS[model], "bf16", "bf16", False, SERVERS["hgx-h200"])

    def splits_evenly(layout: Layout) -> bool:
        broken = {rule.name for rule in broken_rules(setting, {"colocated": layout})}
        return not broken & {"degrees", "heads", "whole-blocks", "redundant-experts"}

    return list(filter(splits_evenly, layouts))


def any_fit(rng: random.Random, fit: Any) -> Any:
    """The shipped one, or any that a calibration may hold."""
    drawn = {name: rng.uniform(low, high) for name, (low, high, _) in bounds_of(fit).items()}
    return rng.choice([fit, replace(fit, **drawn)])


@cache
def random_replica(seed: int, role: Role) -> Replica:
    rng = random.Random(seed)
    model, server = rng.choice(list(LLMS)), rng.choice(list(SERVERS.values()))
    service = Service(
        llm=LLMS[model],
        dtype=rng.choice([*USUAL_FORMATS, LLMS[model].checkpoint.dtype]),
        kv_dtype=rng.choice(list(BYTES)),
        input_tokens=round(2 ** rng.uniform(0, 16)),
        output_tokens=round(2 ** rng.uniform(0, 13)),
        prefix_hit_rate=rng.choice([0, 0, 0.9]),
        draft_tokens=rng.choice([0, 0, 3]),
        acceptance=rng.random(),
        constants=any_fit(rng, shipped().serving),
    )
    profile = Profile(
        gbps_per_gpu=rng.choice([25, 100, 400, 800]),
        protocol=rng.choice(["infiniband", "ethernet"]),
        switch_hops=2 * rng.randint(1, 3) - 1,
        rails_joined=rng.random() < 0.5,
    )
    profile = congesting(profile, rng)
    layouts = Layouts.of(valid_layouts(model), server.gpus)
    links = Links(server, profile, any_fit(rng, shipped().collectives))
    return Replica(service, layouts, links, role)


def concurrencies(replica: Replica) -> Floats:
    """A row for each number of requests per attention rank, and a column for each layout."""
    per_rank: Floats = np.r_[1:12, 31:34, 63:66, 255:258, 1023:1025].astype(float)
    return np.outer(per_rank, replica.layouts.dp)


def at_most(low: Floats, high: Floats) -> bool:
    return bool((low <= high * (1 + 1e-12)).all())


@seeded
@pytest.mark.parametrize("role", ["colocated", "decode"])
def test_latency_and_throughput_never_fall_as_concurrency_rises(seed: int, role: Role) -> None:
    replica = random_replica(seed, role)
    timing = replica.timing(concurrencies(replica))
    for values in timing.tpot_s, timing.ttft_s, timing.tokens_per_s:
        assert at_most(values[:-1], values[1:])


@seeded
@pytest.mark.parametrize("role", ROLES)
def test_a_faster_fabric_is_never_worse(seed: int, role: Role) -> None:
    slow = random_replica(seed, role)
    profile, batch = slow.links.profile, concurrencies(slow)
    assert profile
    ttft_limits_s = (0.3, 5, np.inf) if role == "prefill" else (np.inf,)
    slow_timings = {limit_s: slow.timing(batch, limit_s) for limit_s in ttft_limits_s}
    for faster in (
        Profile.ideal(profile.gbps_per_gpu),
        Profile.ideal(2 * profile.gbps_per_gpu),
        *random.Random(seed).sample(list(improvements(profile).values()), 3),
    ):
        fast = Replica(slow.service, slow.layouts, replace(slow.links, profile=faster), role)
        assert at_most(slow.kv_limit_tokens_per_s, fast.kv_limit_tokens_per_s)
        for ttft_limit_s, before in slow_timings.items():
            after = fast.timing(batch, ttft_limit_s)
            assert at_most(before.tokens_per_s, after.tokens_per_s)
            assert at_most(after.tpot_s, before.tpot_s)
            # A prefill replica spends what it gains on more load, up to the limit.
            allowed_s = np.maximum(before.ttft_s, ttft_limit_s if role == "prefill" else 0)
            assert at_most(after.ttft_s, allowed_s)


@seeded
@pytest.mark.parametrize("role", ROLES)
def test_more_scale_up_or_memory_bandwidth_never_slows_a_step(seed: int, role: Role) -> None:
    slow = random_replica(seed, role)
    server, batch = slow.links.server, concurrencies(slow)
    gpu = replace(server.gpu, memory_bytes_per_s=1.5 * server.gpu.memory_bytes_per_s)
    wider = replace(server, scale_up_bytes_per_s=1.5 * server.scale_up_bytes_per_s)
    for faster in wider, replace(server, gpu=gpu):
        fast = Replica(slow.service, slow.layouts, replace(slow.links, server=faster), role)
        assert at_most(fast.timing(batch).step.total_s, slow.timing(batch).step.total_s)


@seeded
@pytest.mark.parametrize("role", ROLES)
def test_no_prediction_beats_the_roofline(seed: int, role: Role) -> None:
    replica = random_replica(seed, role)
    service, layouts, gpu = replica.service, replica.layouts, replica.links.server.gpu
    llm, timing = service.llm, replica.timing(concurrencies(replica))
    params = llm.active_params - llm.embedding_params - llm.other_params

    prompt_tokens = service.input_tokens * (1 - service.prefix_hit_rate) / service.output_tokens
    tokens = {"prefill": prompt_tokens, "decode": 1, "colocated": prompt_tokens + 1}[role]
    peak = max(gpu.flops(service.stored[part].arithmetic(gpu)) for part in PARTS)
    assert at_most(timing.tokens_per_s * tokens * 2 * params, layouts.gpus * peak)

    # A token meets the stages in turn, so only one stage's GPUs read for it at a time.
    weight_bytes = params * min(service.stored[part].bytes_per_param for part in PARTS)
    read_s = weight_bytes / (layouts.tp * layouts.dp * gpu.memory_bytes_per_s)
    assert at_most(read_s, timing.step.total_s)
    if experts := llm.experts:  # and a batch reads every expert that uniform routing touches
        untouched = (1 - experts.top_k / experts.count) ** (concurrencies(replica) / layouts.pp)
        routed_bytes = llm.routed_params * (1 - untouched) * service.stored.experts.bytes_per_param
        stage_rate = layouts.tp * layouts.dp * gpu.memory_bytes_per_s
        assert at_most(routed_bytes / stage_rate, timing.step.total_s)


def replica_of(
    model: str, role: Role, *degrees: tuple[int, int, int, int, int], profile: Profile = IDEAL
) -> Replica:
    service = Service(llm=LLMS[model], dtype="fp8", input_tokens=4000, output_tokens=1000)
    service = replace(service, constants=shipped().serving)
    layouts = Layouts.of([Layout(*each, overlap=False) for each in degrees], 8)
    return Replica(
        service, layouts, Links(SERVERS["hgx-h200"], profile, shipped().collectives), role
    )


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("slower", [Profile.ideal(100), OVERSUBSCRIBED])
def test_expert_traffic_feels_the_fabric_once_it_leaves_a_server(
    role: Role, slower: Profile
) -> None:
    fast_s, slow_s = (
        replica_of("deepseek-v3", role, (1, 1, 8, 8, 1), (1, 1, 64, 64, 1), profile=profile)
        .timing(np.array([8.0, 64.0]) * 64)
        .step.total_s
        for profile in (IDEAL, slower)
    )
    assert slow_s[0] == fast_s[0]
    assert slow_s[1] > 1.3 * fast_s[1]


@pytest.mark.parametrize("slower", [Profile.ideal(100), OVERSUBSCRIBED])
def test_kv_transfer_feels_the_fabric(slower: Profile) -> None:
    fast, slow = (
        replica_of("llama-3.1-70b", "prefill", (2, 1, 1, 1, 1), profile=profile)
        for profile in (IDEAL, slower)
    )
    assert fast.kv_limit_tokens_per_s == pytest.approx(4 * slow.kv_limit_tokens_per_s)
    cache_bytes = 4000 * 80 * 2 * 8 * 128 * 2 / 2  # on each of the two GPUs
    delay_s = slow.timing(np.ones(1), 0).ttft_s - fast.timing(np.ones(1), 0).ttft_s
    assert delay_s >= cache_bytes / 12.5e9 - cache_bytes / 50e9


@pytest.mark.parametrize(("role", "concurrency"), [("decode", 4096), ("prefill", 8)])
def test_whole_experts_beat_shards_at_large_batches(role: Role, concurrency: float) -> None:
    replica = replica_of("deepseek-v3", role, (1, 1, 8, 8, 1), (1, 1, 8, 4, 2), (1, 1, 8, 1, 8))
    whole, halves, eighths = replica.timing(np.full(3, concurrency)).tokens_per_s
    assert whole > halves > eighths


def test_whole_experts_beat_shards_across_two_servers() -> None:
    replica = replica_of("deepseek-v3", "decode", (1, 1, 16, 16, 1), (1, 1, 16, 8, 2))
    whole, halves = replica.timing(np.full(2, 16 * 128.0)).tokens_per_s
    assert whole > halves


def test_a_pipeline_prefills_less_per_gpu_than_one_stage() -> None:
    replica = replica_of("llama-3.1-70b", "prefill", (1, 1, 1, 1, 1), (1, 2, 1, 1, 1))
    one, two = replica.timing(replica.layouts.pp, 2).tokens_per_s / replica.layouts.gpus
    assert two < one


@pytest.mark.parametrize(
    ("model", "copied_params"),
    [
        ("deepseek-v3", 61 * 7168 * (1536 + 512 + 64) + 58 * 7168 * 256),  # MLA down, routers
        ("llama-3.1-70b", 80 * 8192 * 2 * 128),  # one KV head
    ],
)
def test_tensor_parallelism_copies_what_it_cannot_split(model: str, copied_params: int) -> None:
    llm, tp = LLMS[model], np.array([16.0, 32.0])
    at_16, at_32 = sum(params for _, params in layer_params(llm, llm.checkpoint, tp))
    assert 2 * at_32 - at_16 == pytest.approx(copied_params)


def test_overlap_costs_time_at_a_small_batch_and_saves_it_at_a_large_one() -> None:
    plain = replica_of("deepseek-v3", "decode", (1, 1, 64, 64, 1))
    layouts = replace(plain.layouts, overlap=np.ones(1))
    overlapped, batches = (
        Replica(plain.service, layouts, plain.links, "decode"),
        np.r_[2.0, 256] * 64,
    )
    before, after = plain.timing(batches).step, overlapped.timing(batches).step
    assert list(after.total_s < before.total_s) == [False, True]
    assert (after.exposed_s < before.exposed_s)[1]


def test_the_cache_has_room_for_each_request_s_full_length() -> None:
    memory = replica_of("llama-3.1-70b", "decode", (2, 1, 1, 1, 1)).memory
    uses = memory.bytes_by_use(np.array([8.0]))
    assert uses["KV cache"] == pytest.approx(8 * 5000 * 80 * 2 * 8 * 128 * 2 / 2)


def decoding(
    model: str, tokens: int, layout: Layout, server: str = "hgx-b200", **keys: Any
) -> Replica:
    llm, links = LLMS[model], Links(SERVERS[server], IDEAL, shipped().collectives)
    keys = {"dtype": llm.checkpoint.dtype, "constants": shipped().serving} | keys
    service = Service(llm=llm, input_tokens=tokens, output_tokens=1, **keys)
    return Replica(service, Layouts.of([layout], 8), links, "decode")


TP8 = Layout(8, 1, 1, 1, 8, overlap=False)


def test_splitting_a_cache_pays_for_long_requests_and_not_for_short_ones() -> None:
    def step_s(tokens: int, cp: int) -> float:
        return (
            decoding("deepseek-v3", tokens, TP8._replace(cp=cp)).timing(np.array([16.0])).tpot_s[0]
        )

    assert step_s(128_000, 8) < step_s(128_000, 1)
    assert step_s(1000, 8) > step_s(1000, 1)


def test_a_recurrent_state_is_split_by_tp_and_kept_for_each_draft() -> None:
    state_bytes = 47_185_920 * 4 + 1_658_880 * 2  # in FP32, and its convolution in BF16
    cache_bytes = 1000 * 15_360 * 2 / 2  # it has two KV heads
    plain, drafting = (
        decoding("qwen3.5-397b-a17b", 999, TP8, draft_tokens=n).memory.request_bytes for n in (0, 3)
    )
    assert plain == pytest.approx(cache_bytes + state_bytes / 8)
    assert drafting == pytest.approx(cache_bytes + 5 * state_bytes / 8)  # and four being checked


def test_widened_weights_are_read_narrow_and_multiplied_wide() -> None:
    def experts_s(dtype: str, requests: float) -> float:
        replica = decoding(
            "qwen3-235b-a22b", 100, TP8._replace(ep=8, es=1), "hgx-h200", dtype=dtype
        )
        return replica.timing(np.array([requests])).step.experts_s[0]

    assert experts_s("int4", 32) < experts_s("bf16", 32)
    assert experts_s("int4", 32_000) > experts_s("fp8", 32_000)
