"""Time psysim beside each installed peer: `python -m benchmarks [SUITE...] [--write]`."""

import argparse
import datetime
import logging
import os
import platform
import re
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "speed.md"
SUITES = sorted(file.stem.removeprefix("bench_") for file in FOLDER.glob("bench_*.py"))
HEADER = "| Work | psysim | Peer | Its time | Ratio | Target | Notes |\n" + "| --- " * 7 + "|"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def line(row: Row) -> str:
    ratio = target = ""
    if row.theirs is not None:
        times = row.theirs / row.ours
        ratio = f"{float(f'{times:.3g}'):,g}×" if row.agrees else "answers differ"
        if row.target and row.agrees:
            target = f"{row.target:g}×, {'met' if times >= row.target else '**missed**'}"
    cells = row.work, duration(row.ours), row.peer, duration(row.theirs), ratio, target, row.note
    return f"| {' | '.join(cells)} |"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"Measured on {datetime.date.today()}: {model[1] if model else platform.processor()}, "
        f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--write", action="store_true", help="put the tables into docs/speed.md")
    options = parser.parse_args()
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # Once glibc has freed one large block, it stops returning smaller ones to the system. That
    # doubles mirt's speed, so every suite starts from this state, whichever ran before it.
    bytearray(30_000_000)
    logging.getLogger("psysim").setLevel(logging.ERROR)
    for name in options.suites or SUITES:
        lines = [hardware(), "", HEADER]
        print(f"\n## {name}", *lines, sep="\n", flush=True)
        for row in import_module(f"benchmarks.bench_{name}").measure():
            lines.append(line(row))
            print(lines[-1], flush=True)
        if options.write:
            start, end = f"<!-- {name} -->\n", f"\n<!-- end {name} -->"
            before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
            page = before + start + "\n".join(lines) + rest[rest.index(end) :]
            PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
