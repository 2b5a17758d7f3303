"""How a design runs its workloads."""

from dataclasses import dataclass, field
from typing import Any, Literal

from fabricopt.chance import CLEAR_LEAD, mean_error
from fabricopt.money.result import BomLine
from fabricopt.network.result import Network
from fabricopt.site.result import Plant
from fabricopt_models.network.links import LinkKind as LinkKind
from fabricopt_models.serving.layout import Layout
from fabricopt_models.site.floor import Floor
from fabricopt_models.site.placement import Housing


@dataclass(frozen=True, kw_only=True)
class KvTransfer:
    """The hand-over of a prompt's KV cache from the prefill pool to the decode pool."""

    mb_per_request: float
    added_ttft_ms: float
    nic_load: float  # share of the time that the busier pool's NICs work, with the model's traffic


@dataclass(frozen=True, kw_only=True)
class CacheTier:
    name: str
    gb: float  # over all replicas of the pool that reads the prompts
    hit_share: float  # of the prompt tokens


@dataclass(frozen=True, kw_only=True)
class Cache:
    """The prefix cache. Hits that are taken as given count in its rate, and have no tier."""

    hit_rate: float
    tiers: list[CacheTier]


@dataclass(frozen=True, kw_only=True)
class KvOffload:
    """Where a pool that reads prompts keeps their prefixes, beyond GPU memory."""

    host_gb_per_gpu: float
    storage_gb: float = 0  # its part of the storage's size, and next of its speed
    storage_read_gb_s: float = 0
    link_gb_s_per_gpu: float = 0  # that the storage network gives at least


@dataclass(frozen=True, kw_only=True)
class Outage:
    """The same pools with one switch or one node down, at worst."""

    nodes_cut_off: int  # with a NIC that has no other way into the fabric
    replicas_lost: dict[str, int]  # by role, each if the failure strikes that pool
    tokens_per_s: float  # that the rest deliver within the SLOs


@dataclass(frozen=True, kw_only=True)
class Congestion:
    """What the same pools deliver within their SLOs. The design is either packed or scattered."""

    cost_tokens_per_s: float  # what it delivers less than if no link held a flow back
    uncongested_tokens_per_s: float
    packed_tokens_per_s: float
    scattered_tokens_per_s: float


@dataclass(frozen=True, kw_only=True)
class Pool:
    workload: str
    role: Literal["colocated", "prefill", "decode", "training"]
    server: str = ""  # the model of its group
    gpus: int
    replicas: int  # the most in any period
    replicas_by_period: list[int] = field(default_factory=list)
    standby: int = 0  # of those in each period: as many as one node can stop, if it must survive
    spare_domains: int = 0  # servers or racks that a training run keeps idle for that
    # Of its workload's requests, where that runs on several groups: about as their capacities are.
    load_share_by_period: list[float] = field(default_factory=list)
    tp: int
    pp: int
    dp: int
    ep: int
    es: int
    cp: int = 1
    concurrency: int | None  # the limit that it is launched with
    mean_concurrency: float | None = None  # of the requests that decode, under random arrivals
    timed_batch: float | None = None  # for which `step_ms` then is
    overlap: bool
    all_gather: bool = False  # attention ranks reach the experts this way, not by all-to-all
    redundant_experts: int = 0  # copies in each layer, where `ep` does not divide the experts
    max_context: int | None = None  # the longest request that a serving pool admits
    discount: float = 0  # of its best predicted throughput, where no measured run has its layout
    headroom: int = 0  # further requests that its engine admits, where a discount leaves room
    draft_tokens: int | None
    memory_gb: float
    engines: list[str]  # those that can launch all of its workload's pools
    fabric_gbps_per_gpu: float  # mean traffic that one GPU puts on, or takes off, the GPU fabric
    kv_gbps_per_gpu: float = 0  # the part of that which is KV transfer
    kv_offload: KvOffload | None = None
    placement: dict[str, str] | None = None  # by dimension: scale-up, rail, leaf or spine
    step_ms: dict[str, float] = field(default_factory=dict)  # where one step's time goes
    memory_gb_by_use: dict[str, float] = field(default_factory=dict)  # sums to `memory_gb`
    # The rest apply to training alone.
    global_batch: int | None = None
    micro_batch: int | None = None
    interleave: int | None = None
    stage_layers: list[int] | None = None  # of each of the `pp` x `interleave` chunks, in order
    sequence_parallel: bool | None = None
    recompute: str | None = None  # none, selective or full
    sharding: str | None = None  # none, zero-1, zero-2 or fsdp
    offload: list[str] | None = None  # of: weights, activations, optimizer
    offloaded_layers: int | None = None  # of a stage, whose activations go to the host
    overlapped: list[str] | None = None  # of: tp, dp, ep
    fusion: bool | None = None
    tp_collective: str | None = None  # all-reduce or reduce-scatter
    in_network: bool | None = None
    idle_per_domain: int | None = None  # GPUs left out, so that no group straddles two domains

    @property
    def layout(self) -> Layout:
        """Of a serving pool."""
        return Layout(*(getattr(self, name) for name in Layout._fields))

    @property
    def batch_limit(self) -> int:
        """The requests that the engine of a serving replica is started for."""
        return (self.concurrency or 1) + self.headroom


