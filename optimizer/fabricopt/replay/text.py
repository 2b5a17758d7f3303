"""A replay in words and tables."""

from collections.abc import Iterator
from dataclasses import asdict

from fabricopt.fleet.text import TIER_NAMES
from fabricopt.replay.judging import MOST_REFUSED
from fabricopt.replay.result import Latency, PoolReplay, Replay, WorkloadReplay
from fabricopt.replay.saved import Served
from fabricopt.text import (
    WIDTH,
    Facts,
    change,
    count,
    joined,
    labelled,
    number,
    paragraphs,
    percent,
    table,
    wrap,
)
from fabricopt_models.traffic.stated import StatedTraffic
from fabricopt_models.traffic.traffic import Traffic

CAVEAT = "A replay uses the model's step times, so it is a prediction, not a measurement."
FULL_SHARE = 0.99  # of a pool's limit on its batch
NOTABLE_RETIMING = 0.01
_TIERS = {"given": "taken as given"} | {name: f"in {x}" for name, x in TIER_NAMES.items()}


def replay_text(replay: Replay, width: int = WIDTH) -> str:
    blocks = []
    for each in replay.workloads:
        blocks += [
            wrap(verdict(each), width),
            table(latency_rows(each), "<>>>>>"),
            table(pool_rows(each), "<>>>>"),
            labelled(facts(each), width),
        ]
    return paragraphs([*blocks, wrap(CAVEAT, width)])


def verdict(replay: WorkloadReplay) -> str:
    at = f"at {number(replay.requests_per_s)} requests/s"
    if replay.overloaded:
        return (
            f"{replay.name} is overloaded {at}: its queue grows for as long as the load lasts, "
            "and so does TTFT."
        )
    if replay.refused > MOST_REFUSED * replay.requests:
        share = percent(replay.refused / replay.requests)
        return f"{replay.name} refuses {share} of the requests {at}, as too long."
    if missed := [each.key for each in replay.slo if not each.met]:
        return f"{replay.name} misses {joined([f'slo.{key}' for key in missed])} {at}."
    return f"{replay.name} {'meets its SLOs' if replay.slo else 'has no SLO, and keeps up'} {at}."


def latency_rows(replay: WorkloadReplay) -> list[list[str]]:
    def cells(latency: Latency, mark: str = "") -> list[str]:
        return ["-" if ms is None else mark + number(ms) for ms in asdict(latency).values()]

    return [
        ["Latency, ms", *asdict(replay.ttft_ms)],
        ["TTFT", *cells(replay.ttft_ms, ">" * replay.overloaded)],
        ["TPOT", *cells(replay.tpot_ms)],
    ]


def pool_rows(replay: WorkloadReplay) -> list[list[str]]:
    names_servers = len({each.server for each in replay.pools}) > 1
    rows = [["Pool", "Replicas", "Mean batch", "Wait, ms", "Peak KV"]]
    for each in replay.pools:
        limit = f" of {each.most_requests:,}" if each.most_requests else ""
        rows.append(
            [
                _role(each) + f", {each.server}" * names_servers,
                f"{each.replicas:,}",
                number(round(each.mean_requests, 2)) + limit,
                number(round(each.wait_ms, 1)),
                percent(each.peak_memory_share),
            ]
        )
    return rows


def facts(replay: WorkloadReplay) -> Facts:
    if replay.slo:
        bounds = (
            f"{each.key} {number(each.limit_ms)} ms {'met' if each.met else 'MISSED'}"
            for each in replay.slo
        )
        yield "SLOs", "; ".join(bounds)
    yield "Delivered", f"{number(replay.tokens_per_s)} output tokens/s"
    if hits := replay.cache.tiers:
        each = (f"{percent(x.hit_share)} {_TIERS[x.name]}" for x in hits)
        yield "Cache hits", f"{joined(list(each))}, of the prompt tokens"
    if replay.by_load:
        yield "Highest load", highest_text(replay)
    yield "Traffic", replay.traffic
    text = f"{count(replay.requests, 'request')}, measured over {number(replay.seconds)} s"
    if any(each.replayed < each.replicas * (1 - each.discount) - 1e-6 for each in replay.pools):
        replayed = count(sum(each.replayed for each in replay.pools), "replica")
        text += f", on {replayed} with a share of the load"
    yield "Replayed", text
    if discounted := [each for each in replay.pools if each.discount]:
        sizes = (
            f"{count(x.replicas, f'{_role(x)} replica')} as {number(x.replicas * (1 - x.discount))}"
            for x in discounted
        )
        yield "Discount", f"like the design, it counts {joined(list(sizes))}, for untried layouts"


def _role(pool: PoolReplay) -> str:
    return "shared" if pool.role == "colocated" else pool.role


def highest_text(replay: WorkloadReplay) -> str:
    assert replay.by_load
    if not (highest := replay.by_load.highest_requests_per_s):
        return "none, as it falls short even when nearly idle"
    return f"{number(highest)} requests/s, {'within the SLOs' if replay.slo else 'sustained'}"


def traffic_text(traffic: Traffic) -> str:
    if not isinstance(traffic, StatedTraffic):
        return "copies of the trace, shifted in time"
    is_fixed = all(each.p99 == each.mean for each in (traffic.inputs, traffic.outputs))
    return f"Poisson arrivals, {'all of the mean lengths' if is_fixed else 'lognormal lengths'}"


def warnings_of(replay: WorkloadReplay, served: Served) -> Iterator[str]:
    if abs(served.retimed - 1) > NOTABLE_RETIMING:
        yield (
            f"Today's model differs by {change(served.retimed, 1)} from the step times that the "
            "design was saved with, and the replay uses today's. Solve its instance again."
        )
    limit = min(each.deployment.longest_tokens for each in served.groups)
    fix = f"Solve again with a higher {served.workload.key}.max_context."
    if replay.refused:
        yield (
            f"{count(replay.refused, 'request was', 'requests were')} refused, for want of room "
            f"in the context of {limit:,.0f} tokens or in memory. The latencies leave them out. "
            + fix
        )
    if replay.cut_short:
        replies = count(replay.cut_short, "reply was", "replies were")
        yield f"{replies} cut short at the context of {limit:,.0f} tokens. {fix}"
    is_full = (
        x.most_requests and x.mean_requests > FULL_SHARE * x.most_requests for x in replay.pools
    )
    if any(is_full) and not replay.overloaded:
        yield (
            "The batches are always full, so this load is at the edge of overload, and TTFT "
            "depends on the seed and on how long the run lasts."
        )
