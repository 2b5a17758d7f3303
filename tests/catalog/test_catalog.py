"""The shipped parts: honest prices, unique names, and figures that match their sources."""

import csv

import pytest

from fabricopt.catalog.catalog import load_catalog
from fabricopt_models.hardware.parts import Allowance, Nic, Part, Server, StorageNode, Switch
from tests.paths import SHARED, needs_shared

CATALOG = load_catalog()


def shared_rows(name: str) -> list[dict[str, str]]:
    with (SHARED / "data" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("part", CATALOG.parts.values(), ids=CATALOG.parts)
def test_price_is_listed_or_reasoned(part: Part) -> None:
    assert part.price.usd > 0
    if part.price.basis == "listed":
        assert part.price.source.startswith("https://")
        assert part.price.date
    else:
        assert part.price.basis == "estimate"
        assert part.price.source.strip()


def test_every_name_finds_its_own_part() -> None:
    for part_id, part in CATALOG.parts.items():
        assert part_id == part.id == part.id.lower()
        for name in filter(None, (part.id, part.part_number, *part.aliases)):
            assert CATALOG.find(name.swapcase()) is part


def test_names_match_whole() -> None:
    assert CATALOG.find("MMA4Z00-NS") is CATALOG.parts["mma4z00-ns"]
    assert CATALOG.find("MMA4Z00-NS400") is CATALOG.parts["mma4z00-ns400"]
    assert CATALOG.find("MMA4Z00") is None
    assert CATALOG.find("") is None


def test_the_ids_that_instances_rely_on_exist() -> None:
    def ids(kind: type[Part]) -> set[str]:
        return {part.id for part in CATALOG.of_kind(kind)}

    hgx = {f"hgx-{gpu}" for gpu in ("a100", "h100", "h200", "b200", "b300")}
    assert ids(Server) >= hgx | {"dgx-h100", "gb200-nvl72", "mi300x"}
    assert ids(Switch) >= {"qm9700", "q3400", "sn5600"}
    assert ids(Allowance) >= {"rack", "management-node", "sn2201"}
    assert ids(Allowance) >= {"scale-up-switch", "scale-up-copper", "scale-up-optics"}
    assert ids(StorageNode) == {"storage-node"}


def test_gpu_memory_is_binary() -> None:
    assert CATALOG.gpus["h100"].memory_bytes == 80 * 2**30
    assert CATALOG.gpus["l40s"].memory_bytes == 46_068 * 2**20


def test_servers_agree_with_their_nics() -> None:
    for server in CATALOG.of_kind(Server):
        assert server.gpus % server.nodes == server.nics % server.nodes == 0
        assert server.study or server.nics_included == (server.nic is not None)
        if server.nic:
            assert server.nic.gbps == server.nic_gbps
            assert server.nic.ports >= server.ports_per_nic


def test_switch_ports_fill_their_cages() -> None:
    for switch in CATALOG.of_kind(Switch):
        assert switch.cages
        assert switch.ports * switch.port_gbps == switch.cages.count * switch.cages.gbps


def test_a_generic_nic_never_undercuts_the_real_cards() -> None:
    real = [nic for nic in CATALOG.of_kind(Nic) if nic.cages]
    for generic in (nic for nic in CATALOG.of_kind(Nic) if not nic.cages):
        rivals = [x for x in real if x.gbps <= generic.gbps and x.protocols == generic.protocols]
        assert all(nic.price.usd < generic.price.usd for nic in rivals)


@needs_shared
def test_listed_prices_match_their_listings() -> None:
    listings = {
        (float(row["price_usd"]), row["price_source_url"], row["price_date"])
        for row in (*shared_rows("parts.csv"), *shared_rows("parts_more.csv"))
        if row["price_usd"] and "analyst price" not in row["note"]
    }
    for part in CATALOG.parts.values():
        if part.price.basis == "listed":
            assert (part.price.usd, part.price.source, part.price.date) in listings


@needs_shared
def test_gpu_ratings_match_their_sources() -> None:
    for row in shared_rows("accelerators.csv"):
        gpu = CATALOG.gpus[row["id"]]
        # The table rounds these two up, as its notes say.
        gb_s = 7700 if gpu.id in ("b200", "b300") else float(row["memory_bandwidth_gb_s"])
        assert gpu.memory_bytes_per_s == gb_s * 1e9
        for dtype in ("bf16", "fp8", "fp4"):
            tflops = row[f"dense_tflops_{dtype}"]
            assert gpu.flops(dtype) == (float(tflops) * 1e12 if tflops else None)


@needs_shared
def test_every_rated_gpu_has_a_server_and_rubin_cannot_be_ordered() -> None:
    servers = {server.gpu.id: server for server in CATALOG.of_kind(Server)}
    for row in shared_rows("accelerators.csv"):
        server = servers[row["id"]]
        assert server.scale_up_bytes_per_s == float(row["scale_up_gb_s_per_direction"]) * 1e9
        assert server.gpus == int(row["max_scale_up_domain"])
    assert not servers["rubin"].orderable
    assert not servers["rubin"].gpu.orderable
