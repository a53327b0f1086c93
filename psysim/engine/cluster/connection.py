"""The Dask cluster of a run: local, started through a job queue, or already there."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Nanny

from psysim.engine.cluster.child import refuse_if_foreign
from psysim.engine.cluster.guard import WORKER_ENVIRONMENT, kill_with_descendants
from psysim.engine.cluster.job_queues import queue_cluster
from psysim.engine.cluster.queued_jobs import QueuedJobs
from psysim.engine.cluster.roster import Roster
from psysim.study.environment import installation
from psysim.support.errors import InputError, RunError

CONNECT_SECONDS = 10
IDLE_SECONDS = 30  # how long an existing cluster may have no worker

LOST = (
    "lost the connection to the scheduler. Finished replications are kept: run the same command "
    "again."
)

_OWN_CLUSTER = {
    # Dask serves HTTP without a password even with no dashboard, and login nodes are shared.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # The driver sends a dead worker's tasks again, and counts them.
    "distributed.scheduler.allowed-failures": 0,
    # The driver watches for silent workers itself, and allows for having been suspended.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",  # not 50 wake-ups a second in every process
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


class Cluster:
    """Connects or starts when `client` is first called, so a run with no work starts nothing."""

    def __init__(
        self,
        cores: int | None,
        scheduler: str | Client | None,
        queue: dict[str, Any] | None,
        state: Path,
        say: Callable[[str], None],
    ) -> None:
        self._cores, self._scheduler, self._queue = cores, scheduler, queue
        self._state, self._say = state, say
        self._lock = threading.Lock()
        self._cleanup = ExitStack()
        self._client: Client | None = None
        self._fault: Exception | None = None
        self.is_local = not scheduler and not queue
        self._local: LocalCluster | None = None
        self._jobs: QueuedJobs | None = None
        self._looking = threading.Lock()
        self._roster = Roster(time=-inf)
        self._idle: float | None = None  # the seconds without a usable worker

    def client(self) -> Client:
        with self._lock:
            if self._fault:
                raise self._fault
            if self._client is None:
                try:
                    self._client = self._connect()
                except (InputError, RunError) as fault:
                    self._fault = fault
                    raise
            return self._client

    def roster(self, at_once: bool = False) -> Roster:
        """Return the workers, as of a second ago at most. Raise `RunError` if none will come."""
        with self._looking:
            before = self._roster
            if at_once or time.monotonic() - before.time > (1 if before.threads else 0.05):
                self._roster = before.following(self._ask_for_workers(), self._say)
                self._restart_silent_workers()
                if self._jobs:
                    self._jobs.roster = self._roster
                self._watch_idleness(min(self._roster.time - before.time, 2.0))
            return self._roster

    def note_progress(self) -> None:
        if self._jobs:
            self._jobs.progress_at = time.monotonic()

    def close(self) -> None:
        with self._lock:
            self._cleanup.close()

    def _ask_for_workers(self) -> dict[str, Any]:
        client: Any = self.client()
        for pause in (0.1, 1, 0):  # one broken connection is not a lost scheduler
            if client.status in ("closing", "closed"):
                break
            # A client that is reconnecting or giving up raises errors of many kinds.
            with suppress(Exception):
                # `scheduler_info` would hand back old news after an error.
                identity = client.scheduler.identity
                return client.sync(identity, n_workers=-1, callback_timeout=30)["workers"]
            time.sleep(pause)
        raise RunError(LOST)

    def _restart_silent_workers(self) -> None:
        for nanny in list(self._local.workers.values()) if self._local else []:
            if nanny.worker_address in self._roster.unusable:
                _kill_worker(nanny)

    def _watch_idleness(self, seconds: float) -> None:
        if self._roster.threads:
            self._idle = None
            return
        if self._jobs and self._jobs.fault:
            raise RunError(self._jobs.fault)
        if self._idle is None:
            self._idle = 0.0
            if not self.is_local:
                limit = "; Ctrl-C stops the run" if self._jobs else f" for up to {IDLE_SECONDS} s"
                self._say(f"The cluster has no workers. Waiting for one{limit}.")
            return
        self._idle += seconds
        # A queue may hold jobs back for hours, and that is no fault.
        if not self._jobs and self._idle > IDLE_SECONDS:
            faults = [f" The worker {m.name} {m.fault}." for m in self._roster.unusable.values()]
            raise RunError(
                f"the cluster has had no workers to use for {IDLE_SECONDS} s.{''.join(faults[:5])} "
                "Start some, then run the same command again; finished replications are kept."
            )

    def _connect(self) -> Client:
        if self._scheduler:
            client = self._scheduler
            client = self._join(client) if isinstance(client, str) else client
            _check_workers(client)
            return client
        self._cleanup.enter_context(dask.config.set(_OWN_CLUSTER))
        # Dask logs dying workers and closed connections, which the run deals with.
        for logger in map(logging.getLogger, ("distributed", "tornado", "asyncio")):
            self._cleanup.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        cluster = self._start_queue(self._queue) if self._queue else self._start_local()
        return self._cleanup.enter_context(Client(cluster, set_as_default=False))

    def _join(self, address: str) -> Client:
        joined: Future[Client] = Future()

        def join() -> None:
            try:
                joined.set_result(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
            except Exception as error:
                joined.set_exception(error)

        # Dask's own timeout does not cover a port that accepts the call and then says nothing.
        threading.Thread(target=join, daemon=True).start()
        try:
            client = joined.result(timeout=CONNECT_SECONDS + 2)
        except Exception as error:
            raise RunError(
                f"cannot reach the scheduler at {address} ({str(error) or 'no answer'}). "
                "Check the address, and for tls:// the certificates in Dask's configuration."
            ) from None
        return self._cleanup.enter_context(client)

    def _start_local(self) -> LocalCluster:
        self._cleanup.enter_context(_process_left_as_found())
        os.environ.update(WORKER_ENVIRONMENT)  # Dask lets the shell's values override its settings
        scratch = self._cleanup.enter_context(
            TemporaryDirectory(prefix="psysim-", ignore_cleanup_errors=True)
        )
        cluster = self._local = LocalCluster(
            n_workers=self._cores or CPU_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
            preload=["psysim.engine.cluster.worker"],
        )
        self._cleanup.callback(_stop_at_once, cluster)
        return cluster

    def _start_queue(self, queue: dict[str, Any]) -> Any:
        cluster = self._cleanup.enter_context(queue_cluster(queue, self._state))
        self._jobs = QueuedJobs(cluster, queue["kind"], self._say)
        self._cleanup.callback(self._jobs.close)
        self._jobs.start(queue.get("jobs", 1))
        return cluster


def _check_workers(client: Client) -> None:
    """Refuse workers with other code now; each task checks again, for those that join later."""
    expected = installation()
    names = {address: w["name"] for address, w in client.scheduler_info(-1)["workers"].items()}
    try:
        answers = client.sync(
            client._run, installation, on_error="return", callback_timeout=CONNECT_SECONDS
        )
    except TimeoutError:
        return  # a worker is silent, which the roster will show
    for address, found in answers.items():
        if isinstance(found, OSError):
            continue  # it has just died, which is no fault of its code
        if isinstance(found, Exception):
            found = {"psysim's source": f"unusable ({found!r})"}
        refuse_if_foreign(f"{names.get(address, '')} ({address})", found, expected)


def _stop_at_once(cluster: LocalCluster) -> None:
    """Kill the workers and what they started. Tasks are pure, so there is nothing to wait for."""
    for nanny in list(cluster.workers.values()):
        nanny.close_gracefully()  # only means: do not restart
        _kill_worker(nanny)
    cluster.close()


def _kill_worker(nanny: Nanny) -> None:
    with suppress(psutil.Error):
        if pid := nanny.pid:
            kill_with_descendants(psutil.Process(pid))


@contextmanager
def _process_left_as_found() -> Iterator[None]:
    """Hide the user's script from new workers, which would rerun it, and undo Dask's changes."""
    main, environment = sys.modules["__main__"], dict(os.environ)
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
