"""CPU time that leaves out the compiling and loading of psysim's own kernels."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time


class _Excluded(threading.local):
    seconds = 0.0


_excluded = _Excluded()


def cpu_seconds() -> float:
    """Return this thread's CPU time, less what was spent inside `paused`."""
    return thread_time() - _excluded.seconds


@contextmanager
def paused() -> Iterator[None]:
    """Stop `cpu_seconds` for the length of the block. Blocks may nest."""
    start = cpu_seconds()
    try:
        yield
    finally:
        _excluded.seconds += cpu_seconds() - start
