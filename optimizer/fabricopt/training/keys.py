"""The keys of a training workload."""

from typing import Annotated

from fabricopt.fleet.keys import Kind, WorkloadKeys, kind_setting
from fabricopt.instance import quantities as q
from fabricopt.instance.fields import Section, group, setting
from fabricopt.instance.readers import Sets, amount, choice, sets_of, several, word
from fabricopt.instance.values import Counts, Degrees, Either, Seconds, binary_count
from fabricopt_models.hardware.parts import Dtype
from fabricopt_models.training.run import Routing

OFFLOADS = ("weights", "activations", "optimizer")
OVERLAPS = ("tp", "dp", "ep")


_read_recompute = word("none", "selective", "full", false="none", off="none")
_read_sharding = word(
    "none", "zero-1", "zero-2", "fsdp", false="none", zero_3="fsdp", optimizer="zero-1"
)
_read_tp_collective = word("all-reduce", "reduce-scatter")


class TrainingLayoutKeys(Section):
    """The layout choices of a run. None leaves a choice to the solver."""

    tp: Degrees = setting("tensor parallelism")
    pp: Degrees = setting("pipeline stages")
    dp: Degrees = setting("data-parallel replicas")
    cp: Degrees = setting("context parallelism")
    ep: Degrees = setting("expert parallelism")
    es: Degrees = setting("GPUs that share one expert")
    micro_batch: Counts = setting("sequences in one micro-batch", example=1)
    interleave: Counts = setting("chunks of layers in each pipeline stage", example=2)
    sequence_parallel: Either = setting("split the activations along the sequence, over `tp`")
    recompute: Annotated[tuple[str, ...] | None, choice(_read_recompute)] = setting(
        "activations that are computed again and not stored"
    )
    sharding: Annotated[tuple[str, ...] | None, choice(_read_sharding)] = setting(
        "how the training state is divided among the replicas"
    )
    offload: Annotated[Sets | None, sets_of(*OFFLOADS)] = setting(
        "what is kept in host memory; `a+b` is exactly that set, and a list is any mix",
        unset="open",
    )
    overlap: Annotated[Sets | None, sets_of(*OVERLAPS, expert="ep")] = setting(
        "traffic that hides behind compute; `a+b` is exactly that set, and a list is any mix",
        unset="open",
    )
    fusion: Either = setting("fused kernels, attention among them")
    tp_collective: Annotated[tuple[str, ...] | None, choice(_read_tp_collective)] = setting(
        "how a `tp` group sums; `reduce-scatter` goes with all-gather"
    )
    in_network: Either = setting("let the switches sum, where they can")


class TrainingSlo(Section):
    step_s: Seconds = setting("time of one step, at most", key="step_time", example="10 s")
    train_s: Seconds = setting(
        "time of the whole run, at most; needs `tokens`", key="time_to_train", example="90 days"
    )


Pause = Annotated[float | None, amount(q.DURATION.within(0, 1e6))]


class LossKeys(Section):
    checkpoint_s: Pause = setting(
        "stall for each checkpoint; `storage.checkpoint_time` replaces the default",
        key="checkpoint",
        unset="10 s",
        example="10 s",
    )
    restart_s: Pause = setting(
        "time from a failure until training resumes",
        key="restart",
        unset="10 min",
        example="10 min",
    )
    gpu_mtbf_s: Annotated[float | None, amount(q.DURATION.within(3600, 1e15))] = setting(
        "mean time between one GPU's failures", key="gpu_mtbf", unset="50,000 h", example="50,000 h"
    )
    spare_share: Annotated[float | None, amount(q.SHARE.within(0, 0.5))] = setting(
        "share of the GPUs under repair at one time", key="spare_gpus", unset="2%", example="2%"
    )


class TrainingKeys(WorkloadKeys):
    kind: Kind = kind_setting("training")
    dtype: Annotated[Dtype, word("bf16", "fp8", bfloat16="bf16")] = setting(
        "precision of the matrix products; servers whose GPU lacks it are left out", "bf16"
    )
    sequence: Annotated[int, amount(q.SEQUENCE)] = setting("tokens per sequence", ..., example=8192)
    global_batch: Annotated[tuple[int, ...], several(binary_count)] = setting(
        "sequences per step; the solver picks from a list", ..., example=1024
    )
    routing: Annotated[Routing, word("real", "balanced")] = setting(
        "how tokens spread over the experts; benchmarks force `balanced`, which is faster", "real"
    )
    tokens: Annotated[float | None, amount(q.TOKENS)] = setting(
        "size of the run, for its days and its cost"
    )
    slo: TrainingSlo = group("upper bounds on the times", TrainingSlo)
    losses: LossKeys = group("what checkpoints, failures and spares take from a run", LossKeys)
    layout: TrainingLayoutKeys = group("pins on the parallel layout", TrainingLayoutKeys)

    @property
    def sets_least_throughput(self) -> bool:
        return bool(self.slo.written())
