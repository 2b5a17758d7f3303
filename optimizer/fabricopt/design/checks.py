"""Whether a design that was read from a file agrees with itself, as one that was solved does."""

import json
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from fabricopt.calibration.constants import embedded_calibration
from fabricopt.checkpoints.lookup import read_llm
from fabricopt.design import Design
from fabricopt.design.earlier import earlier_design
from fabricopt.design.faults import Faults, mismatch
from fabricopt.design.fleet_checks import group_faults, period_faults, reuse_faults
from fabricopt.design.groups import by_group, in_each_group, runs_side_by_side
from fabricopt.design.service_checks import service_faults
from fabricopt.errors import InputError
from fabricopt.fleet.result import Pool
from fabricopt.instance.document import from_mapping
from fabricopt.instance.fields import validate
from fabricopt.instance.keys import InstanceKeys
from fabricopt.instance.quantities import MAX_GPUS
from fabricopt.traffic.keys import mean_lengths
from fabricopt_models.hardware.parts import Part, Server, Switch
from fabricopt_models.training.layout import SWITCHES

LARGEST_COUNT = 2**31
LARGEST_FIGURE = 1e60
SMALLEST_RATE = 1e-6
MOST_PORTS = 65_536
MOST_STATION_RACKS = MOST_RACK_UNITS = 1_000
_SECTIONS = ("compute", "scale_up", "network", "plant", "performance", "cost")
_DIVISORS = ("_gbps", ".gbps", "_share", "_flops", "bytes_per_s")  # endings of keys
# No figure of a saved design depends on them.
_OPTIONAL_PART_KEYS = {"on_request", "caveat", "routing", "routing_platform", "routing_source"}
_OPTIONAL_PART_KEYS |= {"max_adaptive_gbps", "routing_licence"}
_OPTIONAL_PART_KEYS |= {"liquid_cooled", "cooling_source"}
_OPTIONAL_PART_KEYS |= {"specification", "discontinued", "discontinued_source"}
_OPTIONAL_PART_KEYS |= {"airflow", "on_busbar"}
_OPTIONAL_PART_KEYS |= {"scalable_units"}
_OPTIONAL_PART_KEYS |= {"switch_trays", "subnet_manager", "manager_port_gbps"}
_GRAPH_FIGURES = ("diameter", "mean_hops", "all_to_all_share")
_DEGREES = ("replicas", "tp", "pp", "dp", "ep", "es", "cp")
_TRAINING_KEYS: dict[str, type | UnionType] = {"dtype": str, "sequence": int}
_SERVING_KEYS: dict[str, type | UnionType] = {"dtype": str, "kv_dtype": str, "draft_tokens": int}
_SERVING_KEYS |= dict.fromkeys(
    ("input_tokens", "output_tokens", "max_context", "memory_fraction"), int | float
)
_SERVING_COUNTS = ("concurrency",)
_TRAINING_COUNTS = ("global_batch", "micro_batch", "interleave")


@cache
def reader(kind: type) -> TypeAdapter[Any]:
    """Validates data as this dataclass. It is cached because it is slow to build."""
    return TypeAdapter(kind)


def first_fault(design: Design) -> str | None:
    """Stops at the first fault, since each check relies on those before it."""
    checks = [_numbers, _instance]
    if design.status in ("optimal", "feasible"):
        checks += [_sections, _parts, _clusters, _bill, _floors, _plant, service_faults]
        checks += [_pools, _workloads, period_faults, reuse_faults, _earlier]
    return next((fault for check in checks for fault in check(design)), None)


def explained(error: ValidationError, *path: str) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, (*path, *first['loc']))) or 'its JSON'}: {first['msg']}"


