"""How far a training design's predicted speed can be trusted."""

from collections.abc import Iterator

from fabricopt.calibration.constants import Calibration, Evidence, shipped
from fabricopt.calibration.training import classes_of, traits_of
from fabricopt.instance.hints import either
from fabricopt_models.hardware.parts import Server
from fabricopt_models.llm import Llm
from fabricopt_models.llm.attention import Attention
from fabricopt_models.llm.latent import LatentAttention
from fabricopt_models.network.collectives import Links
from fabricopt_models.training.layout import TrainingLayout
from fabricopt_models.training.order import has_single_blocks
from fabricopt_models.training.run import TrainingRun

BEYOND = 2.0  # a warning is given beyond this multiple of the measured range


def training_expected_error(
    calibration: Calibration, run: TrainingRun, links: Links, layout: TrainingLayout
) -> float:
    """Mean absolute error, under cross-validation, of the measured runs like this one."""
    classes = classes_of(run.llm, links.server)
    evidence = _evidence(calibration)
    # The few runs on one GPU may agree by luck, so their error counts only if it is larger.
    return max(evidence[0].error(classes) or 0.0, evidence[0].error(classes[1:]) or 0.0)


def training_spread(calibration: Calibration, run: TrainingRun, server: Server) -> float:
    """The standard deviation of the logarithm of the run's real throughput."""
    return 1.25 * (_evidence(calibration)[0].error(classes_of(run.llm, server)) or 0.0)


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
    if not any(name.endswith(f", {server.gpu.id}") for each in evidence for name in each.errors):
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
    if run.llm.experts:
        yield (
            "The training speed takes tokens to be spread evenly over the experts, as benchmarks "
            "force them to be. Runs with real routing were 8-20% slower."
        )
    if mechanisms := _unmeasured_mechanisms(run.llm):
        yield (
            f"No measured training run used {either(mechanisms)}. That time and memory are "
            "estimates, which the expected error does not cover."
        )
    if layout.offload:
        yield "Too few measured training runs offload to the host: its cost is an estimate."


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
