"""The code and libraries on which an experiment's results depend."""

from functools import cache
from pathlib import Path

from psysim.fingerprint import PACKAGE, fingerprint, library_versions, sources, with_imports
from psysim.study.experiment import built_in_experiments

METHOD_PACKAGES = ("numerics", "irt", "cat", "cdm", "io")


@cache
def ingredients(experiment: str | None, own_code_uses_psysim: bool) -> dict[str, str]:
    """Return, for each thing whose change can change a result, its hash or version.

    `experiment` is a built-in one's name, or None for the user's own.
    """
    files = with_imports(Path(__file__).with_name("replicate.py"))
    if experiment:
        used = with_imports(built_in_experiments()[experiment])
        packages = {file.relative_to(PACKAGE).parts[0] for file in used} & {*METHOD_PACKAGES}
        files |= used | (sources(*packages) if packages else set())
    if own_code_uses_psysim:
        files |= sources(*METHOD_PACKAGES, "experiments", "analysis") | {*PACKAGE.glob("*.py")}
        files -= {PACKAGE / "plotting.py"}
    return {"psysim's code": fingerprint(files)[:20]} | library_versions()


@cache
def installation() -> dict[str, str]:
    """Return what a worker must have in common with the driver."""
    return {"psysim's source": fingerprint(sources())[:12]} | library_versions()
