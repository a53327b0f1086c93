"""`psysim run`: the short way to the Snakefile's graph."""

import logging
import os
import sys
from contextlib import chdir
from typing import NoReturn

from platformdirs import user_cache_path

from psysim.report.publish import PAGE, refresh_index, short_table
from psysim.stages.config import SNAKEFILE, Config
from psysim.stages.run import Run
from psysim.study.document import shown
from psysim.support.errors import InputError, RunError

INTERRUPTED = 130


def run_workflow(config: Config) -> NoReturn:
    """Run what is due, say how each study ended, and exit."""
    run = Run(config)
    run.survey()
    with run:
        due = run.survey()  # another run may have ended while this one waited
        if any("{" in name for name in run.files):  # Snakemake would take it for a wildcard
            from psysim.stages.direct import do_stages

            do_stages(run, due)
        elif due:
            _execute(run)
        if not run.stop.is_set():  # the rule for the index waits for all studies, and one may fail
            refresh_index(run.results)
    for name in run.files:
        if not ({name, ""} & run.errors.keys() or run.stop.is_set()):
            reused = "" if name in due else " (up to date, nothing computed)"
            print(f"\n{short_table(run.results / name).rstrip()}")
            print(f"Report: {shown(run.results / name / PAGE)}{reused}", flush=True)
    sys.exit(report_faults(run))


def report_faults(run: Run) -> int:
    """Print what went wrong in a run, and return its exit status."""
    if run.stop.is_set():
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    for message in dict.fromkeys([*run.failures.values(), *map(str, run.errors.values())]):
        print(f"\nerror: {message}", file=sys.stderr)
    if any(isinstance(error, InputError) for error in run.errors.values()):
        return 2
    return 1 if run.errors or run.failures else 0


def _execute(run: Run) -> None:
    from snakemake.api import GreedySchedulerSettings, SnakemakeApi
    from snakemake.settings import types as settings

    # Snakemake insists on writing to the user's cache folder.
    cache = user_cache_path()
    if not os.access(next(path for path in (cache, *cache.parents) if path.exists()), os.W_OK):
        os.environ["XDG_CACHE_HOME"] = str(run.state)
    complaints: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            complaints.append(record.getMessage())
        return False

    logging.getLogger("snakemake.logging").addFilter(collect)
    # Snakemake's own records go into the hidden folder, and it sees no more of the path than this.
    results = os.path.relpath(run.results.resolve(), run.state.resolve())
    output = settings.OutputSettings(quiet={settings.Quietness.ALL}, enable_file_logging=False)
    try:
        with chdir(run.state), SnakemakeApi(output) as api:
            workflow = api.workflow(
                # A job for each study, so that one that hangs keeps no other from starting.
                settings.ResourceSettings(cores=len(run.files) + 1, resources={"canvas": 1}),
                settings.ConfigSettings(config={"results": results}),
                snakefile=SNAKEFILE,
            )
            dag = settings.DAGSettings(rerun_triggers=frozenset(), force_incomplete=True)
            workflow.dag(dag).execute_workflow(
                execution_settings=settings.ExecutionSettings(
                    keep_going=True, lock=False, use_threads=True, keep_metadata=False
                ),
                scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=GreedySchedulerSettings(),
            )
    except KeyboardInterrupt:
        run.stop.set()
    except Exception as error:
        if not (run.errors or run.failures):
            run.errors[""] = RunError("\n".join(["Snakemake failed.", *complaints, str(error)]))
