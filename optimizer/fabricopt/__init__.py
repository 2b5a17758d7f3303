"""Choose a GPU cluster's servers, network fabric and parallel layout."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Design",
    "InputError",
    "Instance",
    "audit",
    "calibrate",
    "compare",
    "export",
    "load",
    "load_design",
    "pareto",
    "predict",
    "risk",
    "sensitivity",
    "simulate",
    "solve",
    "sweep",
    "trace",
    "verify",
]

_HOMES = {
    "Design": "fabricopt.design",
    "InputError": "fabricopt.errors",
    "Instance": "fabricopt.instance.instance",
    "audit": "fabricopt.money.audit",
    "calibrate": "fabricopt.calibration.calibrate",
    "compare": "fabricopt.analysis.compare",
    "export": "fabricopt.exports",
    "load": "fabricopt.instance.loading",
    "load_design": "fabricopt.design.file",
    "pareto": "fabricopt.analysis.pareto",
    "predict": "fabricopt.calibration.predict",
    "risk": "fabricopt.analysis.risk",
    "sensitivity": "fabricopt.analysis.sensitivity",
    "simulate": "fabricopt.replay.command",
    "solve": "fabricopt.solving",
    "sweep": "fabricopt.analysis.sweep",
    "trace": "fabricopt.traffic.command",
    "verify": "fabricopt.checks.review",
}

if TYPE_CHECKING:
    from fabricopt.analysis.compare import compare
    from fabricopt.analysis.pareto import pareto
    from fabricopt.analysis.risk import risk
    from fabricopt.analysis.sensitivity import sensitivity
    from fabricopt.analysis.sweep import sweep
    from fabricopt.calibration.calibrate import calibrate
    from fabricopt.calibration.predict import predict
    from fabricopt.checks.review import verify
    from fabricopt.design import Design
    from fabricopt.design.file import load_design
    from fabricopt.errors import InputError
    from fabricopt.exports import export
    from fabricopt.instance.instance import Instance
    from fabricopt.instance.loading import load
    from fabricopt.money.audit import audit
    from fabricopt.replay.command import simulate
    from fabricopt.solving import solve
    from fabricopt.traffic.command import trace
else:
    # Imported on first use, so that `--help` does not wait for Pyomo.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
