"""The keys that can make an instance infeasible, and how each is lifted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from fabricopt.chance import EVEN
from fabricopt.diagnose.closer import Closer, closer_degree, closer_speed
from fabricopt.diagnose.requirement import TIME, TOKEN_RATE, Requirement, Scale, whole
from fabricopt.errors import InputError
from fabricopt.fleet.workload import Workload
from fabricopt.growth.requirements import growth_requirements, in_every_phase
from fabricopt.instance import quantities as q
from fabricopt.instance.instance import Instance
from fabricopt.instance.keys import MOST_MIX
from fabricopt.network.figures import network_figures
from fabricopt.network.keys import SWITCHED_TOPOLOGIES
from fabricopt.plan import Plan
from fabricopt.problem import Problem
from fabricopt.serving.requirements import serving_requirements
from fabricopt.serving.workload import Serving
from fabricopt.training.requirements import training_requirements
from fabricopt_models.hardware.parts import Server, Switch


def _network(
    key: str, field: str | None = None, unit: str = "", closer: Closer | None = None
) -> Requirement:
    def value_in(_: Problem, plan: Plan) -> object:
        cluster = max(plan.clusters, key=lambda each: (bool(each.fabric), each.gpus))
        value = getattr(network_figures(cluster), field or key)
        return f"{value:.6g}{unit}" if unit and value else value

    return Requirement(f"network.{key}", f"network.{key}", value_in=value_in, closer=closer)


def _servers_bought(problem: Problem, plan: Plan) -> str:
    bought = (x for x in plan.clusters if x.servers > problem.existing.of(x.server))
    ids = [each.server.box.id for each in list(bought) or [plan.cluster]]
    return ids[0] if len(ids) == 1 else f"[{', '.join(ids)}]"


_SCALE_UP: dict[str, Callable[[Problem, Plan], object]] = {
    "bandwidth": lambda _, o: f"{o.cluster.server.scale_up_bytes_per_s / 1e9:g} GB/s",
    "domain": lambda _, o: o.cluster.server.gpus,
    "topology": lambda _, o: o.cluster.server.scale_up_topology,
}
GPUS = Requirement("size.gpus", "A size of", unit=" GPUs")
MIX = Requirement("hardware.mix", "A server mix of", default=1)

CONFIDENCE = Requirement(
    "size.confidence",
    "A confidence of",
    Scale(lambda text: 100 * q.CONFIDENCE.read(text), lambda x: f"{x:.6g}%", 100 * EVEN),
)

# In the order in which they are lifted to find a conflict. A workload's go first, so that a model
# that does not fit in memory is never blamed on an SLO.
REQUIREMENTS = (
    Requirement("storage.model_load_time", "A model load time of", TIME),
    Requirement("storage.checkpoint_time", "A checkpoint time of", TIME),
    CONFIDENCE,
    Requirement("size.demand", "A demand of", TOKEN_RATE, unit=" tokens/s"),
    Requirement(
        "network.max_oversubscription",
        "An oversubscription of at most",
        Scale(q.read_ratio, lambda x: f"{x:.6g}:1", 31),
        lifted="31:1",
    ),
    Requirement("network.min_spines", "network.min_spines", Scale(q.NUMBER.read, whole, 1, True)),
    Requirement(
        "network.reserved_ports", "network.reserved_ports", Scale(q.NUMBER.read, whole, 0, True)
    ),
    Requirement("storage.fabric", "storage.fabric", value_in=lambda *_: "null"),
    Requirement("network.media", "network.media", value_in=lambda *_: "any"),
    Requirement("network.survive", "Surviving the loss of a", value_in=lambda *_: "null"),
    _network("routing"),
    _network("oversubscription", unit=":1"),
    *map(_network, ("cores", "spines", "leaves")),
    *(_network(key, closer=closer_degree) for key in ("rails", "planes")),
    _network("uplink_speed", "uplink_gbps", "G", closer_speed),
    _network("link_speed", "link_gbps", "G", closer_speed),
    _network("protocol"),
    _network("tiers", closer=closer_degree),
    Requirement("network.spine_switch", "network.spine_switch", value_in=lambda *_: "null"),
    *map(_network, ("topology", "switch")),
    Requirement("facility.cooling", "Cooling by", value_in=lambda *_: "liquid"),
    Requirement(
        "facility.rack_power",
        "A rack power of",
        Scale(q.POWER.read, lambda x: f"{x / 1000:.6g} kW", 1e6),
        lifted="1 MW",
    ),
    Requirement(
        "facility.rack_units", "A rack height of", Scale(q.RACK_UNITS.read, whole, 100, True)
    ),
    *(
        Requirement(f"scale_up.{key}", f"scale_up.{key}", value_in=value_in)
        for key, value_in in _SCALE_UP.items()
    ),
    Requirement("hardware.server", "The server", value_in=_servers_bought),
    MIX,
    Requirement(
        "size.power",
        "A power limit of",
        Scale(q.POWER.read, lambda x: f"{x / 1000:.10g} kW", 1e11),
        used_by=lambda plan: plan.bill.outlay.power_w,
    ),
    Requirement(
        "size.budget",
        "A budget of",
        Scale(q.USD.read, lambda x: f"${x:,.0f}", 1e13),
        used_by=lambda plan: plan.bill.outlay.capex_usd,
    ),
    Requirement("size.max_gpus", "A GPU limit of", Scale(q.GPUS.read, whole, q.MAX_GPUS, True)),
    GPUS,
)

_SIZE_FIELDS = {
    "size.gpus": "gpus",
    "size.max_gpus": "max_gpus",
    "size.budget": "budget_usd",
    "size.power": "power_w",
    "size.demand": "demand_tokens_per_s",
}


def given_requirements(instance: Instance) -> list[Requirement]:
    own = [x for n in range(len(instance.workloads)) for x in _workload_requirements(instance, n)]
    # Where the objective scales the loads, they only say how the workloads share the fleet.
    loads = [each for each in own if each.is_load and not instance.scales_loads]
    others = [each for each in own if not each.is_load]
    general = (_mix(instance) if each is MIX else each for each in REQUIREMENTS)
    every = (*growth_requirements(instance), *others, *loads, *filter(None, general))
    given = [each for each in every if each.asked(instance) is not None]
    given = [
        replace(each, lifted=wider) if (wider := _wider(instance, each.key)) else each
        for each in given
    ]
    return [in_every_phase(each) for each in given] if instance.network.grow_to else given


def _mix(instance: Instance) -> Requirement | None:
    """For a fleet with more models on offer than it may buy. Each more multiplies the search, so
    it is lifted only by one, or until each workload can have its own."""
    if not instance.is_fleet:
        return None
    try:
        wider = instance.changed({MIX.key: instance.mix + 1})
    except InputError:
        return None
    on_offer = len(wider.servers) - len(wider.not_for_sale)
    most = min(max(wider.mix, len(instance.workloads)), on_offer, MOST_MIX)
    scale = Scale(q.COUNT.read, whole, most, True)
    return replace(MIX, scale=scale, lifted=most) if most > instance.mix else None


def _wider(instance: Instance, key: str) -> list[str] | None:
    """Where leaving a key out would take away a choice that it names, the default and that."""
    catalog = instance.catalog
    if key == "network.topology":
        named: list[str] = list(instance.network.topologies or ())
        usual: list[str] = [each for each in SWITCHED_TOPOLOGIES if each != "rail-only"]
    elif key == "network.switch":
        named = [each.id for each in instance.switches]
        usual = [each.id for each in catalog.offered(Switch)]
    elif key == "hardware.server":
        named = [each.box.id for each in instance.servers]
        usual = [each.id for each in catalog.offered(Server)]
    else:
        return None
    return None if set(named) <= set(usual) else list(dict.fromkeys([*usual, *named]))


def without(instance: Instance, lifted: Iterable[Requirement]) -> Instance:
    """Size keys are lifted last and unchecked, since a user's instance must keep one of them."""
    values = {each.key: each.lifted for each in lifted}
    sizes = {_SIZE_FIELDS[key]: values.pop(key) for key in list(values) if key in _SIZE_FIELDS}
    loose = instance.changed(values)
    if loose.network.grow_to and sizes.keys() & {"gpus", "max_gpus"}:  # it is still a first phase
        below = loose.network.grow_to[0] - bool(loose.given("network.grow_to"))
        most = None if "max_gpus" in sizes else loose.size.max_gpus
        sizes["max_gpus"] = min(most or below, below)
    counts = {} if "gpus" in sizes else loose.server_counts
    return replace(loose, size=loose.size.model_copy(update=sizes), server_counts=counts)


def whose(workload: Workload) -> str:
    """Opens a sentence about one of several workloads."""
    return f"For {workload.name}: "


def _workload_requirements(instance: Instance, number: int) -> Iterator[Requirement]:
    """SLOs first. With several workloads, each label says whose it is."""
    workload = instance.workloads[number]
    prefix = "" if workload.key == "workload" else whose(workload)
    of_kind = serving_requirements if isinstance(workload, Serving) else training_requirements
    for each in of_kind(number):
        if each.key == "requests_per_s" and instance.given(f"{workload.key}.demand") is None:
            assert isinstance(workload, Serving)
            rate = workload.requests_per_s  # which is its trace's, if none is stated
            each = replace(each, default=rate and float(f"{rate:.4g}"))
        yield replace(each, key=f"{workload.key}.{each.key}", label=prefix + each.label)
