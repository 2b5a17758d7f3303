"""A workload in detail: its time and memory, what it sends, and what an outage leaves of it."""

from collections.abc import Iterator

from fabricopt.design import Design
from fabricopt.design.groups import by_group, runs_side_by_side
from fabricopt.design.ranking import demand_tokens_per_s
from fabricopt.fleet.congestion_text import congestion_details
from fabricopt.fleet.day import pools_of
from fabricopt.fleet.range_text import confidence_of, run_in_full, with_range
from fabricopt.fleet.result import Outage, Performance, Pool
from fabricopt.grouping import grouped
from fabricopt.text import Facts, count, joined, number, percent

TIER_NAMES = {"gpu": "GPU memory", "host": "host memory", "storage": "storage"}
_TRAFFIC = {
    "tp": "tensor",
    "cp": "context",
    "es": "expert-shard",
    "ep": "expert",
    "dp": "data-parallel",
    "pp": "pipeline",
}


def workload_facts(design: Design) -> Facts:
    for each in design.workloads:
        yield "Workload", each.name
        own = _facts(design, pools_of(design, each), each.performance)
        yield from (("  " + label, text) for label, text in own)
    if design.pools and design.performance and not design.workloads:
        yield from _facts(design, design.pools, design.performance)


def survival_facts(design: Design) -> Facts:
    """Where the loss of a node must be survived."""
    if not (design.compute and design.performance and (down := design.performance.server_down)):
        return
    has_trays = {design.parts[each.server].get("nodes", 1) > 1 for each in design.compute.groups}
    node = " or ".join("tray" if each else "server" for each in sorted(has_trays))
    effects = []
    if len(design.workloads) > 1 and any(pool.standby for pool in design.pools):
        effects.append(f"each pool has as many standby replicas as one {node} can stop")
    elif down.replicas_lost:
        lost = (
            count(replicas, "replica" if role == "colocated" else f"{role} replica")
            for role, replicas in down.replicas_lost.items()
        )
        effects.append(f"it stops up to {' or '.join(lost)}")
    for pool in (each for each in design.pools if each.role == "training"):
        name = pool.workload if design.workloads else "the run"
        effects.append(f"{name} restarts from its checkpoint on {_spare(design, pool)}")
    if runs_side_by_side(design):
        effects.append("the loads are carried without it")
    elif design.performance.tokens_per_s != down.tokens_per_s:
        use = ", which the objective counts" * (design.objective.name != "min-cost")
        use = (
            f", which meets the demand{confidence_of(design)}"
            if demand_tokens_per_s(design)
            else use
        )
        rate = with_range(down.tokens_per_s, design.performance.assured_range)
        effects.append(f"the SLOs hold up to {rate}{use}")
    yield f"{node.partition(' ')[0].capitalize()} down", "; ".join(effects)


def _spare(design: Design, pool: Pool) -> str:
    group, server = next(x for x in by_group(design) if pool in x.pools), design.parts[pool.server]
    assert group.scale_up
    if group.scale_up.domain > server["gpus"]:
        return "a spare scale-up domain" if pool.spare_domains else "a spare node of its domain"
    if not pool.spare_domains:
        return "a spare tray of the same rack"
    return "a spare rack" if server.get("rack_system") else "a spare server"


def pool_label(pool: Pool) -> str:
    return "Layout" if pool.role == "colocated" else pool.role.capitalize()


def role_name(pool: Pool) -> str:
    return "serving" if pool.role == "colocated" else pool.role


def pool_split(pool: Pool) -> str:
    degrees = {"PP": pool.pp, "DP": pool.dp, "EP": pool.ep, "ES": pool.es, "CP": pool.cp}
    return " ".join([f"TP{pool.tp}", *(f"{name}{n}" for name, n in degrees.items() if n > 1)])


