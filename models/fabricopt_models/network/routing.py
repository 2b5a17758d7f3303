"""What a switch and a NIC can do together to spread traffic over parallel paths."""

import math
from functools import lru_cache

from fabricopt_models.hardware.parts import Nic, Routed, Routing, Server, Switch

BEST_FIRST: tuple[Routing, ...] = ("spray", "adaptive", "ecmp")


def host_end(server: Server, nic: Nic | None) -> Routed:
    """The part that says what a server's ports can do. `nic` is the one that is bought."""
    return nic or (server if server.routing else server.nic) or server


@lru_cache(maxsize=1024)  # every shape of fabric asks
def shared_routings(
    switches: tuple[Switch, ...], host: Routed, uplink_gbps: float, *, trusting: bool = False
) -> list[Routing]:
    """Those that every tier can do. Two platforms do not adapt together."""
    first, *others = (routings(each, host, uplink_gbps, trusting=trusting) for each in switches)
    if len({each.routing_platform for each in switches} - {None}) > 1:
        others.append(["spray", "ecmp"])
    return [routing for routing in first if all(routing in each for each in others)]


def routings(
    switch: Switch, host: Routed, uplink_gbps: float, *, trusting: bool = False
) -> list[Routing]:
    """Best first. A part that states nothing only hashes, unless it is trusted to do anything."""
    own, hosts = (each.routing or (BEST_FIRST if trusting else ()) for each in (switch, host))
    fits = uplink_gbps <= (switch.max_adaptive_gbps or math.inf)
    if switch.protocol == "infiniband":  # whose NICs all take packets out of order
        able = {"adaptive": fits and "adaptive" in (switch.routing or BEST_FIRST)}
    else:
        one_platform = len({switch.routing_platform, host.routing_platform} - {None}) < 2
        able = {
            "adaptive": fits and one_platform and "adaptive" in own and "adaptive" in hosts,
            "spray": "spray" in own or "spray" in hosts,
        }
    return [each for each in BEST_FIRST if able.get(each, each == "ecmp")]


def licence_id(switch: Switch, routing: Routing) -> str | None:
    """A switch needs none to hash, which is all that it does while a NIC sprays."""
    is_its_own = routing != "ecmp" and routing in (switch.routing or BEST_FIRST)
    return switch.routing_licence if is_its_own else None