@dataclass(frozen=True, kw_only=True)
class NearestRun:
    """The published run that is most like a workload's pools."""

    model: str
    gpu: str
    dtype: str
    gpus: int
    layout: str  # in words, as is the next
    conditions: str  # its lengths, engine and latency
    tokens_per_s_per_gpu: float
    date: str  # empty if the source gives none
    source: str


@dataclass(frozen=True, kw_only=True)
class Performance:
    tokens_per_s: float | None = None
    tokens_per_s_range: list[float] | None = None  # holds the real figure 8 times in 10
    nearest_run: NearestRun | None = None
    load_multiple: float | None = None  # how far all the loads could rise, at `size.confidence`
    tpot_ms: float | None = None
    ttft_ms: float | None = None
    # These three come from the replay, and so do the two means where there is one.
    tpot_p99_ms: float | None = None
    ttft_p99_ms: float | None = None
    percentiles_ms: dict[str, float] = field(default_factory=dict)  # by their keys under `slo`
    cache: Cache | None = None
    step_time_s: float | None = None
    mfu: float | None = None
    exposed_communication: float | None = None
    bottleneck: str | None = None
    expected_error: float | None = None  # the mean error of TPOT, or of a training step
    kv_transfer: KvTransfer | None = None
    congestion: Congestion | None = None  # where there is a GPU fabric
    leaf_down: Outage | None = None
    spine_down: Outage | None = None
    server_down: Outage | None = None  # only where that must be survived
    days_to_train: float | None = None  # with the losses that `goodput` sums up
    usd_to_train: float | None = None
    goodput: float | None = None
    losses: dict[str, float] | None = None  # shares of the time: checkpoints, restarts, spares

    @property
    def assured_tokens_per_s(self) -> float | None:
        """The estimate of what meets the demand, and of what the objective counts."""
        return self.server_down.tokens_per_s if self.server_down else self.tokens_per_s

    @property
    def assured_range(self) -> list[float] | None:
        """Likewise."""
        share = (self.assured_tokens_per_s or 0) / (self.tokens_per_s or 1)
        return self.tokens_per_s_range and [each * share for each in self.tokens_per_s_range]

    @property
    def throughput_error(self) -> float:
        """The share by which it is off, on average."""
        return mean_error(self.tokens_per_s_range) if self.tokens_per_s_range else 0.0

    @property
    def unclear_lead(self) -> float:
        """A smaller lead over another design is too close to call."""
        return min(self.throughput_error, CLEAR_LEAD)


@dataclass(frozen=True, kw_only=True)
class WorkloadResult:
    """One of several workloads: in its turn, or else in its busiest period."""

    name: str
    kind: Literal["serving", "training"]
    share: float
    performance: Performance
    # These three apply to workloads that take turns, and the rest to those with a load.
    reference_tokens_per_s_per_gpu: float | None = None  # its best on any server, at any price
    alone: str | None = None  # the cluster built for it alone, in a sentence
    loss: float | None = None  # share of that cluster's objective that it gives up here
    load_tokens_per_s: list[float] = field(default_factory=list)  # in each period, as is the next
    served_tokens_per_s: list[float] = field(default_factory=list)  # as the objective counts them
    cost_share: float | None = None
    usd_per_million_tokens: float | None = None
    revenue_usd_per_year: float | None = None


@dataclass(frozen=True, kw_only=True)
class Group:
    """The servers of one model."""

    server: str
    servers: int
    gpus: int
    owned: int  # of those servers


@dataclass(frozen=True, kw_only=True)
class Compute:
    """Totals over the groups. `server` and `nics_per_node` are those of the one with most GPUs."""

    server: str
    servers: int  # whole racks for a rack system
    gpus: int
    nodes: int  # hosts that get cabled: servers, or the trays of a rack system
    nics_per_node: int
    groups: list[Group] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ScaleUp:
    topology: str
    domain: int
    gb_s: float
    dimensions: list[int] = field(default_factory=list)  # of a torus or a full mesh


@dataclass(frozen=True, kw_only=True)
class GroupFabric:
    """One of several groups: its fabrics, and its part of the hall."""

    server: str
    nodes: int
    nics_per_node: int
    nic: str | None  # for the GPU fabric, unless it has none or they come with the server
    scale_up: ScaleUp
    network: Network
    servers_per_rack: int
    floor: Floor  # behind those of the groups before it. The first has the support nodes
    housing: Housing | None


@dataclass(frozen=True, kw_only=True)
class OwnedPart:
    part: str
    kind: str  # as the catalog has it, or `facility`, which is counted in watts
    owned: int
    reused: int
    idle: int


@dataclass(frozen=True, kw_only=True)
class CableCounts:
    """Logical links of all networks, as the cable list has them."""

    stay: int
    move: int  # to other ports, at one end or both
    remove: int
    add: int


@dataclass(frozen=True, kw_only=True)
class EarlierWiring:
    """The sections of a saved design that its cable list follows from."""

    compute: Compute
    scale_up: ScaleUp
    network: Network
    plant: Plant
    fabrics: list[GroupFabric]
    bom: list[BomLine]
    parts: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Reuse:
    """What becomes of the equipment that is owned."""

    parts: list[OwnedPart]
    saved_usd: float  # what the reused parts would cost to buy
    # These two only where `existing` is a saved design.
    cables: CableCounts | None = None
    earlier: EarlierWiring | None = None
