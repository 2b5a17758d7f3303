"""Rules that tie several keys together."""

from collections.abc import Iterator

from fabricopt.instance.document import Document
from fabricopt.instance.hints import listed
from fabricopt.instance.keys import InstanceKeys, Objective
from fabricopt.instance.quantities import write_ratio
from fabricopt.money.result import FACILITY
from fabricopt.network.keys import NetworkKeys

_HIGHEST_LIKELY_RENT_USD = 800  # per kW and month; an estimate


def resolve_objective(keys: InstanceKeys, kept: Objective | None, document: Document) -> Objective:
    """The stated objective, else the one `kept` from before a change, else the default."""
    size = keys.size
    if any(each.load_tokens_per_s for each in keys.every_workload.values()):
        return _objective_with_loads(keys, keys.objective or kept or "min-cost", document)
    if keys.objective == "max-profit" or (kept == "max-profit" and not keys.objective):
        fix = "Give each workload a `demand` or `requests_per_s`, and a price for its tokens."
        raise document.error("objective", f"max-profit needs loads to sell. {fix}")
    if not size.says_how_much:
        raise document.error(
            "size",
            "nothing says how much to build. Give at least one of size.gpus, size.max_gpus, "
            "size.budget, size.power and size.demand, or a workload's `demand`.",
        )
    has_least_size = size.gpus is not None or size.demand_tokens_per_s is not None
    default: Objective = "tokens-per-dollar" if has_least_size else "max-throughput"
    objective = keys.objective or kept or (default if keys.every_workload else "min-cost")
    if not keys.every_workload:
        if objective != "min-cost":
            fix = "Add a `workload`, or use min-cost to size the network alone."
            raise document.error("objective", f"{objective} needs tokens to count. {fix}")
        if size.demand_tokens_per_s is not None:
            fix = "Add a `workload`, or give size.gpus to size the network alone."
            raise document.error("size.demand", f"a demand needs a model to serve. {fix}")
        if size.gpus is None:
            fix = "Add size.gpus, or a `workload`."
            raise document.error("size", f"a network alone is sized for a GPU count. {fix}")
    has_deadline = any(each.sets_least_throughput for each in keys.every_workload.values())
    if objective == "min-cost" and not has_least_size and not has_deadline:
        raise document.error(
            "objective",
            "min-cost under upper limits alone would buy nothing. Add size.gpus or size.demand, "
            "or use max-throughput.",
        )
    return objective


def _objective_with_loads(keys: InstanceKeys, name: Objective, document: Document) -> Objective:
    workloads, economics = keys.every_workload.values(), keys.economics
    if keys.size.demand_tokens_per_s:
        raise document.error("size.demand", "the workloads state their own loads. Remove this.")
    if name == "max-profit":
        own = any(each.revenue_per_million_tokens is not None for each in workloads)
        if not own and economics.revenue_per_million_tokens is None:
            fix = "Give the workloads a `revenue_per_million_tokens`."
            raise document.error("objective", f"max-profit needs a price for tokens. {fix}")
        if economics.basis != "tco":
            fix = "Remove this key, or use another objective."
            raise document.error("economics.basis", f"profit is revenue less the TCO. {fix}")
    elif name != "min-cost" and not keys.size.says_how_much:
        document.note(f"`size` sets no limit for {name}, so the loads are met at the least cost.")
    elif any(each.max_multiple for each in workloads):
        document.note("max_multiple has no effect: only max-profit sells more than a load.")
    return name


def check_fleet(keys: InstanceKeys, owns_servers: bool, is_fleet: bool, document: Document) -> None:
    """Refuses the keys that are for one cluster alone."""
    network = keys.network
    if is_fleet and (network.grow_to or network.grow_link_gbps):
        raise document.error(
            "network.grow_to" if network.grow_to else "network.grow_link_speed",
            "growth is planned for one new cluster, and not with `existing`, hardware.mix, "
            "max-profit or workloads side by side. Solve the first phase, and give its saved "
            "design as `existing` to the next.",
        )
    if keys.scale_up and (owns_servers or keys.hardware.mix > 1):
        fix = "Remove it, or else hardware.mix and the servers under `existing`."
        raise document.error("scale_up", f"this rebuilds the servers of one new cluster. {fix}")


def check_colocation(keys: InstanceKeys, document: Document) -> None:
    if (rent_usd := keys.economics.colocation) is None:
        return
    if keys.facility.cost_per_kw and "cost_per_kw" in keys.facility.model_fields_set:
        raise document.error(
            "economics.colocation",
            "this rents the space that facility.cost_per_kw builds, so it would be paid for "
            "twice. Remove one of the two, or set facility.cost_per_kw to 0.",
        )
    if rent_usd > _HIGHEST_LIKELY_RENT_USD:
        document.note(
            f"economics.colocation is taken as ${rent_usd:,.0f} per kW and month. If that is the "
            f"rent of a year, write ${rent_usd:,.0f}/kW/yr."
        )
    if rent_usd and keys.economics.basis == "capex":
        document.note("The rent does not steer this design, since economics.basis is capex.")
    if isinstance(keys.existing, dict) and FACILITY in map(str.lower, keys.existing):
        document.note("existing.facility has no effect: economics.colocation rents all the space.")


def resolve_network(network: NetworkKeys, document: Document) -> NetworkKeys:
    """Makes `oversubscription` and `max_oversubscription` agree."""
    if not (pinned := network.oversubscription):
        return network
    if "max_oversubscription" not in network.model_fields_set:
        return network.model_copy(update={"max_oversubscription": max(pinned)})
    limit = write_ratio(network.max_oversubscription)
    kept = tuple(ratio for ratio in pinned if ratio <= network.max_oversubscription)
    above = listed(write_ratio(ratio) for ratio in pinned if ratio not in kept)
    if not kept:
        raise document.error(
            "network.oversubscription",
            f"{above} is above network.max_oversubscription, {limit}. Raise or remove that limit.",
        )
    if above:
        document.note(f"network.oversubscription: left out {above}, above the limit of {limit}.")
    return network.model_copy(update={"oversubscription": kept})


def check_stored_cache(keys: InstanceKeys, network: NetworkKeys, document: Document) -> None:
    for key, each in keys.every_workload.items():
        is_pinned = getattr(each, "kv_offload", None) == ("storage",)
        if is_pinned and "storage" not in network.side_networks:
            raise document.error(
                f"{key}.kv_offload",
                "storage would have no network. Add storage to network.side_networks, or use host.",
            )


def unused_key_notes(keys: InstanceKeys) -> Iterator[str]:
    storage = keys.storage
    kinds = {each.kind for each in keys.every_workload.values()}
    if storage.checkpoint_time_s is not None and "training" not in kinds:
        yield "storage.checkpoint_time has no effect: only training writes checkpoints."
    if storage.kv_cache_hit_rate and "serving" not in kinds:
        yield "storage.kv_cache_hit_rate has no effect: only serving keeps a KV cache."
    if keys.network.survive == "server" and not kinds:
        yield "network.survive: server has no effect: there is no workload to keep running."
    promised = (
        x.load_tokens_per_s or x.sets_least_throughput for x in keys.every_workload.values()
    )
    if keys.size.deviations and not (keys.size.demand_tokens_per_s or any(promised)):
        yield (
            "size.confidence has no effect: it is the chance of meeting a demand, a load or a "
            "training deadline, and none is stated."
        )
    if storage.model_load_time_s and not kinds:
        yield "storage.model_load_time has no effect: there is no workload to load."
