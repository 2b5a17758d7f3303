"""What the tails cost: the best design if each bound on a percentile were one on the mean."""

from dataclasses import replace

from fabricopt.clock import Clock
from fabricopt.design.assembly import in_brief
from fabricopt.design.proof import EvenChance
from fabricopt.instance.instance import Instance
from fabricopt.problem import Problem
from fabricopt.serving.corrections import Corrections
from fabricopt.serving.workload import Serving
from fabricopt.tails.search import Solve


def for_the_mean(
    instance: Instance, problem: Problem, gap: float, clock: Clock
) -> EvenChance | None:
    """None if no percentile is bound, or once time is up."""
    serving = [x for x in instance.workloads if isinstance(x, Serving)]
    keys = {f"{x.key}.slo": _as_means(x) for x in serving if x.slo.percentile_keys}
    if not keys or clock.stopped():
        return None
    clock.report("Looking for what the tail costs")
    weights = problem.changed().known_references  # of workloads that take turns
    kept = {name: Corrections(x.size, x.stored) for name, x in instance.corrections.items()}
    plain = replace(instance.changed(keys), corrections=kept, references=weights)
    found = Solve(gap, Clock(clock.left_s, None), confirms=False).passing(plain)
    best = None if clock.stopped() else found.result.best
    return in_brief(found.menu.problem, best) if best else None


def _as_means(workload: Serving) -> dict[str, str]:
    """The tightest bound on each latency."""
    falling = sorted(workload.slo.limits_s.items(), key=lambda each: -each[1])
    return {key.partition("_")[0]: f"{limit_s!r} s" for key, limit_s in falling}