def pool_layout(design: Design, pool: Pool) -> str:
    split = pool_split(pool)
    if pool.role == "training":
        details = [
            split,
            f"batch {pool.global_batch:,} in micro-batches of {pool.micro_batch}",
            f"interleave {pool.interleave}" * (pool.interleave != 1),
            "sequence parallel" * bool(pool.sequence_parallel),
            f"{pool.recompute} recompute" * (pool.recompute != "none"),
            f"{pool.sharding} sharding" * (pool.sharding != "none"),
            f"offload {'+'.join(pool.offload)}" if pool.offload else "",
            f"overlap {'+'.join(pool.overlapped)}" if pool.overlapped else "",
            "in-network collectives" * bool(pool.in_network),
            f"{pool.idle_per_domain} idle in each domain" * bool(pool.idle_per_domain),
        ]
    else:
        details = [
            f"{pool.replicas:,} x {split}",
            f"concurrency {pool.concurrency:,}"
            + (f" (mean {number(pool.mean_concurrency)})" if pool.mean_concurrency else ""),
            "all-gather" * pool.all_gather,
            count(pool.redundant_experts, "redundant expert") if pool.redundant_experts else "",
            "overlap" * pool.overlap,
            count(pool.draft_tokens, "draft token") if pool.draft_tokens else "",
        ]
    details.append(f"{number(pool.memory_gb)} GB/GPU")
    varies = len(set(pool.replicas_by_period)) > 1
    gpus = "up to " * varies + count(pool.gpus, "GPU") + f" of {pool.server}" * bool(design.fabrics)
    day = f"; replicas by period {', '.join(map(str, pool.replicas_by_period))}" * varies
    return f"{gpus}: {', '.join(filter(None, details))}{day}"


def latencies(performance: Performance) -> str:
    def p99(ms: float | None) -> str:
        return "" if ms is None else f" (p99 {number(ms)})"

    figures = [
        ("TPOT {} ms" + p99(performance.tpot_p99_ms), performance.tpot_ms, number),
        ("TTFT {} ms" + p99(performance.ttft_p99_ms), performance.ttft_ms, number),
        ("step {} s", performance.step_time_s, number),
        ("MFU {}", performance.mfu, percent),
    ]
    return ", ".join(text.format(show(value)) for text, value, show in figures if value is not None)


def cache_hits(performance: Performance) -> str:
    """Those that are taken as given are the user's own figure."""
    cache = performance.cache
    if not (cache and cache.tiers):
        return ""
    each = ", ".join(f"{percent(x.hit_share)} in {TIER_NAMES[x.name]}" for x in cache.tiers)
    return f"cache hits {percent(cache.hit_rate)}" + f" ({each})" * (len(cache.tiers) > 1)


def _facts(design: Design, pools: list[Pool], performance: Performance) -> Facts:
    for pool in pools:
        group = next(each for each in by_group(design) if pool in each.pools)
        step_ms = sum(pool.step_ms.values())
        parts = sorted(pool.step_ms.items(), key=lambda part: -part[1])
        shares = ", ".join(f"{name} {percent(ms / step_ms)}" for name, ms in parts)
        step = f"a step takes {number(step_ms)} ms: {shares}"
        if design.fabrics or runs_side_by_side(design):  # where its role does not tell it apart
            yield pool_label(pool), pool_layout(design, pool)
            yield "  Time", step
        else:
            yield pool_label(pool), step
        uses = ", ".join(f"{use} {number(gb)}" for use, gb in pool.memory_gb_by_use.items())
        yield "  Memory", f"{number(pool.memory_gb)} GB on the fullest GPU: {uses}"
        yield "  Traffic", "; ".join(_traffic(group, pool, step_ms))
        if crossing := _across_rails(group, pool):
            yield "  Cross-rail", crossing
    if transfer := performance.kv_transfer:
        yield (
            "KV transfer",
            f"{number(transfer.mb_per_request)} MB per request, which adds "
            f"{number(transfer.added_ttft_ms)} ms to TTFT; with the model's own traffic, the "
            f"busier pool's links are in use {percent(transfer.nic_load)} of the time",
        )
    if performance.cache and (tiers := performance.cache.tiers):
        each = (
            f"{percent(x.hit_share)} in {number(x.gb)} GB of {TIER_NAMES[x.name]}" for x in tiers
        )
        yield "Prefix cache", f"of the prompt tokens, it hits {joined(list(each))}"
    if performance.nearest_run:
        yield "Nearest run", run_in_full(performance.nearest_run)
    yield from congestion_details(performance)
    for name, outage in (
        ("Leaf down", performance.leaf_down),
        ("Spine down", performance.spine_down),
    ):
        if outage:
            effects = [*_losses(outage, pools), *_left(design, outage, performance)]
            yield name, "; ".join(effects)


