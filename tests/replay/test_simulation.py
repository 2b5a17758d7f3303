"""The simulator, with plain functions as its step times."""

import math
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest

from fabricopt_models.replay.pools import Deployment, Pool, Tier
from fabricopt_models.replay.router import Loads
from fabricopt_models.replay.runs import replay_recorded, replay_steady
from fabricopt_models.replay.simulation import Simulation
from fabricopt_models.traffic.lengths import Lengths
from fabricopt_models.traffic.stated import StatedTraffic
from tests.replay.streams import branching, poisson, stream


def per_token(seconds):
    return lambda tokens, context, busy: tokens * seconds


def a_byte_each(tokens):
    return tokens.astype(float)


SHARED = Pool(
    batch=6,
    room_bytes=1500,
    request_bytes=a_byte_each,
    step_s=lambda batch, context: 0.01 + 0.002 * batch + 1e-5 * context,
    pass_s=per_token(1e-3),
    stall_s=per_token(1e-3),
    pass_tokens=128,
)


def mixed(count, per_s, seed=0):
    rng = np.random.default_rng(seed)
    return stream(poisson(count, per_s, rng), *rng.integers(1, [[400], [60]], (2, count)))


def test_one_prompt_a_pass_is_an_m_d_1_queue():
    pool, load = Pool(pass_s=per_token(0.01), pass_tokens=100), 0.6
    requests = stream(poisson(20_000, load, np.random.default_rng(0)), 100, 1)
    outcome = Simulation(Deployment(front=pool), requests).run()
    wait_s = outcome.ttft_s - 1
    assert wait_s.mean() == pytest.approx(load / (2 * (1 - load)), rel=0.04)
    assert (wait_s < 1e-9).mean() == pytest.approx(1 - load, rel=0.02)


def test_a_batch_of_c_with_a_fixed_step_is_an_m_m_c_queue():
    servers, offered, rng = 4, 2.6, np.random.default_rng(0)
    pool = Pool(batch=servers, step_s=lambda batch, context: 1e-4)
    outputs = rng.exponential(size=20_000)
    outputs = 1 + np.ceil(1e4 * outputs / outputs.mean())  # a second each, on average
    outcome = Simulation(Deployment(front=pool), stream(poisson(20_000, offered, rng), 1, outputs))
    wait_s = outcome.run().ttft_s
    full = offered**servers / math.factorial(servers) / (1 - offered / servers)
    erlang_c = full / (full + sum(offered**n / math.factorial(n) for n in range(servers)))
    assert (wait_s > 1e-3).mean() == pytest.approx(erlang_c, rel=0.05)
    assert wait_s.mean() == pytest.approx(erlang_c / (servers - offered), rel=0.08)


def test_a_steady_state_obeys_littles_law_from_the_start():
    """Each of n requests takes a + b n a token, and n = rate x tokens x that. From an empty pool,
    so short a run of such uneven replies would fall far short of it."""
    pool = Pool(replicas=4, batch=400, step_s=lambda batch, context: 0.01 + 1e-4 * batch)
    traffic, rate = StatedTraffic(Lengths(10, 10, 10), Lengths(500, 3000, 20_000)), 48
    sample = replay_steady(Deployment(front=pool), traffic, rate, 8000)
    tokens_per_s = rate / 4 * 500
    batch = 0.01 * tokens_per_s / (1 - 1e-4 * tokens_per_s)
    assert sample.held[0] == pytest.approx(batch, rel=0.06)
    assert sample.held[0] * 4 == pytest.approx(rate * 500 * sample.tpot_s.mean(), rel=0.03)
    assert sample.tokens_per_s == pytest.approx(rate * 500, rel=0.03)


