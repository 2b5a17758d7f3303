"""A training workload, with its keys checked against each other and against its model."""

from dataclasses import dataclass
from typing import Self

from fabricopt.fleet.degrees import launchable
from fabricopt.fleet.workload import Workload, note_if_too_long
from fabricopt.instance.document import Document
from fabricopt.instance.hints import part_ids
from fabricopt.training.keys import LossKeys, TrainingKeys, TrainingLayoutKeys, TrainingSlo
from fabricopt_models.hardware.parts import Dtype, Server
from fabricopt_models.llm import Llm
from fabricopt_models.training.run import Routing


@dataclass(frozen=True, kw_only=True)
class Training(Workload):
    dtype: Dtype
    sequence: int
    global_batches: tuple[int, ...]
    routing: Routing
    tokens: float | None
    slo: TrainingSlo
    losses: LossKeys
    layout: TrainingLayoutKeys

    @classmethod
    def from_keys(
        cls, keys: TrainingKeys, key: str, share: float, llm: Llm, document: Document
    ) -> Self:
        if keys.slo.train_s and not keys.tokens:
            raise document.error(
                f"{key}.slo.time_to_train",
                "a time to train needs the size of the run. Add `tokens`, like `tokens: 15T`.",
            )
        note_if_too_long("Sequences", keys.sequence, llm, document)
        return cls(
            key=key,
            name=keys.name or llm.name,
            share=share,
            llm=llm,
            dtype=keys.dtype,
            sequence=keys.sequence,
            global_batches=tuple(sorted(keys.global_batch)),
            routing=keys.routing,
            tokens=keys.tokens,
            slo=keys.slo,
            losses=keys.losses,
            layout=launchable(keys.layout, f"{key}.layout", llm, document, document.notes),
        )

    def usable_servers(self, servers: tuple[Server, ...], document: Document) -> tuple[Server, ...]:
        """The servers whose GPU computes in the run's precision."""
        dtype, key = self.dtype, f"{self.key}.dtype"
        lacking = [server for server in servers if not server.gpu.flops(dtype)]
        if len(lacking) == len(servers):
            fix = f"Set {key} to bf16, or choose another hardware.server."
            raise document.error(key, f"the GPUs of {part_ids(lacking)} have no {dtype}. {fix}")
        if lacking:
            document.note(f"Left out {part_ids(lacking)}: the GPU has no {dtype}.")
        return tuple(server for server in servers if server.gpu.flops(dtype))