def _traffic(design: Design, pool: Pool, step_ms: float) -> Iterator[str]:
    placement = pool.placement or {}
    inside = [_TRAFFIC[name] for name, level in placement.items() if level == "scale-up"]
    leaving = [_TRAFFIC[name] for name, level in placement.items() if level != "scale-up"]
    (leaving if design.gbps_per_gpu else inside).extend(["KV-cache"] * bool(pool.kv_gbps_per_gpu))
    if inside:
        yield f"{joined(inside)} traffic stays in the scale-up domain"
    if not (pool.fabric_gbps_per_gpu and design.gbps_per_gpu):
        yield "nothing crosses the GPU fabric"
        return
    gbps, cabled_gbps = pool.fabric_gbps_per_gpu, design.gbps_per_gpu
    yield (
        f"{joined(leaving)} traffic takes the fabric: for each GPU, {number(gbps * step_ms / 8)} "
        f"MB a step, or {number(gbps)} of its {number(cabled_gbps)} Gb/s on average"
    )


def _across_rails(design: Design, pool: Pool) -> str | None:
    """Rings and pipelines can stay on one rail, but expert and KV-cache traffic cannot."""
    assert design.network
    if design.network.rails < 2 or not pool.fabric_gbps_per_gpu:
        return None
    experts_leave = (pool.placement or {}).get("ep", "scale-up") != "scale-up"
    anywhere_gbps = pool.fabric_gbps_per_gpu if experts_leave else pool.kv_gbps_per_gpu
    if not anywhere_gbps:
        return "none: every group can keep to one rail"
    gbps = anywhere_gbps * (1 - 1 / design.network.rails)
    way = "switches can carry it" if design.network.rails_joined else "servers must forward it"
    return f"up to {number(gbps)} Gb/s for each GPU is bound for another rail; {way}"


def _losses(outage: Outage, pools: list[Pool]) -> Iterator[str]:
    if outage.nodes_cut_off:
        yield f"it cuts off NICs in up to {count(outage.nodes_cut_off, 'node')}"
    lost = [
        f"{outage.replicas_lost[role]:,}{f' of {first.replicas:,}' * (not others)} {role}"
        for role, (first, *others) in grouped(pools, lambda pool: pool.role)
        if role in outage.replicas_lost and role != "training"
    ]
    if lost:
        yield f"replicas lost, at most: {', '.join(lost)}"
    elif not outage.replicas_lost:
        yield "no replica is lost"


def _left(design: Design, outage: Outage, performance: Performance) -> Iterator[str]:
    left, whole = outage.tokens_per_s, performance.tokens_per_s or 0
    if not left:
        yield "at worst nothing runs within the SLOs"
    elif left >= whole * (1 - 1e-9):
        yield "the SLOs hold at full load"
    else:
        yield f"the SLOs hold up to {number(left)} tokens/s, {percent(1 - left / whole)} less"
    demand = demand_tokens_per_s(design)
    if demand and not design.workloads:
        yield f"the demand is {'still' if left >= demand * (1 - 1e-9) else 'not'} met" + (
            ", by the estimate" * bool(design.margin)
        )
