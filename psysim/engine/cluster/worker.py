"""What runs on a Dask worker: it hands each task to a guarded child process.

A replication that takes unusually long is set aside. It keeps its process, and the worker goes on
in another, until the driver collects the result.
"""

import asyncio
import gc
import signal
import threading
import time
from copy import copy
from math import inf

import psutil
from distributed import Worker, get_worker

from psysim.engine.cluster.guard import Guard, Task, TaskStatus

MOST_SET_ASIDE = 8  # of one study, for each thread
_MOST_IDLE = 4  # child processes, for each thread
FORGOTTEN_SECONDS = 30  # after which a replication that no driver asks about is ended

_idle: list[Guard] = []
_choosing = threading.Lock()
_busy: set[Guard] = set()
_aside: dict[str, Guard] = {}  # by the task's key


def run_task(task: Task) -> tuple[str, TaskStatus | None]:
    """Return the worker's address, and a report unless there is no room to run the task."""
    worker = get_worker()
    guard = _free_guard(worker, task.study)
    if guard is None:
        time.sleep(0.2)
        return worker.address, None

    def share() -> float:
        return min(1.0, worker.state.nthreads / len(_busy))

    _busy.add(guard)
    guard.start(task)
    report = guard.watch(lambda: guard.report.seconds < task.patience, share)
    if report.ended:
        _busy.remove(guard)
        _idle.append(guard)
        return worker.address, report
    _aside[task.key], guard.asked_at = guard, time.monotonic()

    def keep_watching() -> None:
        guard.watch(lambda: time.monotonic() - guard.asked_at < FORGOTTEN_SECONDS, share)
        guard.close()
        _busy.remove(guard)
        time.sleep(FORGOTTEN_SECONDS if guard.report.ended else 0)
        _aside.pop(task.key, None)

    threading.Thread(target=keep_watching, daemon=True).start()
    return worker.address, report


async def ask_after(key: str) -> TaskStatus | None:
    """Return the report of a task that was set aside, or None if it is not here."""
    await asyncio.sleep(0.5)
    if guard := _aside.get(key):
        guard.asked_at, report = time.monotonic(), copy(guard.report)
        if report.ended:
            _aside.pop(key, None)
        return report
    return None


def _free_guard(worker: Worker, study: str) -> Guard | None:
    waiting = [aside for aside in list(_aside.values()) if not aside.report.ended]
    if sum(aside.study == study for aside in waiting) >= MOST_SET_ASIDE * worker.state.nthreads:
        return None
    with _choosing:
        for guard in list(_idle):
            if not guard.alive or len(_idle) > _MOST_IDLE * worker.state.nthreads:
                _idle.remove(guard)
                guard.close()
        if fit := [guard for guard in reversed(_idle) if guard.may_serve(study)]:
            guard = max(fit, key=lambda guard: study == guard.study)
            _idle.remove(guard)
            return guard
    if sizes := [aside.memory for aside in waiting]:
        allowed = (worker.memory_manager.memory_limit or inf) - sum(sizes)
        # One more process may grow as large as these, and other workers may start one too.
        if max(sizes) > min(allowed, psutil.virtual_memory().available / 4):
            return None
    return _new_guard(worker)


def _new_guard(worker: Worker) -> Guard:
    # Dask removes this folder, also after a crash.
    return Guard(worker.local_directory, f"{worker.name} ({worker.address_safe})")


def dask_setup(worker: Worker) -> None:
    """Prepare a worker that the run itself started. Dask calls this by its name."""
    _idle.append(_new_guard(worker))  # it loads while the worker connects
    gc.freeze()  # what is imported by now is never garbage, and need not be searched
    # Ctrl-C reaches the whole process group; the driver decides what stops.
    signal.signal(signal.SIGINT, lambda *_: None)
