"""Keeps a cluster busy with a ledger's missing replications, and stores each as it comes."""

import asyncio
import pickle
import threading
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Any

import distributed
from distributed import KilledWorker

from psysim.engine.cache.replications import Cache
from psysim.engine.cluster.batches import Backlog, restrict, single_out
from psysim.engine.cluster.connection import LOST, Cluster
from psysim.engine.cluster.guard import Task, TaskStatus
from psysim.engine.cluster.roster import Roster
from psysim.engine.cluster.worker import ask_after, run_task
from psysim.engine.ledger import Ledger
from psysim.engine.replication.replicator import Failure, Outcome, Piece
from psysim.study.environment import installation
from psysim.support.errors import RunError
from psysim.support.tracebacks import describe_error

FAILURES_TO_STOP = 30  # with no success at all
PIECES_TO_SAMPLE = 100  # or all of them, before it is concluded that none works
LOSSES_TO_STOP = 50  # of tasks, for each thread, with none finished in between
LONG_SECONDS = 10  # no replication is unusually long before this
MOST_NAMED = 20  # of the replications that are unusually long at one time


@dataclass
class _Sent:
    key: str
    pieces: list[Piece]
    task: distributed.Future | None
    # Once a replication is set aside, it is all that is still awaited of the task.
    single: Piece | None = None
    worker: str | None = None
    name_after: float = 0.0  # seconds

    @property
    def awaited(self) -> list[Piece]:
        return [self.single] if self.single else self.pieces


