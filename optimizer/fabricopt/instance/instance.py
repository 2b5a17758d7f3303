"""A checked problem: everything that the solver needs, in base units."""

import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from fabricopt.calibration.constants import Calibration, resolve_calibration
from fabricopt.catalog.catalog import Catalog, load_catalog
from fabricopt.catalog.scale_up import with_all_spelled_out, with_variants
from fabricopt.catalog.selection import (
    choose_servers,
    choose_spine_switches,
    choose_switches,
    with_spraying_nics,
    without_liquid_switches,
)
from fabricopt.catalog.study_systems import switch_id, with_study_parts
from fabricopt.catalog.user_parts import with_user_parts, written_parts
from fabricopt.checkpoints.dimensions import llm_to_inline
from fabricopt.checkpoints.lookup import catalog_llms, read_llm
from fabricopt.files.reading import errors_at
from fabricopt.fleet.existing import Existing, resolve_existing
from fabricopt.growth.keys import resolve_growth
from fabricopt.instance import checks
from fabricopt.instance.document import Document
from fabricopt.instance.fields import validate
from fabricopt.instance.keys import AnyWorkload, InstanceKeys, Objective, Size
from fabricopt.instance.workloads import resolve_workloads
from fabricopt.money.keys import EconomicsKeys
from fabricopt.money.user_prices import UserPrice, read_prices, with_prices, written_price
from fabricopt.network.keys import SWITCHED_TOPOLOGIES, NetworkKeys
from fabricopt.network.rules import GaveWay, asked_rules, resolve_rules
from fabricopt.serving.corrections import Corrections
from fabricopt.serving.workload import Serving
from fabricopt.site.fittings import are_itemised, with_bare_rack
from fabricopt.site.keys import Facility, Storage
from fabricopt.traffic.reading import read_trace
from fabricopt.traffic.trace import Trace
from fabricopt.traffic.workloads import with_traces
from fabricopt.training.workload import Training
from fabricopt_models.hardware.parts import Server, Switch
from fabricopt_models.llm import Llm
from fabricopt_models.money.economics import Economics
from fabricopt_models.network.rule_sets import Rule
from fabricopt_models.network.topology.shapes import FULL_FLAT


@dataclass(frozen=True)
class InstanceSource:
    """What an instance is made from."""

    document: Document
    default_name: str
    directory: Path  # paths in the instance are relative to it
    price_sheets: tuple[Path, ...]
    clashes: GaveWay = field(default_factory=dict)  # that a search has found


