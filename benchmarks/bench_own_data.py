"""`score`, `posthoc` and `fit`, as functions and as commands, at 100 and at 1,000,000 persons."""

import logging
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import psysim
from benchmarks.harness import Row, python_peer, timed, timed_command
from psysim.io.writing import write_csv

SMALL, LARGE = 100, 1_000_000
ITEMS, ATTRIBUTES = 40, 5
MIRT_METHODS = {"eap": "EAP", "mle": "ML", "map": "MAP", "wle": "WLE", "nmle": "ML"}
PSYSIM = Path(sys.executable).with_name("psysim")


def draw_test(
    rng: np.random.Generator, persons: int, guessing: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return a 3PL bank, or a 2PL one, which mirt scores by its quickest path; and answers."""
    a, b = rng.lognormal(0.1, 0.3, ITEMS), rng.normal(0, 1, ITEMS)
    c = rng.beta(5, 17, ITEMS) * guessing
    abilities = rng.normal(size=(20, persons // 20, 1))
    blocks = (c + (1 - c) * expit(a * (theta - b)) for theta in abilities)
    answers = np.concatenate([rng.random(p.shape) < p for p in blocks]).astype(np.int8)
    return np.column_stack([a, b, c][: 2 + guessing]), answers


def draw_diagnosis(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    single = np.eye(ATTRIBUTES, dtype=np.int8)
    q = np.tile(np.vstack([single, single + np.roll(single, 1, axis=1)]), (3, 1))
    able = rng.integers(0, 2, (LARGE, ATTRIBUTES), np.int8) @ q.T == q.sum(axis=1)
    return q, (able ^ (rng.random(able.shape, np.float32) < 0.15)).astype(np.int8)


def against_mirt(bank: np.ndarray, answers: np.ndarray, estimator: str) -> Row:
    repeats = 20 if len(answers) == SMALL else 2
    ours, result = timed(partial(psysim.score, answers, bank, estimator, scaling=1), repeats)
    installed, peer = python_peer("mirt")
    work = f"`psysim.score`, {estimator.upper()}, {bank.shape[1]}PL, {len(answers):,} persons"
    row = Row(work, ours, peer, target=None if len(answers) == SMALL else 3)
    if not installed:
        return row
    from mirt import fscores
    from mirt.models import ThreeParameterLogistic, TwoParameterLogistic

    if estimator == "nmle":  # which mirt lacks: its ML is given the two virtual items
        a, b = bank.T[:2]
        virtual = np.array([[a.max(), b.min(), 0], [a.max(), b.max(), 0]])
        bank = np.vstack([bank, virtual[:, : bank.shape[1]]])
        answers = np.hstack([answers, np.tile(np.int8([1, 0]), (len(answers), 1))])
    model = (TwoParameterLogistic if bank.shape[1] == 2 else ThreeParameterLogistic)(len(bank))
    names = "discrimination", "difficulty", "guessing"
    model.set_parameters(**dict(zip(names, bank.T, strict=False)))
    model._is_fitted = True  # it is made beforehand, whereas our time includes reading the bank
    bounds = (-8, 8) if estimator == "nmle" else (-3.5, 3.5)
    scorer = partial(fscores, model, answers, MIRT_METHODS[estimator], bounds=bounds)
    row.theirs, theirs = timed(scorer, repeats, warm_up=False)
    # Under the 3PL, mirt now and then stops at a lower peak.
    share = (np.abs(theirs.theta.ravel() - result["theta"]) < 0.01).mean()
    row.agrees = share >= 0.98
    row.note = f"{share:.2%} of estimates within 0.01"
    if estimator == "wle" and bank.shape[1] == 3:
        row.note += "; mirt's weight is √I, which is Warm's only under the 2PL"
    return row


def as_function(
    label: str, work: Callable[[np.ndarray], Any], answers: np.ndarray
) -> Iterator[Row]:
    yield Row(f"{label}, {SMALL} persons", timed(partial(work, answers[:SMALL]))[0])
    tracemalloc.start()
    seconds, _ = timed(partial(work, answers), repeats=1, warm_up=False)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    yield Row(f"{label}, {LARGE:,} persons", seconds, note=f"{peak:.0f} MB at most, besides input")


def as_commands(folder: Path, answers: np.ndarray, commands: list[list[Any]]) -> Iterator[Row]:
    table = pd.DataFrame(answers, columns=[f"i{item}" for item in range(answers.shape[1])])
    table.insert(0, "id", [f"p{person}" for person in range(len(table))])
    for persons in SMALL, LARGE:
        write_csv(table[:persons], folder / "answers.csv")
        for name, *options in commands:
            command = PSYSIM, name, "answers.csv", *options, "--out", name
            runs = [timed_command(*command, cwd=folder) for _ in range(1 + (persons == SMALL))]
            seconds, peak = min(runs)
            label = f"`psysim {' '.join([name, *options[2:]])}`, {persons:,} persons"
            yield Row(label, seconds, note=f"wall time with start-up and files; {peak:.0f} MB")


def measure() -> Iterator[Row]:
    logging.getLogger("psysim").setLevel(logging.ERROR)
    starts = {"import psysim": (sys.executable, "-c", "import psysim")}
    for label, command in (starts | {"psysim --help": (PSYSIM, "--help")}).items():
        yield Row(f"`{label}`", min(timed_command(*command)[0] for _ in range(3)), note="wall time")

    rng = np.random.default_rng(41)
    (bank, answers), (q, diagnosed) = draw_test(rng, LARGE, guessing=False), draw_diagnosis(rng)
    tests = draw_test(rng, 20_000, guessing=True), (bank, answers[:20_000]), (bank, answers[:SMALL])
    for test in tests:
        for estimator in MIRT_METHODS:
            yield against_mirt(*test, estimator)
    score = partial(psysim.score, bank=bank, scaling=1)
    yield from as_function(f"`psysim.score`, EAP, {ITEMS} items", score, answers)
    posthoc = partial(psysim.posthoc, bank=bank, scaling=1, max_items=10)
    yield from as_function(f"`psysim.posthoc`, 10 of {ITEMS} items", posthoc, answers)
    fit = partial(psysim.fit, q=q, model="dina", method="em")
    yield from as_function(f"`psysim.fit`, DINA, K = {ATTRIBUTES}, {len(q)} items", fit, diagnosed)

    with TemporaryDirectory() as name:
        folder = Path(name)
        write_csv(pd.DataFrame(bank, columns=["a", "b"]).assign(D=1), folder / "bank.csv")
        write_csv(pd.DataFrame(q).add_prefix("A"), folder / "q.csv")
        options = ["--bank", "bank.csv"]
        commands = [["score", *options], ["posthoc", *options, "--max-items", "10"]]
        yield from as_commands(folder, answers, commands)
        diagnosis = ["fit", "--q", "q.csv", "--model", "dina", "--method", "em"]
        yield from as_commands(folder, diagnosed, [diagnosis])
