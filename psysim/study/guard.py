"""Runs replications in a child process of their own, and learns which of them crashes it."""

import os
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from psysim.errors import InputError
from psysim.study.failures import Failure
from psysim.study.replicate import Job, Outcome, Piece, Replicator
from psysim.study.seeds import HASH_SEED

IDLE_SECONDS = 60  # after which the child ends, as its worker may live for days
_PLACE = struct.Struct("3q")  # the piece, replication and cell under way


class Guard:
    """Stands in for a `Replicator`, and outlives whatever the replications do."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self._job, self._scratch = job, scratch
        self._place = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, pieces: list[Piece], budget: float) -> Outcome:
        if outcome := self._attempt(pieces, budget):
            return outcome
        number, replication, position = _PLACE.unpack(
            os.pread(self._place.fileno(), _PLACE.size, 0)
        )
        piece = pieces[number]
        blamed = piece.cells if position < 0 else piece.cells[position : position + 1]
        # Once more, alone: the first death may have come from outside.
        outcome = self._attempt([Piece(blamed, replication, replication + 1)], budget) or Outcome(
            failures=[Failure(cell.key, replication, 0.0, self._death) for cell in blamed]
        )
        others = tuple(cell for cell in piece.cells if cell not in blamed)
        around = [
            replace(piece, stop=replication),
            Piece(others, replication, replication + 1),
            replace(piece, start=replication + 1),
        ]
        outcome.rest += pieces[:number] + [p for p in around if p.size] + pieces[number + 1 :]
        return outcome

    def _attempt(self, pieces: list[Piece], budget: float) -> Outcome | None:
        os.pwrite(self._place.fileno(), _PLACE.pack(0, pieces[0].start, -1), 0)
        fresh = self._child is None or self._child.poll() is not None
        child = self._start() if fresh else self._child
        assert child
        with suppress(EOFError, OSError):
            if fresh:
                self._pipe.send((self._job, self._scratch))
            self._pipe.send((pieces, budget))
            answer = self._pipe.recv()
            if isinstance(answer, InputError):
                raise answer
            return answer
        status = child.wait()
        how = (
            f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited ({status})"
        )
        self._death = f"Crash: the process {how} during this replication."
        return None

    def _start(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = Pipe()
        handles = theirs.fileno(), self._place.fileno()
        command = [sys.executable, "-P", "-m", __name__, *map(str, handles)]
        environment = os.environ | HASH_SEED
        self._child = subprocess.Popen(
            command, pass_fds=handles, stdin=subprocess.DEVNULL, env=environment
        )
        weakref.finalize(self, self._child.kill)
        theirs.close()
        return self._child


def _serve(pipe: Connection, place: int) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()

    def announce(*under_way: int) -> None:
        os.pwrite(place, _PLACE.pack(*under_way), 0)

    with suppress(EOFError, BrokenPipeError):
        arguments, replicator = pipe.recv(), None
        while pipe.poll(IDLE_SECONDS):
            pieces, budget = pipe.recv()
            try:
                replicator = replicator or Replicator(*arguments)
                pipe.send(replicator.run(pieces, budget, announce))
            except InputError as error:  # such as a library that this machine lacks
                pipe.send(error)


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
