"""The Dask cluster of a run: local, started through a job queue, or already there."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from psysim.errors import InputError, RunError
from psysim.study.environment import installation
from psysim.study.job_queues import ONE_THREAD, queue_cluster
from psysim.study.seeds import HASH_SEED
from psysim.study.worker import refuse_if_foreign

CONNECT_SECONDS = 10
IDLE_SECONDS = 30  # how long an existing cluster may have no worker

_OWN_CLUSTER = {
    # Dask serves HTTP without a password even with no dashboard, and login nodes are shared.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A task that kills its worker is tried again under guard, not on the next worker.
    "distributed.scheduler.allowed-failures": 0,
    # A replication that holds the GIL for minutes is not a dead worker.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # Dask's own value makes malloc hand back, and fault in again, every array of 128 KiB.
    "distributed.nanny.pre-spawn-environ": {
        "MALLOC_TRIM_THRESHOLD_": 2**28,
        "MALLOC_MMAP_THRESHOLD_": 2**25,
        **ONE_THREAD,
        **HASH_SEED,
    },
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
        # A queue may hold jobs back for hours, and that is no fault.
        self.patience = None if queue and not scheduler else IDLE_SECONDS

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

    def close(self) -> None:
        with self._lock:
            self._cleanup.close()

    def _connect(self) -> Client:
        if self._scheduler:
            client = self._scheduler
            client = self._join(client) if isinstance(client, str) else client
            _check_workers(client)
            return client
        self._cleanup.enter_context(dask.config.set(_OWN_CLUSTER))
        self._cleanup.enter_context(_quiet())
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
        scratch = self._cleanup.enter_context(
            TemporaryDirectory(prefix="psysim-", ignore_cleanup_errors=True)
        )
        cluster = LocalCluster(
            n_workers=self._cores or CPU_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
            preload=["psysim.study.worker"],
        )
        self._cleanup.callback(_stop_at_once, cluster)
        return cluster

    def _start_queue(self, queue: dict[str, Any]) -> Any:
        cluster = self._cleanup.enter_context(queue_cluster(queue, self._state))
        logs = queue.get("log_directory", self._state / "jobs")
        self._say(
            f"Submitting {queue.get('jobs', 1)} job(s) to {queue['kind']}, with logs in {logs}."
        )
        cluster.scale(jobs=queue.get("jobs", 1))
        try:
            cluster.sync(cluster._correct_state)
        except (OSError, RuntimeError) as error:
            raise RunError(f"{queue['kind']} did not take the job: {error}") from None
        return cluster


def _check_workers(client: Client) -> None:
    """Refuse workers with other code now; each task checks again, for those that join later."""
    expected = installation()
    names = {address: w["name"] for address, w in client.scheduler_info(-1)["workers"].items()}
    for address, found in client.run(installation, on_error="return").items():
        if isinstance(found, OSError):
            continue  # it has just died, which is no fault of its code
        found = (
            {"psysim's source": f"unusable ({found!r})"} if isinstance(found, Exception) else found
        )
        refuse_if_foreign(f"{names.get(address, '')} ({address})", found, expected)


def _stop_at_once(cluster: LocalCluster) -> None:
    """Kill the workers and what they started. Tasks are pure, so there is nothing to wait for."""
    for nanny in list(cluster.workers.values()):
        nanny.close_gracefully()  # only means: do not restart
        with suppress(psutil.Error):
            process = psutil.Process(nanny.pid) if nanny.pid else None
            for member in [*process.children(recursive=True), process] if process else []:
                with suppress(psutil.Error):
                    member.kill()
    cluster.close()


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


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask's logs of dying workers and closed connections, which the run deals with."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "asyncio")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
