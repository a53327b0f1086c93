"""The process in which replications run. A worker's `Guard` starts it and watches it."""

import gc
import pickle
import sys
from collections import OrderedDict
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from psysim.engine.cluster.guard import HAS_READ_FILES, IMPORTING, LOADING, shared_place
from psysim.engine.replication.replicator import Outcome, Piece, Replicator
from psysim.engine.replication.watch import watch
from psysim.study.environment import ingredients, installation
from psysim.study.job import Job
from psysim.support import clock
from psysim.support.errors import InputError, RunError
from psysim.support.tracebacks import describe_error

SECONDS_A_TASK = 1.0  # at most, besides the replication under way: no more is lost in a crash
IDLE_SECONDS = 60  # after which the process ends, as its worker may live for days
_JOBS_KEPT = 4


def refuse_if_foreign(worker: str, found: dict[str, str], expected: dict[str, str]) -> None:
    different = [
        f"{name} is {found.get(name)} there and {ours} here"
        for name, ours in expected.items()
        if found.get(name) != ours
    ]
    if different:
        raise RunError(
            f"the worker {worker} is refused: {'; '.join(different)}. Both need the same psysim "
            "and libraries. After an edit or upgrade, restart the workers and this Python."
        )


def serve(pipe_handle: str, place_handle: str, scratch: str, worker: str) -> None:
    pipe, place = Connection(int(pipe_handle)), shared_place(int(place_handle))
    replicators: OrderedDict[str, Replicator] = OrderedDict()  # by job
    has_run_own_code = False

    def run(job: Job, pieces: list[Piece], expected: dict[str, str]) -> Outcome | None:
        """Run a task. Return None if it must be sent again with the study's files."""
        nonlocal has_run_own_code
        refuse_if_foreign(worker, installation() | ingredients(*job.code_kind), expected)
        if job.name not in replicators:
            if job.files is None:
                return None
            has_run_own_code |= bool(job.own_code)
            replicators[job.name] = Replicator(job, Path(scratch))
            if len(replicators) > _JOBS_KEPT:
                replicators.popitem(last=False)
        replicators.move_to_end(job.name)
        place[LOADING] = 0
        try:
            return replicators[job.name].run(pieces, SECONDS_A_TASK, place)
        finally:
            place[LOADING] = 1

    def report_pause(change: int, importing: bool) -> None:
        place[IMPORTING if importing else LOADING] += change

    clock.listeners.append(report_pause)
    gc.freeze()  # what is imported by now is never garbage, and need not be searched
    with suppress(EOFError, ConnectionError):
        while pipe.poll(IDLE_SECONDS):
            task = pipe.recv_bytes()
            answer: Outcome | RunError | None
            try:
                answer = run(*pickle.loads(task))
            except (InputError, RunError) as error:  # such as a library that this machine lacks
                answer = RunError(str(error))
            except Exception as error:
                answer = RunError(f"a worker could not run a task.\n{describe_error(error)}")
            place[HAS_READ_FILES] = bool(has_run_own_code and watch().files)
            with suppress(OSError, ValueError):
                sys.stdout.flush()  # what own code printed, as this process ends by being killed
            pipe.send_bytes(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
