"""The places where psysim reaches into Snakemake. All are called from input functions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from psysim.cube.homes import CUBE
from psysim.report.publish import BRIEF, FIGURES, INDEX, PAGE, SUMMARIES, TABLES

_NAMES = {CUBE, *SUMMARIES, TABLES, FIGURES, PAGE, BRIEF, INDEX}


def force(workflow: Any, file: str) -> None:
    """Have the job that makes a file run, as `--forcerun` does, without making it a target."""
    workflow.dag.forcefiles.add(file)


def after_success(workflow: Any, check: Callable[[], None]) -> None:
    """Follow the main Snakefile's `onsuccess` with a check. A module's own handlers never run."""
    theirs = workflow._onsuccess

    def both(log: Any) -> None:
        theirs(log)
        check()

    workflow._onsuccess = both


def keep_in_place(workflow: Any, results: Path) -> None:
    """Stop Snakemake from copying the `update` outputs under `results`, to write them back later.

    psysim replaces a file in one step or not at all, so a failed job leaves nothing to restore.
    Writing a cube back would also write through its hard link, into the cube's lasting home.
    """
    persistence = workflow.persistence
    back_up, restore = persistence.backup_output, persistence.restore_output

    def is_psysims(file: Path) -> bool:
        return file.is_relative_to(results) and file.name in _NAMES

    persistence.backup_output = lambda file: None if is_psysims(file) else back_up(file)
    persistence.restore_output = lambda file: file.exists() if is_psysims(file) else restore(file)
