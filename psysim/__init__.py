"""Monte Carlo studies in psychometrics, and the same methods on your own data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psysim.analysis.diagnosis import fit
    from psysim.analysis.replayed_tests import posthoc
    from psysim.analysis.scoring import score
    from psysim.archive import open_cube
    from psysim.errors import InputError, RunError
    from psysim.report.summary import summarize
    from psysim.runs.direct import run

__all__ = ["InputError", "RunError", "fit", "open_cube", "posthoc", "run", "score", "summarize"]

# Loaded on first use, so that `import psysim` answers at once.
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "fit": "analysis.diagnosis",
    "open_cube": "archive",
    "posthoc": "analysis.replayed_tests",
    "run": "runs.direct",
    "score": "analysis.scoring",
    "summarize": "report.summary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'psysim' has no attribute {name!r}")
    return getattr(import_module(f"psysim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
