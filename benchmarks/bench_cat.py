"""Adaptive tests by maximum information, and scoring, with each estimator."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import psysim
from benchmarks.bench_engine import run
from benchmarks.cat_peers import (
    against_fastest,
    catr,
    catsim,
    examinees,
    mirt,
    mirt_model,
    our_seconds,
)
from benchmarks.harness import Row, python_peer, timed
from psysim.cat.design import AbilityDesign
from psysim.experiments.adaptive import ability as cat
from psysim.irt.bank import Bank
from psysim.irt.drawn_banks import DrawnBank, drawn_bank
from psysim.irt.estimators import estimate_abilities
from psysim.irt.settings import Estimation

OTHER_ITEMS = {"a": {"uniform": (0.5, 2)}, "b": {"uniform": (-3, 3)}, "c": {"uniform": (0, 0.3)}}


def replication(estimator: str) -> float:
    """Return the time a test in a study: a new bank and its tables for each 1000 examinees."""
    rest = AbilityDesign(estimator=estimator), cat.Calibration(), cat.AbilityReporting()

    def twenty() -> None:
        rng = np.random.default_rng(2027)
        for _ in range(20):
            cat.analyse(cat.generate(rng, cat.AbilityData()), rng, *rest)

    return timed(twenty)[0] / 20_000


def timed_study(estimators: list[str], replications: int) -> tuple[float, float, float]:
    """Return the seconds and megabytes of `psysim run` on one core, and the mean RMSE."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tests.yaml").write_text(
            f"experiment: cat\nreplications: {replications}\nfactors: {{estimator: {estimators}}}"
        )
        seconds, megabytes = run(folder, "results", "tests.yaml", cpus=1)
        rmse = float(psysim.open_cube(folder / "results" / "tests")["rmse"].mean())
    return seconds, megabytes, rmse


def workflow(peer: Row, estimators: list[str], replications: int, start_up: float) -> Row:
    seconds, megabytes, rmse = timed_study(estimators, replications)
    tests = 1000 * replications * len(estimators)
    return replace(
        peer,
        work=f"40 of 520 items, {', '.join(estimators).upper()}: `psysim run`, one core",
        ours=seconds / tests,
        note=f"{tests:,} tests in {seconds:.0f} s, of which start-up and report take "
        f"{start_up:.1f} s; RMSE {rmse:.3f}; driver {megabytes:.0f} MB",
    )


def papers_bank() -> Bank:
    return drawn_bank(np.random.default_rng(8), DrawnBank(), "3pl", 1.7)


def mirt_eap() -> Row:
    return against_fastest("", papers_bank(), AbilityDesign(), [mirt(1000)], 100)


def headline() -> Iterator[Row]:
    bank, eap = papers_bank(), mirt_eap()
    with ProcessPoolExecutor(1, get_context("spawn")) as new_process:
        fresh = new_process.submit(mirt_eap).result()
    likelihood = [
        mirt(10, "mle"),
        catsim("MaxInfoSelector", count=10),
        catr(count=10, estimator="mle"),
    ]
    mle = against_fastest("", bank, AbilityDesign(), likelihood, 1000)
    for estimator in ("eap", "mle", "map", "nmle", "wle"):
        yield replace(
            eap if estimator == "eap" else mle,
            work=f"40 of 520 items, {estimator.upper()}: a replication of 1000, a test",
            ours=replication(estimator),
            target={"eap": 100, "wle": None}.get(estimator, 1000),
        )
    start_up = min(timed_study(["eap"], 2)[0] for _ in range(2))  # the first may compile
    whole = workflow(eap, ["eap"], 4000, start_up)
    yield whole
    yield replace(fresh, work="The same, against mirt in a new process", ours=whole.ours)
    yield workflow(mle, ["mle", "map", "nmle"], 1100, start_up)


def other_tests() -> Iterator[Row]:
    for model, items, length in (
        ("3pl", 1500, 200),
        ("3pl", 100, 10),
        ("grm", 300, 20),
        ("gpcm", 300, 20),
    ):
        bank = drawn_bank(np.random.default_rng(9), DrawnBank(items=items, **OTHER_ITEMS), model, 1)
        work = f"{length} of {items} {model.upper()} items, a test"
        peers = [mirt(100 if length > 100 else 1000)]
        yield against_fastest(work, bank, AbilityDesign(max_items=length), peers, None)


def one_steep_item() -> Iterator[Row]:
    usual = papers_bank()
    for estimator in ("eap", "mle", "wle"):
        design = AbilityDesign(estimator=estimator)
        for a in (10, 50):
            seconds = our_seconds(replace(usual, a=np.append(usual.a[1:], a)), design)
            work = f"40 of 520 items, one with a = {a}, {estimator.upper()}, a test"
            yield Row(work, seconds, note=f"{seconds / our_seconds(usual, design):.2g}× without it")


def scoring(persons: int, items: int, missing: float, estimator: str) -> Row:
    rng = np.random.default_rng(items)
    bank = drawn_bank(rng, DrawnBank(items=items, **OTHER_ITEMS), "3pl", 1.7)
    scores = examinees(bank, persons).all_scores()
    if missing:
        scores[rng.random(scores.shape) < missing] = -1
    estimation, repeats = Estimation(estimator=estimator), 30 if persons < 1000 else 1
    estimate_abilities(bank, scores[:10], estimation)
    seconds, ours = timed(
        lambda: estimate_abilities(replace(bank), scores, estimation), repeats, False
    )
    work = f"Scoring {persons:,} × {items}, {missing:.0%} missing, {estimator.upper()}, a person"
    installed, peer = python_peer("mirt")
    if not installed:
        return Row(work, seconds / persons, peer)
    from mirt import fscores

    model, part = mirt_model(bank), scores[: 2_000_000 // items]
    method = "ML" if estimator in ("mle", "nmle") else estimator.upper()
    theirs, result = timed(lambda: fscores(model, part, method, bounds=(-3.5, 3.5)), repeats, False)
    compared = (
        estimate_abilities(bank, part, Estimation(estimator="mle")) if estimator == "nmle" else ours
    )
    close = np.mean(np.abs(compared.theta[: len(part)] - result.theta.ravel()) < 0.05)
    note = f"{close:.1%} of its {len(part):,} {method} estimates within 0.05 of ours"
    return Row(work, seconds / persons, peer, theirs / len(part), close > 0.9, note, 3)


def measure() -> Iterator[Row]:
    yield from headline()
    yield from other_tests()
    yield from one_steep_item()
    for size in (100, 40, 0), (1_000_000, 40, 0), (20_000, 300, 0.8):
        for estimator in ("eap", "mle", "map", "wle", "nmle"):
            yield scoring(*size, estimator)
