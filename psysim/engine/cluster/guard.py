"""Runs tasks in a child process, and sees which replication crashes it or takes too long.

No replication runs in a Dask worker itself, so the worker answers whatever a replication does.
"""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from math import inf
from multiprocessing.connection import Pipe
from shutil import rmtree

import psutil

from psysim.study.seeds import HASH_SEED

_THREAD_COUNTS = [
    *(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "GOTO", "BLIS", "NUMBA")),
    *("NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "VECLIB_MAXIMUM_THREADS"),
]
WORKER_ENVIRONMENT = {
    **dict.fromkeys(_THREAD_COUNTS, "1"),
    **HASH_SEED,
    # Dask's own value makes malloc hand back, and fault in again, every array of 128 KiB.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}
# What does not count as a replication's own time. An import can hang, so it has less.
LOADING_SECONDS, IMPORTING_SECONDS = 600, 15
STOPPED_SECONDS = 10  # after which a child that was stopped by a signal is given up

# The child shares seven numbers. `Replicator.run` keeps the first four, and these are the others.
LOADING, IMPORTING, HAS_READ_FILES = 4, 5, 6
_PLACE_BYTES = 56
_START = (
    "import sys; given, sys.path[:] = sys.argv[1:5], sys.argv[5:]; del sys.argv[1:]; "
    "from psysim.engine.cluster.child import serve; serve(*given)"
)


def shared_place(handle: int) -> memoryview:
    return memoryview(mmap.mmap(handle, _PLACE_BYTES)).cast("q")


@dataclass(frozen=True)
class Task:
    key: str
    study: str
    work: bytes  # the pickled arguments for the child. The worker need not load what they name.
    first_replication: int
    time_limit: float | None
    patience: float  # the seconds after which a replication is set aside


@dataclass
class TaskStatus:
    """How a task stands. With neither `answer` nor `error`, it is still under way."""

    place: tuple[int, int, int]
    seconds: float = 0.0  # of the replication at `place`
    longest: float = 0.0  # the seconds of the task's slowest replication
    answer: bytes | None = None  # the child's, pickled
    error: str | None = None  # why the child is gone
    timed_out: bool = False

    @property
    def ended(self) -> bool:
        return self.answer is not None or self.error is not None


class Guard:
    """A child process, which ends with all that it started when the guard or the worker does."""

    def __init__(self, folder: str, worker: str) -> None:
        scratch = os.path.realpath(tempfile.mkdtemp(dir=folder))
        # This shell kills its process group when the worker's end of its input closes. A thread in
        # the child could not, while a replication holds the GIL.
        leader = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -9 0"], stdin=subprocess.PIPE, process_group=0
        )
        self._pipe, theirs = Pipe()
        with theirs, tempfile.TemporaryFile(dir=scratch) as file:
            file.write(bytes(_PLACE_BYTES))
            file.flush()
            self._place = shared_place(file.fileno())
            handles = theirs.fileno(), file.fileno()
            self._child = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, [*handles, scratch, worker, *sys.path])],
                pass_fds=handles,
                stdin=subprocess.DEVNULL,
                env=os.environ | WORKER_ENVIRONMENT,
                process_group=leader.pid,
            )
        self.study = ""  # of the last task
        self.asked_at = 0.0  # when a driver last asked after a task that was set aside
        self._process = psutil.Process(self._child.pid)
        self.close = weakref.finalize(self, _end, leader, self._child, self._process, scratch)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def may_serve(self, study: str) -> bool:
        """Code keeps what it has read, so a process that has read files serves no other study."""
        return study == self.study or not self._place[HAS_READ_FILES]

    @property
    def memory(self) -> int:
        with suppress(psutil.Error):
            return self._process.memory_info().rss
        return 0

    def start(self, task: Task) -> None:
        self.study, self.report = task.study, TaskStatus((0, task.first_replication, -1))
        for index, value in enumerate([*self.report.place, 0, 1]):
            self._place[index] = value
        self._limit = task.time_limit or inf
        self._used = self._generating = self._loading = self._importing = self._stopped = 0.0
        self._round = 0
        self._task: bytes | None = task.work

    def watch(self, go_on: Callable[[], bool], share: Callable[[], float]) -> TaskStatus:
        """Wait until the task ends, or `go_on` says not to. Return how it stands then.

        `share` gives the part of a core that the child can count on, and so the part of the time
        that counts against the limit.
        """
        interval, before = min(0.1, max(self._limit / 10, 0.002)), time.monotonic()
        while not self.report.ended and go_on():
            try:
                if self._task and self._process.status() != psutil.STATUS_STOPPED:
                    self._pipe.send_bytes(self._task)
                    self._task = None
                if self._pipe.poll(interval):
                    self.report.answer = self._pipe.recv_bytes()
                elif not self.alive:  # a program that it started may hold the pipe open
                    raise EOFError
                else:
                    now = time.monotonic()
                    # A long gap means that this process was suspended, most likely with the child.
                    self._count(min(now - before, 1.0), share())
                    before = now
            except (EOFError, OSError, psutil.Error):
                self._note_crash()
        if self.report.error:
            self.close()
        return copy(self.report)

    def _count(self, seconds: float, share: float) -> None:
        report = self.report
        piece, replication, cell, this_round, loading, importing, _ = self._place
        begun_again, self._round = this_round != self._round, this_round
        if begun_again or (piece, replication, cell) != report.place:
            # A replication's time is that of generating its data and of its own cell's analysis.
            if begun_again or (piece, replication) != report.place[:2]:
                self._generating = 0.0
            elif report.place[2] < 0:
                self._generating = self._used
            report.place = piece, replication, cell
            report.seconds = self._used = self._generating
            self._loading = self._importing = 0.0
        elif self._process.status() == psutil.STATUS_STOPPED:
            self._stopped += seconds
            if self._stopped > STOPPED_SECONDS:
                report.error = "Crash: the process was stopped by a signal during this replication."
        elif loading and self._loading < LOADING_SECONDS:
            self._loading += seconds
        elif importing and self._importing < IMPORTING_SECONDS:
            self._importing += seconds
        else:
            self._used += seconds * share
            report.seconds += seconds
            report.longest = max(report.longest, self._used)
            if self._used > self._limit:
                report.timed_out = True
                report.error = (
                    f"TimeLimit: this replication took longer than time_limit ({self._limit:g} s), "
                    "and was ended."
                )

    def _note_crash(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        self.close()
        status = self._child.returncode
        names = {-number: f"was killed by {number.name}" for number in signal.Signals}
        how = names.get(status, f"exited ({status})")
        self.report.place = self._place[0], self._place[1], self._place[2]
        self.report.error = f"Crash: the process {how} during this replication."


def kill_with_descendants(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error, OSError):
                # A group that one of them leads may hold orphans, which are no longer descendants.
                if member != process and os.getpgid(member.pid) == member.pid:
                    os.killpg(member.pid, signal.SIGKILL)
                member.kill()


def _end(
    leader: subprocess.Popen[bytes],
    child: subprocess.Popen[bytes],
    process: psutil.Process,
    scratch: str,
) -> None:
    kill_with_descendants(process)
    with suppress(OSError):
        os.killpg(leader.pid, signal.SIGKILL)
    leader.communicate()
    child.wait()
    rmtree(scratch, ignore_errors=True)