def step_by_step(pool, requests):
    """One shared replica, with no step skipped."""
    inputs, outputs = requests.input_tokens.tolist(), requests.output_tokens.tolist()
    unread, left, first_s, last_s = inputs.copy(), [n - 1 for n in outputs], {}, {}
    now_s, waiting, admitted = 0.0, list(range(len(inputs))), []
    while waiting or admitted:
        if not admitted:
            now_s = max(now_s, requests.arrival_s[waiting[0]])
        decoding, budget = [n for n in admitted if n in first_s], pool.pass_tokens
        for n in [n for n in admitted if unread[n]] + waiting[: pool.batch]:
            if n not in admitted:
                held = sum(inputs[k] + outputs[k] for k in [*admitted, n])
                is_full = len(admitted) == pool.batch or held > pool.room_bytes
                if not budget or is_full or requests.arrival_s[n] > now_s:
                    break
                admitted.append(waiting.pop(0))
            chunk = min(unread[n], budget)
            unread[n], budget = unread[n] - chunk, budget - chunk
        now_s += pool.pass_s(pool.pass_tokens - budget, 0, 1)
        if decoding:
            context = np.mean([inputs[n] + outputs[n] // 2 for n in decoding])
            now_s += pool.step_s(len(decoding), context)
        for n in [n for n in admitted if not unread[n]]:
            left[n] -= n in decoding
            first_s.setdefault(n, now_s)
            if not left[n]:
                last_s[n] = now_s
                admitted.remove(n)
    return [[times[n] for n in range(len(inputs))] for times in (first_s, last_s)]


@pytest.mark.parametrize("per_s", [0.5, 2.5, 10])
def test_skipping_steps_changes_nothing(per_s):
    requests = mixed(150, per_s)
    outcome = Simulation(Deployment(front=SHARED), requests).run()
    first_s, last_s = step_by_step(SHARED, requests)
    assert outcome.first_token_s == pytest.approx(first_s)
    assert outcome.finished_s == pytest.approx(last_s)


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(("ranks", "stages", "hold_steps"), [(1, 1, 0), (4, 1, 5), (2, 3, 0)])
def test_no_request_is_lost_and_one_seed_gives_one_result(separate, ranks, stages, hold_steps):
    pool = replace(SHARED, replicas=3, ranks=ranks, stages=stages, hold_steps=hold_steps)
    pool = replace(pool, room_bytes=700, transfer_s=lambda tokens: tokens * 1e-4)
    deployment = Deployment(
        front=pool, decode=pool if separate else None, draft_tokens=2, acceptance=0.7
    )
    requests = mixed(400, 30)
    outcome, again, other = (Simulation(deployment, requests, seed).run() for seed in (1, 1, 2))
    times = "arrival_s", "started_s", "prefilled_s", "first_token_s", "finished_s"
    assert outcome.number.tolist() == list(range(400))
    assert (np.diff([getattr(outcome, name) for name in times], axis=0) >= 0).all()
    assert 0.8 < max(outcome.peak_memory) <= 1
    assert outcome.finished_s.tolist() == again.finished_s.tolist() != other.finished_s.tolist()


def test_a_decode_pool_keeps_to_its_memory_and_its_batch():
    deployment = Deployment(front=replace(SHARED, batch=math.inf), decode=replace(SHARED, batch=5))
    outcome = Simulation(deployment, mixed(300, 20)).run()
    at_s = outcome.first_token_s[:, None]
    running = (outcome.first_token_s <= at_s) & (at_s < outcome.finished_s)
    assert 1400 < (running @ (outcome.input_tokens + outcome.output_tokens)).max() <= 1500
    assert running.sum(axis=1).max() == 5


def test_caches_queue_on_the_nic_that_they_share():
    front = Pool(replicas=3, pass_s=per_token(0.01), transfer_s=lambda tokens: tokens * 0.001)
    decode = Pool(step_s=lambda *_: 1e-6, transfer_s=lambda tokens: tokens * 0.005)
    outcome = Simulation(Deployment(front=front, decode=decode), stream([0, 0, 0], 100, 2)).run()
    assert outcome.ttft_s == pytest.approx([1.5, 2, 2.5])


def test_a_pipeline_takes_a_pass_at_each_stage():
    front = Pool(stages=4, pass_s=per_token(0.01), pass_tokens=100)
    deployment = Deployment(front=front, decode=Pool())
    outcome = Simulation(deployment, stream([0, 0, 0], [100, 100, 200], 1)).run()
    assert outcome.ttft_s == pytest.approx([1, 1.25, 1.75])


def test_drafts_yield_what_a_coin_for_each_would():
    deployment = Deployment(front=Pool(step_s=lambda *_: 1.0), draft_tokens=3, acceptance=0.7)
    tpot_s = Simulation(deployment, stream(np.arange(1000) * 1e3, 1, 301)).run().tpot_s
    kept = np.random.default_rng(0).random((1000, 300, 3)) < 0.7
    steps = ((1 + kept.cumprod(axis=2).sum(axis=2)).cumsum(axis=1) < 300).sum(axis=1) + 1
    assert tpot_s.mean() == pytest.approx(steps.mean() / 300, rel=0.01)
    assert tpot_s.std() == pytest.approx(steps.std() / 300, rel=0.1)


def test_requests_beyond_the_context_are_refused_or_cut_short():
    requests = stream([0, 1, 2, 3], [900, 990, 1000, 5000], 50)
    outcome = Simulation(Deployment(front=SHARED, longest_tokens=1000), requests).run()
    assert (outcome.refused, outcome.cut_short) == (2, 1)
    assert outcome.output_tokens.tolist() == [50, 10]
    assert Simulation(Deployment(front=SHARED), requests).run().refused == 1  # for memory


@pytest.mark.parametrize(("load", "overloaded"), [(0.95, False), (1.05, True), (20, True)])
def test_overload_is_told_from_a_long_queue(load, overloaded):
    pool = Pool(batch=10, step_s=lambda *_: 0.01)
    sample = replay_steady(Deployment(front=pool), StatedTraffic.fixed(1, 101), 10 * load, 4000)
    assert sample.is_overloaded == overloaded


def test_a_part_of_large_pools_stands_for_the_whole():
    front = Pool(replicas=3, pass_s=per_token(1e-4), pass_tokens=100)
    decode = Pool(replicas=40, batch=30, step_s=lambda batch, context: 0.01 + 1e-3 * batch)
    deployment, traffic = Deployment(front=front, decode=decode), StatedTraffic.fixed(100, 200)
    part, whole = (replay_steady(deployment, traffic, 140, count) for count in (1500, 4800))
    assert (part.replayed.back.replicas, whole.replayed.back.replicas) == (13, 40)
    assert part.tokens_per_s == pytest.approx(140 * 200, rel=0.04)
    assert part.tpot_s.mean() == pytest.approx(whole.tpot_s.mean(), rel=0.04)
    assert part.held[0] == pytest.approx(whole.held[0], rel=0.1)


@pytest.mark.parametrize(("load", "overloaded"), [(0.95, False), (1.05, True)])
def test_a_discounted_pool_carries_only_what_is_counted_on(load, overloaded):
    pool = Pool(replicas=3, discount=0.4, batch=10, step_s=lambda *_: 0.01)
    rate = load * 3 * 0.6 * 10
    sample = replay_steady(Deployment(front=pool), StatedTraffic.fixed(1, 101), rate, 6000)
    assert sample.is_overloaded == overloaded
    assert sample.requests_per_s == pytest.approx(rate, rel=0.02)


@pytest.mark.parametrize("count", [3, 20])
def test_the_router_finds_the_least_load(count):
    loads, plain, rng = Loads(count), np.zeros(count), np.random.default_rng(0)
    for number, change in rng.integers([0, -5], [count, 6], (2000, 2)).tolist():
        loads.add(number, change)
        plain[number] += change
        assert plain[loads.least()] == plain.min()


def hits_token_by_token(prompts, size):
    cache, hits = OrderedDict(), []
    for prompt in prompts:
        hits.append(next((n for n, token in enumerate(prompt) if token not in cache), len(prompt)))
        for token in reversed(prompt):
            cache[token] = cache.pop(token, None)
        while len(cache) > size:
            cache.popitem(last=False)
    return np.minimum(hits, [len(each) - 1 for each in prompts])


@pytest.mark.parametrize("seed", range(3))
def test_each_tier_is_an_lru_of_tokens(seed):
    requests, prompts = branching(300, np.random.default_rng(seed))
    tiers = (
        Tier(name="host", size_bytes=35, link_bytes_per_s=1e3),
        Tier(name="storage", size_bytes=70, link_bytes_per_s=1e3, shared_bytes_per_s=1e3),
    )
    deployment = Deployment(front=SHARED, keeps_prefixes=False, tiers=tiers)
    hits = Simulation(deployment, requests).run().hit_tokens.cumsum(axis=1)
    assert hits[:, 2].tolist() == hits_token_by_token(prompts, 35).tolist()
    assert hits[:, 3].tolist() == hits_token_by_token(prompts, 70).tolist()
    assert 0 < hits[:, 2].sum() < hits[:, 3].sum() < requests.shared_tokens.sum()


def test_gpu_memory_keeps_prefixes_in_what_requests_leave_free():
    deployment = Deployment(front=replace(SHARED, room_bytes=1000))

    def hit_after(reply):
        requests = stream([0, 10, 100], [600, 100, 700], [1, reply, 1], [-1, -1, 0], [0, 0, 600])
        return Simulation(deployment, requests).run().hit_tokens[2].sum()

    assert [hit_after(reply) for reply in (300, 500, 900)] == [600, 400, 0]


def test_restores_queue_on_their_links():
    """Those before time zero have filled the storage, which gives 100 tokens a second in all."""
    tier = Tier(name="storage", size_bytes=1e6, link_bytes_per_s=400, shared_bytes_per_s=100)
    deployment = Deployment(front=Pool(replicas=2), keeps_prefixes=False, tiers=(tier,))
    requests = stream([-2, -1, 0, 0], 101, 1, [-1, -1, 0, 1], [0, 0, 100, 100])
    assert Simulation(deployment, requests).run().ttft_s == pytest.approx([1, 2])
    own = replace(deployment, tiers=(replace(tier, shared_bytes_per_s=None),))
    assert Simulation(own, requests).run().ttft_s == pytest.approx([0.25, 0.25])


def test_the_router_follows_a_prefix_until_its_replica_is_too_busy():
    pool = replace(SHARED, replicas=8, batch=100, room_bytes=1e6)
    requests, _ = branching(200, np.random.default_rng(0))
    unlimited = np.minimum(requests.shared_tokens, requests.input_tokens - 1).sum()
    sample = replay_recorded(Deployment(front=pool), requests)
    assert sample.hit_shares[1] * requests.input_tokens.sum() > 0.9 * unlimited

    crowd = stream([0, *[10] * 80], 100, 50, [-1, *[0] * 80], [0, *[100] * 80])
    (peak_share,) = Simulation(Deployment(front=pool), crowd).run().peak_memory
    assert 10 < peak_share * 1e6 / 150 < 25  # requests on the fullest, where ten is an even share
