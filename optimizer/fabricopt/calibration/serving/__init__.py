"""Rows of measured serving runs, timed by the code that `solve` uses."""

from collections.abc import Iterator
from typing import get_args

from fabricopt.calibration.hardware import fabric_of, server_with
from fabricopt.calibration.kind import RowKind
from fabricopt.calibration.records import Record, Refusal
from fabricopt.calibration.serving.classes import classes_of, mechanisms_of, setup_of, traits_of
from fabricopt.calibration.serving.columns import layout_of, measured_of, overlaps_of, service_of
from fabricopt.calibration.serving.predictor import predictor
from fabricopt.calibration.serving.runs import RATE, MeasuredPool, ServingMeasurement
from fabricopt_models.hardware.parts import Server
from fabricopt_models.network.collectives import Links
from fabricopt_models.serving.cache import kv_bytes_per_request
from fabricopt_models.serving.deepep import needs_joined_rails
from fabricopt_models.serving.layout import Layouts, Role
from fabricopt_models.serving.menu import MAX_PREFILL_BATCH_TOKENS
from fabricopt_models.serving.precedent import shown_by
from fabricopt_models.serving.service import Service
from fabricopt_models.serving.weights import weight_bytes_per_gpu

KEPT_BACK = 0.12  # of a GPU's memory, for its workspace and to spare


def read(record: Record) -> ServingMeasurement:
    """A row with `decode_tp` is a whole deployment, and any other is one replica."""
    is_whole = record.has("decode_tp")
    role: Role = "colocated" if is_whole else record.word("phase", get_args(Role), "colocated")
    service, server = service_of(record, role), record.server or server_with(record.text("gpu"))
    gbps = record.number("nic_gbps_per_gpu", server.nic_gbps_per_gpu)
    links = Links(server, fabric_of(record, server, gbps))
    prefixes = _deployment_pools(record) if is_whole else {role: ""}
    pools = tuple(_pool(record, service, links, *each) for each in prefixes.items())
    if record.count("gpus", gpus := sum(pool.gpus for pool in pools)) != gpus:
        what = "a deployment, so gpus must be the sum of workers x" if is_whole else ""
        what = what or "one replica, so gpus must be"
        raise Refusal(f"a row is {what} tp x pp x attention_dp = {gpus}.")

    last, layout = pools[-1], pools[-1].layouts[0]
    full_batch = layout.dp * layout.pp * max(MAX_PREFILL_BATCH_TOKENS // service.input_tokens, 1)
    concurrency = record.number("concurrency", full_batch if role == "prefill" else None)
    return ServingMeasurement(
        measured=measured_of(record, role),
        group=(
            *(service.llm.name, server.gpu.id, service.dtype),
            *(layout.tp, layout.ep, layout.dp, layout.pp),
        ),
        classes=(
            *classes_of(service, server, layout, last.role),
            f"model {service.llm.name}",
            setup_of(service, server),
            *mechanisms_of(service, server, layout),
        ),
        precedents=frozenset(x for pool in pools for x in _shown_by(service, server, pool)),
        traits=traits_of(service, layout, min(concurrency, last.room) / last.replicas),
        # Prefill rows are few, and nothing else shows a prefill pool at full load.
        weight=5 if role == "prefill" else 1,
        service=service,
        links=links,
        pools=pools,
        concurrency=concurrency,
    )


def _shown_by(service: Service, server: Server, pool: MeasuredPool) -> Iterator[str]:
    return shown_by(service.llm, server, pool.role, Layouts.of(pool.layouts[:1], server.gpus))


def _deployment_pools(record: Record) -> dict[Role, str]:
    """The role of each pool, and what its columns start with."""
    for column in filter(record.has, ("tp", "pp", "ep", "dp", "attention_dp", "cp")):
        raise record.error(column, f"is unclear beside decode_tp. Write decode_{column}.")
    has_prefill = any(record.count(x, 0, zero=True) for x in ("prefill_tp", "prefill_workers"))
    has_prefill &= record.count("prefill_workers", 1, zero=True) > 0
    if record.flag("disaggregated", has_prefill):
        return {"prefill": "prefill_", "decode": "decode_"}
    if has_prefill:
        raise record.error("disaggregated", "is false, but a prefill pool is given. Correct one.")
    return {"colocated": "decode_"}


def _pool(record: Record, service: Service, links: Links, role: Role, prefix: str) -> MeasuredPool:
    layout, gpu = layout_of(record, service.llm, prefix), links.server.gpu
    alone = Layouts.of([layout], links.server.gpus)
    rails_apart = links.profile and not links.profile.rails_joined
    if rails_apart and needs_joined_rails(gpu.vendor == "NVIDIA", alone, role):
        layout = layout._replace(all_gather=True)
    free_bytes = gpu.memory_bytes - weight_bytes_per_gpu(service, alone)[0]
    context = service.input_tokens + service.output_tokens / 2 * (role != "prefill")
    room = free_bytes // kv_bytes_per_request(service, gpu, alone, context)[0] * layout.dp
    if room < 1:
        raise Refusal(f"the weights and one request do not fit in {layout.gpus} x {gpu.id}.")
    # Engines keep some memory back, but less where a run barely fits.
    cache_bytes = max(free_bytes - KEPT_BACK * gpu.memory_bytes, free_bytes / 2)
    room = max(room * cache_bytes // free_bytes, 1)
    replicas = record.count(f"{prefix}workers", 1) if prefix else 1
    room = min(room, record.number(f"{prefix}max_batch", record.number("max_batch", room)))
    layouts = tuple(layout._replace(overlap=each) for each in overlaps_of(record, layout, prefix))
    return MeasuredPool(role, layouts, replicas, room * replicas)


KIND = RowKind(
    name="serving",
    columns=("model", "input_tokens"),
    read=read,
    predictor=predictor,
    weights={RATE: 0.5, "ttft_ms": 0.15, "tpot_p99_ms": 0.02, "ttft_p99_ms": 0.02},
)
