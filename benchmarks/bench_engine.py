"""The workflow's own cost: for each replication, on two cores, at rest, and on a first run."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psysim
from benchmarks.harness import Row, r_peer, run_r, timed_command

PROGRAMS = Path(sys.executable).parent
TRIVIAL = """
def generate(rng, mu, copy): return mu + rng.random()
def analyse(data): return {"x": data}
"""
PURE_PYTHON = """
def generate(rng): return int(rng.integers(1000))
def analyse(data): return {"x": sum(data * n % 7 for n in range(200_000))}
"""


def run(
    folder: Path, results: str, *arguments: object, cpus: int = 0, **environment: str
) -> tuple[float, float]:
    """Time `psysim run` with driver and workers together held to `cpus` cores, or on all."""
    allowed = sorted(os.sched_getaffinity(0))[: cpus or None]
    return timed_command(
        *(PROGRAMS / "psysim", "run", *arguments, "--results", results),
        cwd=folder,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )


def trivial_replications(folder: Path) -> Iterator[Row]:
    (folder / "trivial.py").write_text(TRIVIAL)
    installed, peer = r_peer("SimDesign")
    theirs = run_r("simdesign.R", 10_000) if installed else None
    for replications in (100, 1000):
        (folder / "many.yaml").write_text(
            f"experiment: trivial.py\nreplications: {replications}\n"
            f"factors: {{mu: {list(range(100))}, copy: {list(range(100))}}}"
        )
        seconds, megabytes = run(folder, f"many-{replications}", "many.yaml", cpus=1)
        cube = psysim.open_cube(folder / f"many-{replications}" / "many")
        mean = float((cube["x"] - cube["mu"]).mean())
        yield Row(
            f"A trivial replication: `psysim run`, 10,000 cells × {replications:,}, one core",
            seconds / (10_000 * replications),
            peer,
            theirs and theirs["seconds"],
            agrees=bool(theirs) and abs(mean - theirs["mean"]) < 0.006,
            note=f"{seconds:.0f} s in all, start-up and report included; driver {megabytes:.0f} MB",
            target=2.5,
        )


def two_cores(folder: Path) -> Iterator[Row]:
    (folder / "loop.py").write_text(PURE_PYTHON)
    studies = {
        "pure-Python": ("experiment: loop.py", 9000),
        "built-in": ("experiment: cat\nsettings: {estimator: map, examinees: 10000}", 1000),
    }
    for number, (kind, (text, replications)) in enumerate(studies.items()):
        (folder / "scale.yaml").write_text(f"{text}\nreplications: 2")
        run(folder, "compile", "scale.yaml")
        (folder / "scale.yaml").write_text(f"{text}\nreplications: {replications}")
        one, two = (run(folder, f"{number}-{n}", "scale.yaml", cpus=n)[0] for n in (1, 2))
        cubes = [psysim.open_cube(folder / f"{number}-{n}" / "scale") for n in (1, 2)]
        same = cubes[0].drop_vars("seconds").equals(cubes[1].drop_vars("seconds"))
        yield Row(f"A {kind} study on two cores", two, "one core", one, same, "equal cubes", 1.7)


def default_run(folder: Path) -> Iterator[Row]:
    kernels = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for work, results, studies in [
        ("The default `psysim run`, first time: compilation included", "cold", []),
        ("The default `psysim run`, compiled", "warm", []),
        (
            "Its first three studies, compiled",
            "three",
            ["cat-estimators", "qc-methods", "qc-scoring"],
        ),
        ("`psysim run trimmed-means`: 24,000 small replications", "small", ["trimmed-means"]),
    ]:
        seconds, megabytes = run(folder, results, *studies, **kernels)
        yield Row(work, seconds, note=f"two cores; driver {megabytes:.0f} MB")
    (folder / "Snakefile").write_text("rule all:\n    input: []\n")
    quiet = {"cwd": folder, "stderr": subprocess.DEVNULL}
    bare = min(timed_command(PROGRAMS / "snakemake", "-c1", **quiet)[0] for _ in range(3))
    rerun = min(run(folder, "warm")[0] for _ in range(3))
    yield Row(
        "The default run again, with nothing to do",
        rerun,
        "a bare Snakemake",
        bare,
        True,
        target=0.5,
    )


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for part in (trivial_replications, two_cores, default_run):
            yield from part(Path(folder))