def _numbers(design: Design) -> Faults:
    def within(value: Any, key: str, is_count: bool) -> Faults:
        if is_dataclass(value):
            for each in fields(value):
                counts = int in (each.type, *get_args(each.type))
                yield from within(getattr(value, each.name), f"{key}.{each.name}", counts)
        elif isinstance(value, dict | list):
            for name, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from within(item, f"{key}.{name}", is_count)
        elif isinstance(value, int | float):
            least, most = (0, LARGEST_COUNT) if is_count else (-LARGEST_FIGURE, LARGEST_FIGURE)
            if value < least or (value < 0 and key.startswith(".parts.")):
                yield f"{key[1:]}: is negative"
            elif value > most:
                yield f"{key[1:]}: is too large"
            elif key.endswith(_DIVISORS) and 0 < value < SMALLEST_RATE:
                yield f"{key[1:]}: is too small"

    return within(design, "", is_count=False)


def _instance(design: Design) -> Faults:
    """Checks the keys but not the part ids, which a later catalog may no longer have."""
    for section in "network", "facility", "economics":
        if design.instance.get(section, {}) is None:
            yield f"instance.{section}: is empty"
    if design.objective.name != design.instance.get("objective"):
        yield f"objective.name: is {design.objective.name!r}, which is not the instance's"
    try:
        validate(InstanceKeys, from_mapping(design.instance, "instance"))
        embedded_calibration(design.instance.get("calibration"))
    except InputError as error:
        yield str(error).splitlines()[0].rstrip(".")


def _sections(design: Design) -> Faults:
    return (f"{name}: Field required" for name in _SECTIONS if getattr(design, name) is None)


def _parts(design: Design) -> Faults:
    assert design.compute and design.network
    kinds: dict[str, Any] = {line.part: Part for line in design.bom}
    kinds |= {each.server: Server for each in design.compute.groups} | {
        design.compute.server: Server
    }
    networks = [
        design.network,
        *(x.network for x in design.fabrics),
        *(x.network for x in design.growth),
    ]
    kinds |= {model: Switch for each in networks for model in each.switches_by_model}
    for name, kind in kinds.items():
        if name not in design.parts:
            yield f"parts: {name} is used, but not described"
        try:
            reader(kind).validate_json(json.dumps(design.parts[name]), strict=True)
        except ValidationError as error:
            yield explained(error, "parts", name)
        present = {*design.parts[name], *_OPTIONAL_PART_KEYS}
        missing = (each.name for each in fields(kind) if each.name not in present)
        yield from (f"parts.{name}.{key}: Field required" for key in missing)


def _clusters(design: Design) -> Faults:
    if not design.fabrics:  # its own sections say more about a fault than its one group does
        yield from _servers(design)
    yield from group_faults(design)
    yield from in_each_group(design, _servers)
    yield from in_each_group(design, _links)


def _servers(design: Design) -> Faults:
    assert design.compute and design.scale_up
    compute, domain = design.compute, design.scale_up.domain
    server, by = design.parts[compute.server], f"{compute.servers:,} x {compute.server}"
    if not 0 < compute.gpus <= 2 * MAX_GPUS:  # a rack system may round the limit up
        yield f"compute.gpus: {compute.gpus:,} is not the size of a cluster"
    yield from mismatch("compute.gpus", compute.gpus, compute.servers * server["gpus"], by)
    yield from mismatch(
        "compute.nodes", compute.nodes, compute.servers * server.get("nodes", 1), by
    )
    if not domain or compute.gpus % domain:
        yield f"scale_up.domain: {domain:,} does not divide the {compute.gpus:,} GPUs"
    bought = sum(line.quantity for line in design.bom if line.part == compute.server)
    yield from mismatch("compute.servers", compute.servers, bought, "the bill")


def _bill(design: Design) -> Faults:
    assert design.cost
    for number, line in enumerate(design.bom):
        if line.owned > (pieces := line.quantity + line.spares):
            yield f"bom.{number}.owned: is {line.owned:,}, above the {pieces:,} that are needed"
        usd = (pieces - line.owned) * line.unit_price_usd
        yield from mismatch(f"bom.{number}.total_usd", line.total_usd, usd, "its count and price")
    usd = sum(line.total_usd for line in design.bom)
    if design.cost.break_even_utilization is not None and not design.cost.rental_usd_per_gpu_hour:
        yield "cost.break_even_utilization: is given without a rental price"
    yield from mismatch("cost.capex_usd", design.cost.capex_usd, usd, "the bill")


