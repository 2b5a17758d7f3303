"""How far a training design's predicted speed can be trusted."""

import math
from collections.abc import Iterator

from fabricopt.calibration.constants import LEAST_ROWS, Calibration, Evidence, Score, shipped
from fabricopt.calibration.training import UNSEEN, classes_of, size_traits, traits_of
from fabricopt.instance.hints import either
from fabricopt.training.nearest import published_runs
from fabricopt_models.hardware.parts import Server
from fabricopt_models.llm import Llm
from fabricopt_models.llm.attention import Attention
from fabricopt_models.llm.latent import LatentAttention
from fabricopt_models.network.collectives import Links
from fabricopt_models.training.layout import TrainingLayout
from fabricopt_models.training.order import has_single_blocks
from fabricopt_models.training.run import TrainingRun
from fabricopt_models.training.timing import MEASURED_LOCAL_EXPERTS

BEYOND = 2.0  # a warning is given beyond this multiple of the measured range
SPREAD_PER_ERROR = math.sqrt(math.pi / 2)  # a normal variable's deviation over its mean size
# A class's own error is weighed against that of the wider class as if that had so many runs. Many
# published runs repeat one layout, so a few dozen can agree by luck.
WIDER_ROWS = 50
SAME_SIZE = 0.02  # a table's dimensions leave out norms and biases

# Estimates of the further spread from what no run tells. They add as independent errors.
OTHER_GPU = 0.1
OTHER_VENDOR = 0.2
OTHER_MECHANISM = 0.15
EACH_DOUBLING = 0.07  # of the sequence or the parameters, beyond the measured range
REAL_ROUTING = 0.1  # only one model was measured with it, at one `ep`


def training_expected_error(calibration: Calibration, run: TrainingRun, server: Server) -> float:
    """The mean absolute error that goes with the spread."""
    return round(training_spread(calibration, run, server) / SPREAD_PER_ERROR, 4)


def training_spread(calibration: Calibration, run: TrainingRun, server: Server) -> float:
    """The standard deviation of the logarithm of the run's real throughput."""
    llm = run.llm
    measured = any(
        math.isclose(each.params, llm.total_params, rel_tol=SAME_SIZE)
        and math.isclose(each.active_params, llm.active_params, rel_tol=SAME_SIZE)
        for each in published_runs()
    )
    return spread_of(calibration, run, server, new_model=not measured)


def spread_of(
    calibration: Calibration, run: TrainingRun, server: Server, *, new_model: bool
) -> float:
    evidence, other_gpu = _evidence(calibration), not _is_measured(calibration, server)
    sizes = size_traits(run.llm, run.sequence)
    return math.hypot(
        SPREAD_PER_ERROR * _held_out_error(calibration, run.llm, server, new_model),
        other_gpu * (OTHER_GPU if server.gpu.vendor == "NVIDIA" else OTHER_VENDOR),
        OTHER_MECHANISM * bool(_unmeasured_mechanisms(run.llm)),
        REAL_ROUTING * (bool(run.llm.experts) and run.routing == "real"),
        *(EACH_DOUBLING * _doublings_outside(evidence, *each) for each in sizes.items()),
    )


def _held_out_error(calibration: Calibration, llm: Llm, server: Server, new_model: bool) -> float:
    """That of the published runs like this one, and then of the user's, as far as they go."""
    own, published = (each.errors for each in _evidence(calibration))
    classes = classes_of(llm, server)
    error = published[classes[1]].error
    if score := published.get(classes[0]):
        error = _blended(error, WIDER_ROWS, score)
    if llm.experts:  # few families were measured, and their software changes fast
        error = max(error, published[UNSEEN if new_model else classes[-1]].error)
    if own != published and (score := next((own[x] for x in classes if x in own), None)):
        error = _blended(error, LEAST_ROWS, score)
    return error


def _blended(error: float, rows: int, score: Score) -> float:
    return (error * rows + score.error * score.rows) / (rows + score.rows)


def _is_measured(calibration: Calibration, server: Server) -> bool:
    classes = (name for each in _evidence(calibration) for name in each.errors)
    gpus = {name.rpartition(", ")[2] for name in classes} | {x.gpu for x in published_runs()}
    return server.gpu.id in gpus


def _doublings_outside(evidence: list[Evidence], trait: str, value: float) -> float:
    ends = [end for each in evidence for end in each.ranges.get(trait, ())]
    return math.log2(max(1, value / max(ends), min(ends) / value))


def training_unmeasured(
    calibration: Calibration, run: TrainingRun, links: Links, layout: TrainingLayout
) -> Iterator[str]:
    """A warning for each way in which the run lies outside what was measured."""
    server, evidence = links.server, _evidence(calibration)
    if server.traits.is_idealised:
        yield (
            f"Training on {server.box.id} is timed at its study's efficiencies, which real runs do "
            "not reach. The expected error is that of real hardware, and does not cover this."
        )
        return
    if not _is_measured(calibration, server):
        yield f"No measured training run used the {server.gpu.id}; its speed is from its ratings."
    beyond = []
    for trait, value in traits_of(run.llm, run.sequence, layout).items():
        most = max((each.ranges[trait][1] for each in evidence if trait in each.ranges), default=0)
        if most and value > BEYOND * most:
            beyond.append(
                f"{trait.partition(' ')[2]} {_short(value)} (measured up to {_short(most)})"
            )
    if beyond:
        yield f"Training is predicted far beyond the measured runs: {'; '.join(beyond)}."
    if run.llm.experts and run.routing == "real" and not run.constants.expert_skew:
        yield (
            "The calibration gives uneven routing no cost (`expert_skew` is 0). Unless its runs "
            "had real routing, run `fabricopt calibrate` again."
        )
    if mechanisms := _unmeasured_mechanisms(run.llm):
        yield (
            f"No measured training run used {either(mechanisms)}. That time and memory are "
            "estimates, so the range is wider."
        )
    if (held := run.llm.moe.count // layout.ep) > MEASURED_LOCAL_EXPERTS:
        yield (
            f"Each GPU trains {held} experts of a layer, and none in a measured run had more than "
            f"{MEASURED_LOCAL_EXPERTS}. The step includes a margin for that. To stay with measured "
            "layouts, pin a larger workload.layout.ep."
        )
    if layout.offload:
        yield "Too few measured training runs offload to the host: the step includes a margin."


def _unmeasured_mechanisms(llm: Llm) -> list[str]:
    """A table of runs has no columns for these."""
    found = [x.title for x in llm.groups if not isinstance(x, Attention | LatentAttention)]
    found += [each.sparse.title for each in llm.attention if each.sparse]
    widths = {(x.heads, x.cached_heads, x.key_dim, x.value_dim) for x in llm.attention}
    others = {
        "attention layers of different widths": len(widths) > 1,
        "gated attention": any(each.gated for each in llm.attention),
        "layers of one block": has_single_blocks(llm),
        "latent experts": llm.moe.latent,
        "several residual streams": llm.residual_streams > 1,
    }
    return list(dict.fromkeys([*found, *filter(others.get, others)]))


def _short(count: float) -> str:
    return f"{count / 1e9:,.0f} billion" if count >= 1e9 else f"{count:,.0f}"


def _evidence(calibration: Calibration) -> list[Evidence]:
    """The user's own runs first, and then those behind the shipped constants."""
    return [each.evidence.get("training", Evidence()) for each in (calibration, shipped())]
