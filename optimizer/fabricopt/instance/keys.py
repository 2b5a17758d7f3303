"""Every key of an instance. `scripts/reference` writes the manual's tables from these."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, field_validator

from fabricopt.chance import EVEN, deviations_for
from fabricopt.fleet.keys import read_kind
from fabricopt.instance import quantities as q
from fabricopt.instance.fields import Section, group, setting
from fabricopt.instance.readers import accepts, amount, by_id, choice, word
from fabricopt.instance.values import ById, Degrees, Gpus, Ids, PowerLimit, Text
from fabricopt.money.keys import EconomicsKeys
from fabricopt.network.keys import NetworkKeys
from fabricopt.serving.keys import ServingKeys
from fabricopt.site.keys import Facility, Storage
from fabricopt.training.keys import TrainingKeys

Objective = Literal["tokens-per-dollar", "min-cost", "max-throughput", "max-profit"]

MOST_MIX = 8
TRAINING_ONLY_KEYS = ("sequence", "global_batch")


class Size(Section):
    gpus: Gpus = setting("exactly this many, owned ones included; up to 1,048,576")
    max_gpus: Gpus = setting("at most this many, owned ones included")
    budget_usd: Annotated[float | None, amount(q.USD.within(1, 1e13))] = setting(
        "purchase price, at most", key="budget", example="$50M"
    )
    power_w: PowerLimit = setting("facility power with PUE, at most", key="power", example="2 MW")
    demand_tokens_per_s: Annotated[float | None, amount(q.TOKEN_RATE)] = setting(
        "output or trained tokens/s, at least; tokens beyond it count for nothing", key="demand"
    )
    confidence: Annotated[float | None, amount(q.CONFIDENCE)] = setting(
        "the [chance](performance.md#ranges-and-confidence) that each demand, load and training "
        "deadline is met, given the model's error; up to 99.9%",
        unset="50%, which buys no margin",
        example="90%",
    )

    @property
    def says_how_much(self) -> bool:
        return bool(self.written().keys() - {"confidence"})

    @property
    def deviations(self) -> float:
        return deviations_for(self.confidence or EVEN)


class HardwareKeys(Section):
    server: Ids = setting("servers and rack systems to pick from", unset="every server on offer")
    mix: Annotated[int, amount(q.COUNT.within(1, MOST_MIX))] = setting(
        "the most server models to buy; models that you own come on top",
        1,
        why="one model is simpler to buy and to run",
    )


class ScaleUpKeys(Section):
    topology: Annotated[tuple[str, ...] | None, choice(word("switched", "torus", "full-mesh"))] = (
        setting("how the GPUs of a domain are joined", unset="as sold")
    )
    domain: Degrees = setting(
        "GPUs in one domain: whole servers, and a divisor of `size.gpus`",
        unset="as sold",
        example=64,
    )
    bandwidth: Annotated[tuple[float, ...] | None, choice(q.BANDWIDTH)] = setting(
        "per GPU, in one direction", unset="as sold"
    )


def _of_its_kind(value: Any) -> Any:
    """Validates a workload as the kind that it states, or else that its keys suggest."""
    given = value if isinstance(value, dict) else {}
    try:
        training = read_kind(given.get("kind")) == "training"
    except ValueError:
        training = any(key in given for key in TRAINING_ONLY_KEYS)
    return (TrainingKeys if training else ServingKeys).model_validate(value)


@accepts("part ids, or text", *by_id.forms, {"type": "string"})
def _read_existing(value: Any) -> str | dict[str, Any]:
    if not isinstance(value, str | dict):
        raise ValueError(
            f"expected what you own, found {q.shown(value)}. Write it like {{hgx-h100: 64}}, or "
            "give the path of a saved design."
        )
    return value.strip() if isinstance(value, str) else dict(by_id(value))


AnyWorkload = ServingKeys | TrainingKeys


class InstanceKeys(Section):
    name: Text = setting("title for outputs", unset="the file's name")
    objective: Annotated[Objective | None, word(*get_args(Objective))] = setting(
        "what the best design is best at",
        unset="`min-cost` with no workload, or with loads; `max-throughput` when `size` has only "
        "upper limits; else `tokens-per-dollar`",
    )
    size: Size = group(
        "how much to build; it needs at least one key, unless the workloads state loads", Size
    )
    workload: ServingKeys | TrainingKeys | None = setting(
        "what the cluster serves or trains; leave it out to size a network alone"
    )
    workloads: dict[str, Annotated[AnyWorkload, BeforeValidator(_of_its_kind)]] | None = setting(
        "several workloads, in place of `workload`; they take turns, unless each states a load"
    )
    existing: Annotated[str | dict[str, Any] | None, _read_existing] = setting(
        "[what you own](fleets.md#what-you-own): counts by part id, or the path of a saved design"
    )
    hardware: HardwareKeys = group("the servers that take part", HardwareKeys)
    scale_up: ScaleUpKeys | None = setting("other scale-up fabrics than a server is sold with")
    network: NetworkKeys = group("the GPU fabric and the side networks", NetworkKeys)
    facility: Facility = group("the data hall and its racks", Facility)
    storage: Storage = group("what the storage must hold and deliver", Storage)
    economics: EconomicsKeys = group("running costs and revenue", EconomicsKeys)
    parts: ById = Field(
        default_factory=dict, description="your own parts, and changes to the catalog's, by id"
    )
    prices: ById = Field(
        default_factory=dict, description="net unit prices in US dollars, by part id"
    )
    calibration: Any = setting(
        "path of a file that `fabricopt calibrate` wrote, or its contents", unset="the shipped fit"
    )

    _workload_of_its_kind = field_validator("workload", mode="before")(_of_its_kind)

    @property
    def every_workload(self) -> dict[str, AnyWorkload]:
        """Each workload by its dotted key."""
        several = {f"workloads.{place}": each for place, each in (self.workloads or {}).items()}
        return {"workload": self.workload, **several} if self.workload else several