@dataclass(frozen=True)
class _PricedCatalog:
    catalog: Catalog
    prices: dict[str, UserPrice]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Instance:
    name: str
    objective: Objective
    notes: tuple[str, ...]
    catalog: Catalog = field(repr=False)
    calibration: Calibration = field(repr=False)
    economics: Economics
    economics_keys: EconomicsKeys
    servers: tuple[Server, ...] = field(repr=False)  # one for each scale-up variant
    server_counts: Mapping[str, int]  # units to buy, where size.gpus is given
    rounding_notes: Mapping[str, str]  # by rack system, to show if that one is chosen
    not_for_sale: frozenset[str]  # ids of the servers that take part only as far as they are owned
    mix: int  # the most server models to buy
    existing: Existing
    is_fleet: bool  # or it is one new cluster, which each workload has to itself
    scales_loads: bool  # whether the objective counts their multiple, or they are a demand
    switches: tuple[Switch, ...] = field(repr=False)
    spine_switches: tuple[Switch, ...] = field(repr=False)  # none, if they are the leaves' model
    size: Size
    workloads: tuple[Serving | Training, ...]
    network: NetworkKeys  # its `waive` has the rules that gave way too
    gave_way: GaveWay
    facility: Facility
    storage: Storage
    references: tuple[float, ...] = ()  # tokens/s that weigh the workloads, if set from outside
    corrections: Mapping[str, Corrections] = field(default_factory=dict)  # by a workload's name
    _source: InstanceSource = field(repr=False, compare=False)
    _keys: InstanceKeys = field(repr=False, compare=False)
    _priced: _PricedCatalog = field(repr=False, compare=False)

    @property
    def workload(self) -> Serving | Training | None:
        """The first workload, or None for a network alone."""
        return self.workloads[0] if self.workloads else None

    @property
    def deviations(self) -> float:
        """How far below its estimate a throughput is counted. With no demand, it is not."""
        has_demand = self.size.demand_tokens_per_s or any(each.load for each in self.workloads)
        return self.size.deviations if has_demand else 0.0

    @property
    def waived(self) -> tuple[Rule, ...]:
        """The rules that the user left out."""
        return self._keys.network.waive or ()

    def switches_for(self, server: Server) -> tuple[Switch, ...]:
        """A study system brings its own, unless the user names others."""
        if not server.traits.own_fabric or self.network.switch:
            return self.switches
        own = self.catalog.parts[switch_id(server)]
        assert isinstance(own, Switch)
        protocols = self.network.protocols
        return (replace(own, protocol=protocols[0]) if protocols else own,)

    def network_for(self, server: Server) -> NetworkKeys:
        """A study system pairs only with the families of its study, at its own bandwidth."""
        if not (family := server.traits.own_fabric):
            return self.network
        own = ("full-flat", *FULL_FLAT) if family == "full-flat" else SWITCHED_TOPOLOGIES
        asked = self.network.topologies or (own[:1] if family == "full-flat" else own)
        if self.network.names_all_topologies:  # naming the system has named its family
            asked = (*asked, "full-flat")
        speeds = self.network.link_gbps or (server.nic_gbps,)
        topologies = tuple(each for each in asked if each in (*own, "none"))
        return self.network.model_copy(update={"topologies": topologies, "link_gbps": speeds})

    def given(self, dotted_key: str) -> Any:
        """The value as the user wrote it, or None."""
        return deepcopy(self._source.document.get(dotted_key))

    def changed(self, overrides: Mapping[str, Any]) -> "Instance":
        """A copy with the overrides, checked again. It keeps the objective unless that is one."""
        document = self._source.document.with_overrides(overrides)
        keep = "objective" not in (key.strip().lower() for key in overrides)
        source = replace(self._source, document=document)
        changed = resolve(source, earlier=self, objective=self.objective if keep else None)
        changed = replace(changed, corrections=self.corrections)
        same_workloads = len(changed.workloads) == len(self.references)
        return replace(changed, references=self.references) if same_workloads else changed

    def giving_way(self, clashes: GaveWay) -> "Instance":
        """A copy in which these rules give way, as they then do in every change of it."""
        source = replace(self._source, clashes={**self._source.clashes, **clashes})
        return replace(self, _source=source).changed({})

    def without_discontinued(self) -> "Instance":
        """Not even those that are owned take part."""
        switches = tuple(each for each in self.switches if not each.discontinued)
        return replace(self, catalog=self.catalog.without_discontinued(), switches=switches)

    def to_dict(self) -> dict[str, Any]:
        """JSON data that loads as the same problem, with no other file needed."""
        data: dict[str, Any] = self._keys.written() | {
            "name": self.name,
            "objective": self.objective,
            "network": self._written_network(),
            "parts": written_parts(self._source.document),
            "prices": {name: written_price(price) for name, price in self._priced.prices.items()},
        }
        if self.economics_keys.colocation is not None:  # written out, its default would clash
            del data["facility"]["cost_per_kw"]
        data.pop("existing", None)
        if self.existing:
            data["existing"] = self.existing.written()
        if embedded := self.calibration.embedded():
            data["calibration"] = embedded
        written = [self._written(each) for each in self.workloads]
        if written:
            data |= {"workloads": written} if self._keys.workloads else {"workload": written[0]}
        return {key: data[key] for key in InstanceKeys.user_keys() if key in data}

    def _written_network(self) -> dict[str, Any]:
        """Default rules stay unwritten, so that they give way again as they did."""
        rules = self._keys.network.rules
        waive = tuple(dict.fromkeys([*self.waived, *(self._source.clashes if rules else ())]))
        return self.network.model_copy(update={"rules": rules, "waive": waive or None}).written()

    def _written(self, workload: Serving | Training) -> dict[str, Any]:
        data = self._keys.every_workload[workload.key].written() | workload.filled_in()
        model = data["model"]
        in_catalog = isinstance(model, str) and model.lower() in catalog_llms()
        return data | {"model": model.lower() if in_catalog else llm_to_inline(workload.llm)}


