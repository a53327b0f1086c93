"""The Gibbs samplers beside a plain NumPy one, and how their time and memory grow."""

import os
import runpy
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import psysim
from benchmarks.harness import SHARED, Row, timed, timed_command
from psysim.cdm.gibbs.sampler import sample
from psysim.cdm.gibbs.settings import Sampling
from psysim.experiments.diagnosis_data import DiagnosisData, generate_data

BASELINE = SHARED / "gibbs_baseline.py"
PSYSIM = Path(sys.executable).with_name("psysim")


def simulate(
    examinees=2000, attributes=15, items=30, model="dina", missing=0.0, population=None, **q
):
    settings = DiagnosisData(
        q={"attributes": attributes, "items": items, **q},
        model=model,
        examinees=examinees,
        **(population or {"correlation": 0.5}),
        p0=(0.1, 0.3),
        p1=(0.7, 0.9),
        missing=missing,
    )
    return generate_data(np.random.default_rng(8086), settings)


def fit(data, iterations=3000, chains=1, **settings):
    sampling = Sampling(iterations=iterations, chains=chains, **settings)
    return sample(data.scores, data.q, data.items.layout.model, sampling, np.random.default_rng(1))


def fit_as_user(data, **options):
    """Return the posterior from `psysim.fit`, which checks its input and judges convergence."""
    model = data.items.layout.model
    return psysim.fit(data.scores, data.q.needs.astype(int), model, "gibbs", **options).posterior


def accuracy(data, mastery):
    return ((mastery > 0.5) == data.profiles).mean()


def efficiency(data, posterior, seconds):
    rates = posterior.convergence.sample_sizes / seconds
    return (
        f"attributes right {accuracy(data, posterior.mastery):.3f}; effective draws a second: "
        f"median {np.median(rates):,.0f}, least {rates.min():,.0f}; "
        f"{'' if posterior.convergence.converged else 'not '}converged"
    )


@cache
def baseline():
    """Return the baseline's name, its seconds for 3000 iterations, and its mastery."""
    if not BASELINE.exists():
        return "gibbs_baseline.py (not found)", None, None
    data, plain = simulate(), runpy.run_path(str(BASELINE))["sample"]
    arguments = data.scores == 1, data.q.needs.astype(int), 3000, np.random.default_rng(1)
    return "gibbs_baseline.py", *timed(lambda: plain(*arguments), repeats=1, warm_up=False)


def headline() -> Iterator[Row]:
    data, one_chain = simulate(), {"iterations": 3000, "chains": 1}
    peer, theirs, mastery = baseline()

    dina, posterior = timed(lambda: fit_as_user(data, **one_chain))
    note = "includes checking the input, R-hat, ESS and the table of persons, but not start-up; "
    note, as_good = note + efficiency(data, posterior, dina), False
    if mastery is not None:
        as_good = accuracy(data, posterior.mastery) >= accuracy(data, mastery)
        note += f"; the peer only samples, under Dirichlet(1): {accuracy(data, mastery):.3f} right"
    case = "DINA, K = 15, 2000 examinees, 30 items, one chain of 3000"
    yield Row(f"`psysim.fit`, default prior: {case}", dina, peer, theirs, as_good, note, 20)

    seconds, posterior = timed(lambda: fit_as_user(data, delta=1, item_prior="fixed", **one_chain))
    note, same = efficiency(data, posterior, seconds), False
    if mastery is not None:
        gap = abs(posterior.mastery - mastery).mean()
        note, same = f"mastery differs by {gap:.3f} on average; {note}", gap < 0.02
    yield Row("`psysim.fit`, the same with Dirichlet(1)", seconds, peer, theirs, same, note, 8)

    general = simulate(model="gdina")
    seconds, posterior = timed(lambda: fit_as_user(general, **one_chain))
    note = f"{seconds / dina:.1f} times DINA (wanted: at most 3); "
    note += efficiency(general, posterior, seconds)
    yield Row("`psysim.fit`, G-DINA with the default prior", seconds, note=note)

    seconds, _ = timed(lambda: fit(data))
    yield Row(f"Sampling alone, default prior: {case}", seconds, peer, theirs, as_good, target=20)

    data = simulate(attributes=8)
    for sampler in "sequential", "simultaneous":
        fit(data, 12, sampler=sampler)  # compiles
        seconds, posterior = timed(lambda s=sampler: fit(data, sampler=s), repeats=1, warm_up=False)
        note = efficiency(data, posterior, seconds)
        yield Row(f"Sampling alone, the same with K = 8: {sampler}", seconds, note=note)