def _links(design: Design) -> Faults:
    assert design.compute and design.network and design.scale_up
    gpu = design.parts[design.compute.server]["gpu"]
    of_gpu = f"parts.{design.compute.server}.gpu"
    if "vendor" not in gpu:
        yield f"{of_gpu}.vendor: Field required"
    rates = {f"{of_gpu}.{name}": gpu[name] for name in ("bf16_flops", "memory_bytes_per_s")}
    rates |= {"scale_up.gb_s": design.scale_up.gb_s} if design.scale_up.domain > 1 else {}
    if profile := design.network.timed_as:
        names = ("gbps_per_gpu", "efficiency", "oversubscription")
        rates |= {f"network.timed_as.{name}": getattr(profile, name) for name in names}
        rates["network.timed_as.uplink_servers"] = profile.uplink_servers or 1
    if design.plant and design.plant.housing:
        housing = {key: n for key, n in vars(design.plant.housing).items() if "_per_" in key}
        housing = {key: n for key, n in housing.items() if n is not None}
        rates |= {f"plant.housing.{name}": count for name, count in housing.items()}
    yield from (f"{key}: is too small" for key, rate in rates.items() if rate < SMALLEST_RATE)
    if design.network.graph:
        absent = (name for name in _GRAPH_FIGURES if getattr(design.network, name) is None)
        yield from (f"network.{name}: Field required" for name in absent)
    for number, phase in enumerate(design.growth):
        if phase.network.switch != design.network.switch:
            yield f"growth.{number}.network.switch: is not the first phase's"
        if phase.network.switch and not phase.network.oversubscription:
            yield f"growth.{number}.network.oversubscription: Field required"
    bought = {line.part for phase in design.growth[:1] for line in phase.added}
    if design.growth and not bought >= set(design.growth[0].network.switches_by_model):
        yield "growth.0.added: lacks the switches"


def _floors(design: Design) -> Faults:
    """These checks and the next also keep a damaged file from asking for arrays of any size."""
    for number, group in enumerate(by_group(design)):
        assert group.compute and group.plant
        plant = group.plant
        floor, support = plant.floor, (plant.management_nodes + plant.storage_nodes) * (number == 0)
        for name, hosts in ("compute", group.compute.nodes), ("support", support):
            key = f"{f'fabrics.{number}' if design.fabrics else 'plant'}.floor.{name}"
            bank, least = getattr(floor, name), bool(plant.side_networks and name == "compute")
            yield from mismatch(f"{key}.nodes", bank.nodes, hosts, "the count of hosts")
            if not (bank.nodes_per_rack and least <= bank.racks_per_station <= MOST_STATION_RACKS):
                yield f"{key}: is not a way to fill racks"


def _plant(design: Design) -> Faults:
    plant = design.plant
    assert plant
    if plant.rack_units > MOST_RACK_UNITS:
        yield "plant.rack_units: is too large"
    for number, side in enumerate(plant.side_networks):
        key = f"plant.side_networks.{number}"
        sizes = (each for each in vars(side.shape).values() if not isinstance(each, bool))
        counts = side.ports_per_host, side.links_per_cage, *sizes
        if not (all(counts) and plant.side_switches_per_rack) or max(counts) > MOST_PORTS:
            yield f"{key}: is not a way to use a switch's ports"
        if side.network not in ("storage", "in-band", "out-of-band"):
            yield f"{key}.network: {side.network!r} is not a side network"
        if side.switch not in design.parts:
            yield f"parts: {side.switch} is used, but not described"


def _earlier(design: Design) -> Faults:
    if earlier := earlier_design(design):
        for check in _parts, _clusters, _floors, _plant, service_faults:
            yield from (f"reuse.earlier: {fault}" for fault in check(earlier))


def workloads_of(design: Design) -> dict[str, dict[str, Any]]:
    """The embedded instance's workloads, by the names that the pools use, with mean lengths."""
    written = design.instance.get("workloads") or [design.instance.get("workload")]
    return {
        each.get("name", ""): each | mean_lengths(each)
        for each in written
        if isinstance(each, dict)
    }