class Dispatcher:
    def __init__(
        self,
        ledger: Ledger,
        pieces: list[Piece],
        cache: Cache,
        cluster: Cluster,
        stop: threading.Event,
        say: Callable[[str], None],
    ) -> None:
        self._ledger, self._cache, self._cluster = ledger, cache, cluster
        self._stop, self._say = stop, say
        self._to_sample = min(len(pieces), PIECES_TO_SAMPLE)
        self._backlog = Backlog(pieces)
        self._running: dict[Future, _Sent] = {}
        self._ended: SimpleQueue[Future] = SimpleQueue()
        self._any_success = bool(ledger.reused)
        self._send_files = True
        self._losses = 0
        self._crashed: set[tuple[bytes, int]] = set()  # cells and replications, after one crash
        self._longest: float | None = None  # the seconds of the slowest finished replication
        self._told_of_waiting = False
        self._roster = Roster()

    def run(self, advance: Callable[[int], None], meanwhile: Callable[[], None]) -> None:
        """Compute until done, or until the experiment has shown that it always fails."""
        self._client = self._cluster.client()
        self._loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
        try:
            self._submit()
            meanwhile()
            while self._running or self._backlog.size:
                stopping = self._stop.is_set()
                outcomes = [outcome for f in self._next_ended() if (outcome := self._collect(f))]
                try:
                    if stopping:
                        raise KeyboardInterrupt
                    self._submit()
                finally:
                    self._record(outcomes, advance)
                hopeless = self._ledger.failed >= FAILURES_TO_STOP and self._to_sample <= 0
                if hopeless and not self._any_success:
                    return
        except Exception:
            if self._client.status != "running":
                raise RunError(LOST) from None
            raise
        finally:
            for future in list(self._running):
                self._withdraw(future)

    def _submit(self) -> None:
        roster = self._cluster.roster()
        if roster is not self._roster:
            self._move_stranded_work(roster)
        # Two tasks a thread: the next is there when one ends.
        slots = 2 * roster.threads
        for _ in range(slots + self._set_aside() - len(self._running)):
            if self._backlog.size:
                self._send(self._backlog.take(slots, sampling=not self._any_success))

    def _send(self, pieces: list[Piece]) -> None:
        study, roster = self._ledger.study, self._roster
        with_files = self._send_files or not study.job.files
        job = study.job if with_files else replace(study.job, files=None)
        expected = study.ingredients | ({} if self._cluster.is_local else installation())
        key, work = f"psysim-{uuid.uuid4().hex}", pickle.dumps((job, pieces, expected))
        task = self._client.submit(
            run_task,
            Task(key, job.name, work, pieces[0].start, study.spec.time_limit, self._patience()),
            key=key,
            workers=list(roster.usable) if roster.unusable else None,
            allow_other_workers=bool(roster.unusable),
        )
        self._await(_fetch(task), _Sent(key, pieces, task))

    def _patience(self) -> float:
        """Return the seconds after which a replication is unusually long."""
        if self._longest is None:
            # All may be that slow, so each further process has to wait longer than the last.
            return LONG_SECONDS * 2 ** (self._set_aside() // max(1, self._roster.threads))
        return max(LONG_SECONDS, 3 * self._longest)

    def _set_aside(self) -> int:
        return sum(sent.single is not None for sent in self._running.values())

    def _await(self, reply: Coroutine[Any, Any, Any], sent: _Sent) -> None:
        # Awaited in the client's own thread, so that no one worker holds up the rest.
        future = asyncio.run_coroutine_threadsafe(reply, self._loop)
        self._running[future] = sent
        future.add_done_callback(self._ended.put)

    async def _ask_after(self, key: str, worker: str) -> tuple[str, TaskStatus | None]:
        replies = await self._client.run(ask_after, key, workers=[worker], on_error="ignore")
        if not replies.get(worker):
            raise OSError("the worker is gone")
        return worker, replies[worker]

    def _withdraw(self, future: Future) -> _Sent:
        sent = self._running.pop(future)
        if sent.task:
            # Cancelling `future` could cancel the client's one shared fetch, and all later ones.
            sent.task.release()
        return sent

    def _move_stranded_work(self, roster: Roster) -> None:
        """Take back the work of workers that are paused or do not answer."""
        newly = roster.unusable.keys() - self._roster.unusable.keys()
        self._roster, keys = roster, set()
        if roster.unusable:
            with suppress(Exception):  # the next roster shows whether the scheduler is lost
                keys = set().union(*self._client.processing(list(roster.unusable)).values())
        for future, sent in list(self._running.items()):
            if sent.task:
                # Dask fetches results together, so one from a silent worker holds up others.
                stranded = sent.key in keys or bool(newly and sent.task.done())
            else:
                stranded = sent.worker not in roster.usable
            if stranded and not future.done():
                self._backlog.put_back(self._withdraw(future).awaited)

    def _next_ended(self) -> list[Future]:
        try:
            ended = [self._ended.get(timeout=0.1)]
        except Empty:
            return []
        ended += [self._ended.get() for _ in range(self._ended.qsize())]
        return [future for future in ended if future in self._running]

    def _collect(self, future: Future) -> Outcome | None:
        sent = self._withdraw(future)
        try:
            worker, report = future.result()
        except (KilledWorker, CancelledError, OSError) as error:
            self._note_loss(error)
            self._backlog.put_back(sent.awaited)
            return None
        except Exception as error:
            raise RunError(f"a worker could not run a task.\n{describe_error(error)}") from None
        if report is None:
            self._tell_of_waiting()
            self._backlog.put_back(sent.pieces)
            return None
        if not report.ended:
            self._follow(sent, worker, report)
            return None
        outcome = self._blame(sent, report) if report.error else pickle.loads(report.answer)
        if isinstance(outcome, RunError):
            raise outcome
        self._send_files = outcome is None or bool(report.error)
        if outcome is None:
            self._backlog.put_back(sent.awaited)
            return None
        if sent.single and not report.error:
            outcome = restrict(outcome, sent.single)
        self._backlog.put_back(outcome.rest)
        self._backlog.learn(outcome, _replications(outcome))
        self._any_success |= bool(outcome.blocks)
        if not report.error:
            self._longest = max(self._longest or 0.0, report.longest)
        if _replications(outcome):
            self._losses = 0
            self._to_sample -= 1
            self._cluster.note_progress()
        return outcome

    def _note_loss(self, error: BaseException) -> None:
        self._cluster.roster(at_once=True)  # is the scheduler still there?
        self._losses += 1
        if self._losses > LOSSES_TO_STOP * max(1, self._roster.threads):
            raise RunError(
                f"tasks keep being lost ({type(error).__name__}). Look for a lack of memory in "
                "the workers' logs."
            ) from None

    def _blame(self, sent: _Sent, report: TaskStatus) -> Outcome:
        """Return the outcome of a task whose process crashed, or was ended at the time limit."""
        blamed, others = single_out(sent.pieces, report.place)
        if single := sent.single:
            left = tuple(cell for cell in single.cells if cell not in blamed.cells)
            if blamed.start != single.start or len(left) + len(blamed.cells) != len(single.cells):
                return Outcome(rest=[single])  # it had gone on to work that was handed back
            others = [replace(single, cells=left)] if left else []
        marks = {(cell.key, blamed.start) for cell in blamed.cells}
        if report.timed_out or marks <= self._crashed:
            failures = [Failure(c.key, blamed.start, 0.0, str(report.error)) for c in blamed.cells]
            return Outcome(failures=failures, rest=others)
        # Once more, alone: the first death may have come from outside.
        self._crashed |= marks
        self._send_files = True
        self._send([blamed])
        return Outcome(rest=others)

    def _follow(self, sent: _Sent, worker: str, report: TaskStatus) -> None:
        """Keep asking after a replication that was set aside, and name it from time to time."""
        if not sent.single:
            # What the task had finished is in a process that may never answer, and is done again.
            single, others = single_out(sent.pieces, report.place)
            sent = replace(sent, task=None, single=single, worker=worker)
            self._backlog.put_back(others)
            self._backlog.postpone(single.cells)
        named = sum(other.name_after > 0 for other in self._running.values())
        if report.seconds >= sent.name_after and named < MOST_NAMED:
            sent.name_after = report.seconds + min(2 * report.seconds, 3600)
            self._name(single_out(sent.pieces, report.place)[0], report.seconds)
        self._await(self._ask_after(sent.key, worker), sent)

    def _name(self, single: Piece, seconds: float) -> None:
        study = self._ledger.study
        cell = " ".join(study.describe(study.index_of[single.cells[0].key]))
        if len(single.cells) > 1:
            cell += f" (generating the data of {len(single.cells):,} cells)"
        limit = study.spec.time_limit
        self._say(
            f"{study.name}: replication {single.start}{cell and ' of '}{cell} has been running for "
            f"{timedelta(seconds=round(seconds))}. "
            + (
                f"It is ended at the time_limit of {limit:g} s."
                if limit
                else "If it hangs, `time_limit: SECONDS` in the study file would end it."
            )
        )

    def _tell_of_waiting(self) -> None:
        if not self._told_of_waiting:
            self._told_of_waiting = True
            self._say(
                f"{self._ledger.study.name}: a worker has no room beside its long replications, "
                "and takes more work when one of them ends."
            )

    def _record(self, outcomes: list[Outcome], advance: Callable[[int], None]) -> None:
        if blocks := [block for outcome in outcomes for block in outcome.blocks]:
            self._cache.store(blocks)
        for block in blocks:
            self._ledger.add(block)
        for outcome in outcomes:
            for failure in outcome.failures:
                self._ledger.fail(failure)
        advance(sum(map(_replications, outcomes)))


async def _fetch(task: distributed.Future) -> tuple[str, TaskStatus | None]:
    return await task


def _replications(outcome: Outcome) -> int:
    return sum(len(block.seconds) for block in outcome.blocks) + len(outcome.failures)
