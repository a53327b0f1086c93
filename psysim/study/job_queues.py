"""Workers from Slurm, PBS and the like, through dask-jobqueue."""

import logging
import signal
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from psysim.errors import InputError

QUEUES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "oar": "OARCluster",
    "moab": "MoabCluster",
    "htcondor": "HTCondorCluster",
}
ONE_THREAD = {f"{library}_NUM_THREADS": 1 for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}


@cache
def import_jobqueue() -> ModuleType:
    """Import dask-jobqueue, which takes over Ctrl-C and so loads in the main thread only."""
    handler = signal.getsignal(signal.SIGINT)
    import dask_jobqueue

    signal.signal(signal.SIGINT, handler)
    return dask_jobqueue


def queue_cluster(queue: dict[str, Any], state: Path) -> Any:
    """Return a dask-jobqueue cluster with TLS and one thread a worker, with no jobs yet."""
    given = {key.replace("-", "_"): value for key, value in queue.items()}
    kind = given.pop("kind")
    given.pop("jobs", None)
    defaults = {
        "security": True,
        "processes": given.get("cores", 1),
        # The keys are written here, readable by their owner alone, for the jobs to read.
        "shared_temp_directory": str(state),
        "log_directory": str(state / "jobs"),
        "silence_logs": logging.CRITICAL,
    }
    ours = {
        "scheduler_options": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        | given.pop("scheduler_options", {}),
        "worker_extra_args": [
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *given.pop("worker_extra_args", []),
        ],
        "job_script_prologue": [
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
            *(f"export {name}={value}" for name, value in ONE_THREAD.items()),
            *given.pop("job_script_prologue", []),
        ],
    }
    if given.get("security") is False:
        given["security"] = None  # dask-jobqueue takes any other value for a wish for TLS
    try:
        return getattr(import_jobqueue(), QUEUES[kind])(**defaults | given | ours)
    except (ValueError, TypeError) as error:
        raise InputError(f"cluster: {str(error).splitlines()[0]}") from None