def resolve(
    source: InstanceSource, earlier: Instance | None = None, objective: Objective | None = None
) -> Instance:
    """Checks the keys and looks up what they name. What `earlier` has read is not read again."""
    document = source.document
    keys = with_all_spelled_out(validate(InstanceKeys, document), document)
    keys = with_traces(keys, partial(_trace, source, earlier), document)
    objective = checks.resolve_objective(keys, objective, document)

    checks.check_colocation(keys, document)

    def unchanged(key: str) -> bool:
        # Compared as text, since 1 == True.
        return bool(earlier and repr(earlier.given(key)) == repr(document.get(key)))

    same_prices = all(map(unchanged, ("parts", "prices", "economics.exchange_rates")))
    priced = earlier._priced if earlier and same_prices else _priced_catalog(source)
    document.note(*checks.unused_key_notes(keys))
    calibration = (
        earlier.calibration
        if earlier and unchanged("calibration")
        else resolve_calibration(keys.calibration, source.directory, document)
    )
    known = {each.key: each.llm for each in earlier.workloads} if earlier else {}

    def llm_of(key: str, workload: AnyWorkload) -> Llm:
        if key in known and unchanged(f"{key}.model"):
            return known[key]
        with errors_at(document.where(f"{key}.model")):
            return read_llm(workload.model, _directory(f"{key}.model", source))

    workloads = resolve_workloads(keys, llm_of, document)
    existing = (
        earlier.existing
        if earlier and same_prices and unchanged("existing")
        else resolve_existing(
            keys.existing, priced.catalog, _directory("existing", source), document
        )
    )
    catalog = priced.catalog.with_requested([*priced.prices, *existing.counts])
    catalog = without_liquid_switches(with_spraying_nics(catalog, keys.network), keys.facility)
    with_discontinued = catalog
    if "orderable-parts" in asked_rules(keys.network, bool(workloads)).rules_in_force:
        pins = *(keys.network.switch or ()), *(keys.network.spine_switch or ())
        named = map(str.lower, pins)  # such a pin clashes with the rule
        catalog = catalog.without_discontinued(existing.counts.keys() - named)
    owned, side_by_side = existing.servers(catalog), sum(bool(x.load) for x in workloads) > 1
    is_fleet = bool(existing) or keys.hardware.mix > 1 or side_by_side or objective == "max-profit"
    checks.check_fleet(keys, bool(owned), is_fleet, document)
    choice = choose_servers(keys, catalog, workloads, owned, objective, document)
    if choice.unusable:
        both = zip(workloads, choice.unusable, strict=True)
        workloads = tuple(replace(each, unusable=ids) for each, ids in both)
    if keys.scale_up:
        choice = with_variants(choice, keys.scale_up, catalog, document)
    switches = choose_switches(keys.network, keys.facility, catalog, document)
    switches, spine_switches = choose_spine_switches(
        keys.network, switches, keys.facility, catalog, document
    )
    network = checks.resolve_network(keys.network, document)
    checks.check_stored_cache(keys, network, document)
    priced_parts = [each for each in with_discontinued.parts.values() if each.id in priced.prices]
    for_sale = [each for each in choice.servers if each.id not in choice.not_for_sale]
    on_offer: list[Server | Switch] = [*for_sale, *switches, *spine_switches]
    network, gave_way = resolve_rules(
        network, bool(workloads), on_offer, priced_parts, source.clashes, document
    )
    if "orderable-parts" not in network.rules_in_force:
        catalog = with_discontinued
    if "orderable-parts" in gave_way.keys() - source.clashes:  # for the user's own parts alone
        chosen = (each.id for each in (*priced_parts, *on_offer))
        catalog = catalog.without_discontinued({*chosen, *existing.counts})
    if are_itemised(network, keys.facility):
        catalog = with_bare_rack(catalog)
    network, size = resolve_growth(network, keys.size, choice.servers, document)
    return Instance(
        name=keys.name or source.default_name,
        objective=objective,
        notes=(*priced.notes, *document.notes),
        catalog=catalog,
        calibration=calibration,
        economics=keys.economics.in_facility(keys.facility),
        economics_keys=keys.economics,
        servers=choice.servers,
        server_counts=choice.counts,
        rounding_notes=choice.rounding_notes,
        not_for_sale=choice.not_for_sale,
        mix=keys.hardware.mix,
        existing=existing,
        is_fleet=is_fleet,
        scales_loads=objective in ("max-throughput", "tokens-per-dollar")
        and keys.size.says_how_much,
        switches=switches,
        spine_switches=spine_switches,
        size=size,
        workloads=workloads,
        network=network,
        gave_way=gave_way,
        facility=keys.facility,
        storage=keys.storage,
        _source=source,
        _keys=keys,
        _priced=priced,
    )


def _priced_catalog(source: InstanceSource) -> _PricedCatalog:
    document = replace(source.document, notes=[])  # these are kept for as long as the catalog is
    catalog = with_study_parts(with_user_parts(load_catalog(), document))
    prices = read_prices(catalog, document, source.price_sheets)
    return _PricedCatalog(with_prices(catalog, prices, document), prices, document.notes)


def _trace(source: InstanceSource, earlier: Instance | None, key: str, path: str) -> Trace:
    for other, keys in earlier._keys.every_workload.items() if earlier else ():
        known = getattr(keys, "trace", None)
        if earlier and isinstance(known, Trace) and earlier.given(f"{other}.trace") == path:
            return known
    with errors_at(source.document.where(f"{key}.trace")):
        return Trace.of(read_trace(_directory(f"{key}.trace", source) / os.path.expanduser(path)))


def _directory(key: str, source: InstanceSource) -> Path:
    """A path typed on the command line may well be relative to where it was typed."""
    path, directory = source.document.get(key), source.directory
    is_typed = isinstance(path, str) and source.document.is_overridden(key)
    is_here = is_typed and os.path.exists(path) and not os.path.exists(directory / path)
    return Path.cwd() if is_here else directory
