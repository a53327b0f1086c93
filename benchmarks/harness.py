"""What every benchmark shares: the clock, the peers and the form of a result."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass
class Row:
    """One measurement. A ratio is given only where a peer ran and its answers agree with ours."""

    work: str
    ours: float  # seconds
    peer: str = ""  # name and version, or "NAME (not installed)"
    theirs: float | None = None  # seconds for the same work
    agrees: bool = False
    note: str = ""  # the evidence of agreement, and anything else measured, such as memory
    target: float | None = None  # the least ratio wanted


def timed(work: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> tuple[float, Any]:
    """Return the least CPU seconds that `work` takes, and its result."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def timed_command(*arguments: object, **options: Any) -> tuple[float, float]:
    """Run a command. Return its wall seconds, and the peak megabytes of its main process."""
    start = time.perf_counter()
    command = [str(argument) for argument in arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    # A child's ru_maxrss starts from this process's size; Linux's VmHWM starts afresh.
    status, peak = Path(f"/proc/{process.pid}/status"), 0.0
    while process.poll() is None:
        lines = status.read_text().splitlines() if status.exists() else []
        peak = max([peak, *(int(line.split()[1]) / 1024 for line in lines if "VmHWM" in line)])
        time.sleep(0.005)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak


def python_peer(name: str) -> tuple[bool, str]:
    """Return whether a Python package is installed, and its label for a `Row`."""
    try:
        return True, f"{name} {version(name)}"
    except PackageNotFoundError:
        return False, f"{name} (not installed)"


@cache
def r_peer(name: str) -> tuple[bool, str]:
    """Return whether an R package is installed, and its label for a `Row`."""
    if shutil.which("Rscript"):
        query = ["Rscript", "-e", f'cat(format(packageVersion("{name}")))']
        found = subprocess.run(query, capture_output=True, text=True)
        if not found.returncode:
            return True, f"{name} {found.stdout}"
    return False, f"{name} (not installed)"


def run_r(script: str, *arguments: object) -> Any:
    """Run a script from `benchmarks/r/`, and return the JSON on its last line of output."""
    command = ["Rscript", Path(__file__).parent / "r" / script, *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])