def _pool_layout(pool: Pool) -> Faults:
    counts = _TRAINING_COUNTS if pool.role == "training" else _SERVING_COUNTS
    yield from (f"{name}: is not above 0" for name in _DEGREES + counts if not getattr(pool, name))
    if pool.ep * pool.es > pool.gpus:
        yield "ep: its experts take more GPUs than the pool has"
    if pool.role == "training" and pool.idle_per_domain is None:
        yield "idle_per_domain: Field required"
    for name, choices in SWITCHES.items() if pool.role == "training" else ():
        name = "overlapped" if name == "overlap" else name
        value = getattr(pool, name)
        if (tuple(value) if isinstance(value, list) else value) not in choices:
            yield f"{name}: {value!r} is not one of its choices"


def _workload_keys(pool: Pool, workload: dict[str, Any]) -> Faults:
    """A user may leave these out or give them units, but a saved instance has plain values."""
    values = workload | (workload.get("speculative") or {"draft_tokens": 0})
    values["max_context"] = pool.max_context or workload.get("max_context")
    for key, kind in (_TRAINING_KEYS if pool.role == "training" else _SERVING_KEYS).items():
        if not isinstance(values.get(key), kind):
            yield f"{key}: is not as `solve` writes it"


def _pools(design: Design) -> Faults:
    workloads = workloads_of(design)
    for number, pool in enumerate(design.pools):
        key = f"pools.{number}"
        yield from (f"{key}.{fault}" for fault in _pool_layout(pool))
        gpus = (
            pool.replicas
            * pool.tp
            * pool.pp
            * pool.dp
            * (pool.cp if pool.role == "training" else 1)
        )
        yield from mismatch(f"{key}.gpus", pool.gpus, gpus, "its replicas and layout")
        if pool.role == "training":
            chunks, stated = pool.pp * (pool.interleave or 0), len(pool.stage_layers or ())
            yield from mismatch(f"{key}.stage_layers", stated, chunks, "pp x interleave")
        if pool.workload not in workloads:
            yield f"{key}.workload: `instance` has no workload named {pool.workload!r}"
        workload = workloads[pool.workload]
        if (workload.get("kind") == "training") != (pool.role == "training"):
            yield f"{key}.role: is {pool.role}, which its workload does not have"
        yield from (
            f"instance: {pool.workload}: {fault}" for fault in _workload_keys(pool, workload)
        )
        if not isinstance(model := design.models.get(pool.workload), dict):
            yield f"models: {pool.workload} is used, but not described"
            return
        try:
            read_llm(model, Path())
        except InputError as error:
            yield f"models.{pool.workload}: {str(error).rstrip('.')}"


def _ranges(design: Design) -> Faults:
    owners: dict[str, Any] = {"performance": design.performance}
    owners |= {f"workloads.{n}.performance": x.performance for n, x in enumerate(design.workloads)}
    owners |= {f"growth.{n}": each for n, each in enumerate(design.growth)}
    owners |= {f"alternatives.{n}": each for n, each in enumerate(design.alternatives)}
    for key, owner in owners.items():
        ends = owner.tokens_per_s_range
        if ends is not None and not (len(ends) == 2 and SMALLEST_RATE < ends[0] <= ends[1]):
            yield f"{key}.tokens_per_s_range: is not a low and a high figure"


def _workloads(design: Design) -> Faults:
    workloads = workloads_of(design)
    loaded = any(each.get("demand") or each.get("requests_per_s") for each in workloads.values())
    if runs_side_by_side(design) or (loaded and len(workloads) > 1):
        names = [each.name for each in design.workloads if each.load_tokens_per_s]
        if not loaded or names != list(workloads):
            yield "workloads: their loads are not those of `instance`"
    for number, result in enumerate(design.workloads):
        if result.performance.tokens_per_s is None:
            yield f"workloads.{number}.performance.tokens_per_s: Field required"
    yield from _ranges(design)
    for name in workloads:
        if not any(pool.workload == name for pool in design.pools):
            yield f"pools: {name} has none"