def convergence() -> Iterator[Row]:
    """Time default fits to their end, beside the baseline's 3000 iterations on 30 items."""
    peer, yardstick, _ = baseline()
    for model, name in ("dina", "DINA"), ("gdina", "G-DINA"):
        for kind in "correlated", "clustered", "independent":
            data = simulate(items=40, model=model, population={"population": kind})
            seconds, posterior = timed(lambda d=data: fit_as_user(d), repeats=1, warm_up=False)
            note = f"4 chains of {posterior.iterations:,}; {efficiency(data, posterior, seconds)}"
            work = f"`psysim.fit` until convergence: {name}, K = 15, 40 items, {kind} attributes"
            converged = posterior.convergence.converged
            yield Row(work, seconds, peer, yardstick, converged, note, 0.5)


def growth() -> Iterator[Row]:
    dense = {"items": 60, "fewest": 4, "most": 6}
    cases = {
        "K = 5, 10 items": {"attributes": 5, "items": 10},
        "K = 25, 50 items": {"attributes": 25, "items": 50},
        "K = 50, 100 items": {"attributes": 50, "items": 100},
        "K = 50, 100 items, 100,000 examinees": {
            "attributes": 50,
            "items": 100,
            "examinees": 100_000,
        },
        "100 examinees": {"examinees": 100},
        "10,000 examinees": {"examinees": 10_000},
        "100,000 examinees": {"examinees": 100_000},
        "200 items, 70% missing": {"items": 200, "missing": 0.7},
        "60 items of up to 6 attributes": dense,
        "G-DINA, 60 items of up to 6 attributes": {"model": "gdina", **dense},
    }
    for name, design in cases.items():
        data = simulate(**design)
        size = len(data.scores) * data.q.needs.sum()
        iterations = int(np.clip(3e8 // size, 60, 600))
        seconds, _ = timed(lambda d=data, n=iterations: fit(d, n), repeats=2, warm_up=False)
        note = f"{seconds / iterations / size * 1e9:.2f} ns for each examinee and 1 in Q"
        yield Row(f"Sampling alone, an iteration: {name}", seconds / iterations, note=note)


def processes() -> Iterator[Row]:
    def python(work, **options):
        code = f"from benchmarks.bench_gibbs import fit, simulate; {work}"
        return timed_command(sys.executable, "-c", code, cwd=Path(__file__).parents[1], **options)

    for name, work in {
        "K = 50, 100 items, 100,000 examinees": "simulate(100_000, 50, 100), 60, 4",
        "the same, Dirichlet": "simulate(100_000, 50, 100), 12, 4, prior='dirichlet'",
        "K = 15, 1,000,000 examinees": "simulate(1_000_000), 60, 4",
    }.items():
        seconds, peak = python(f"fit({work})")
        note = f"peak {peak:.0f} MB; 4 short chains, with start-up and data generation"
        yield Row(f"A whole process: {name}", seconds, note=note)

    with TemporaryDirectory() as name:
        folder, data = Path(name), simulate()
        seconds, _ = python("fit(simulate(), 12)", env=os.environ | {"NUMBA_CACHE_DIR": name})
        yield Row("First use of DINA, default prior", seconds, note="start-up and compilation")

        answers, q = folder / "responses.csv", folder / "q.csv"
        pd.DataFrame(data.scores, columns=data.q.items).to_csv(answers, index_label="id")
        needs = pd.DataFrame(data.q.needs.astype(int), data.q.items, data.q.attributes)
        needs.to_csv(q, index_label="item")
        options = ["--model", "dina", "--method", "gibbs", "--iterations", 3000]
        seconds, peak = timed_command(
            PSYSIM, "fit", answers, "--q", q, "--out", folder / "fit", *options
        )
        note = f"peak {peak:.0f} MB; with start-up, diagnostics, fit statistics, files and figures"
        yield Row("`psysim fit`: K = 15, 2000 examinees, 4 chains of 3000", seconds, note=note)

        options = ["--cores", 1, "--results", folder / "results"]
        seconds, _ = timed_command(PSYSIM, "run", "gibbs-scaling", *options)
        yield Row(
            "`psysim run gibbs-scaling`", seconds, note="start-up, 130 short chains and the report"
        )


def measure() -> Iterator[Row]:
    yield from headline()
    yield from convergence()
    yield from growth()
    yield from processes()
