"""EM and its statistics against GDINA, and the distance classifiers against NPCD."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import psysim
from benchmarks.harness import Row, r_peer, run_r, timed, timed_command
from psysim.cdm.classification import attribute_accuracy, classify
from psysim.cdm.distances import Distance, nearest_profiles
from psysim.cdm.em import EmFit, fit_em
from psysim.cdm.inference.absolute_fit import absolute_fit
from psysim.cdm.inference.q_validation import validate_q
from psysim.cdm.models.ideal import ideal_scores
from psysim.experiments.diagnosis_data import DiagnosisData, Sample, export, generate_data

STEP_Q = Path(__file__).parents[1] / "config" / "studies" / "qc_matrix.csv"
USUAL = {"examinees": 2000, "p0": (0.1, 0.25), "p1": (0.75, 0.9), "correlation": 0.3}
OTHER_FITS: dict[str, dict[str, Any]] = {
    "G-DINA, K = 7, items of 3 to 5 attributes": (
        {"model": "gdina", "q": {"attributes": 7, "fewest": 3, "most": 5}}
    ),
    "G-DINA, K = 7, 60 items, half missing": (
        {"model": "gdina", "q": {"attributes": 7, "items": 60}, "missing": 0.5}
    ),
    "DINA, K = 7, 200 items": {"model": "dina", "q": {"attributes": 7, "items": 200}},
    "DINA, K = 5, 50,000 persons": {"model": "dina", "examinees": 50_000},
    "sequential G-DINA, 21 items of 40 steps": {"model": "gdina", "q": STEP_Q},
    "A-CDM, K = 7": {"model": "acdm", "q": {"attributes": 7}},
    "LLM, K = 7": {"model": "llm", "q": {"attributes": 7}},
    "R-RUM, K = 7": {"model": "rrum", "q": {"attributes": 7}},
}


def measure() -> Iterator[Row]:
    for name, model in ("DINA", "dina"), ("G-DINA", "gdina"):
        for attributes in 5, 7, 10:
            data = simulate(model=model, q={"attributes": attributes})
            yield fit_row(f"{name}, K = {attributes}, 2000 persons, 30 items", data, target=25)
    for name, settings in OTHER_FITS.items():
        yield fit_row(name, simulate(**settings))
    yield fit_row("monotone G-DINA, K = 5", simulate(model="gdina"), monotone=True)
    yield from statistics_rows(simulate(model="gdina"))
    yield from distance_rows()
    yield command_row("DINA, K = 15, 2000 persons", simulate(model="dina", q={"attributes": 15}))


def simulate(**settings: Any) -> Sample:
    return generate_data(np.random.default_rng(8128), DiagnosisData(**USUAL | settings))


def write_files(data: Sample, folder: Path) -> None:
    for name, table in export(data).items():
        table.to_csv(folder / f"{name}.csv", index=False)


def in_r(data: Sample, **task: Any) -> Any:
    with TemporaryDirectory() as folder:
        write_files(data, Path(folder))
        Path(folder, "task.json").write_text(json.dumps({"model": data.settings.model} | task))
        return run_r("gdina.R", folder)


def fit_row(name: str, data: Sample, target: float | None = None, monotone: bool = False) -> Row:
    q = STEP_Q if data.q.has_steps else data.q.needs
    scores = (
        np.where(data.scores < 0, np.nan, data.scores) if data.settings.missing else data.scores
    )
    work = partial(psysim.fit, scores, q, data.settings.model, method="em", monotone=monotone)
    seconds, result = timed(work, repeats=3 if len(data.q.attributes) > 7 else 10)
    installed, peer = r_peer("GDINA")
    row = Row(f"`psysim.fit`: {name}", seconds, peer, target=target)
    row.note = f"{result.summary['iterations']} E-steps"
    if installed:
        theirs = in_r(data, work="fit", monotone=monotone)
        lead = result.loglik - theirs["value"]
        row.theirs, row.agrees = theirs["seconds"], lead > -0.001
        row.note += f"; our log-likelihood less theirs {lead:+.3f}"
    return row


def statistics_rows(data: Sample) -> Iterator[Row]:
    scores, fit = data.scores, fit_em(data.scores, data.q, "gdina")
    layout = fit.items.layout
    # GDINA lists a step's groups by their number of attributes, and then from the first attribute.
    by_pattern = np.argsort(np.argsort(layout.patterns(), kind="stable"))
    order = np.lexsort((-by_pattern, layout.mastered_share, layout.step_of))
    works: dict[str, tuple[str, Callable[[], Any], float]] = {
        "errors": ("Standard errors", lambda: fit.standard_errors()[order], 1e-3),
        "srmsr": ("SRMSR", lambda: absolute_fit(scores, fit).srmsr, 1e-4),
        "pairs": (
            "Item pairs' z",
            lambda: np.sort(np.abs(absolute_fit(scores, fit).pairs["z"])),
            0.3,  # GDINA simulates the expected correlations
        ),
        "accuracy": (
            "Classification accuracy",
            partial(accuracies, scores, fit),
            1e-3,
        ),
        "pvaf": ("Q-matrix suggested by PVAF", lambda: validate_q(scores, fit).q.needs, 0),
    }
    installed, peer = r_peer("GDINA")
    theirs = in_r(data, work="statistics") if installed else {}
    for key, (name, work, tolerance) in works.items():
        seconds, ours = timed(work)
        row = Row(f"{name}: G-DINA, K = 5", seconds, peer)
        if installed:
            gap = np.abs(ours - np.array(theirs[key]["value"], float)).max()
            row.theirs, row.agrees = theirs[key]["seconds"], bool(gap <= tolerance)
            row.note = f"largest difference {gap:.1g}"
        yield row


def accuracies(scores: np.ndarray, fit: EmFit) -> np.ndarray:
    mastery, profile, probability = classify(scores, fit)
    return np.r_[probability.mean(), attribute_accuracy(mastery, profile)]


def distance_rows() -> Iterator[Row]:
    installed, peer = r_peer("NPCD")
    for attributes in 5, 8:
        data = simulate(model="dina", q={"attributes": attributes})
        rules = {"NPC": "Hamming", "weighted NPC": "Weighted", "GNPC": None}
        methods: tuple[Distance, ...] = "npc", "wnpc", "gnpc"
        for method, (name, rule) in zip(methods, rules.items(), strict=True):
            work = partial(nearest_profiles, data.scores, data.q, method)
            seconds, ours = timed(partial(work, rng=np.random.default_rng(0)))
            row = Row(f"{name}, K = {attributes}, 2000 persons", seconds)
            if rule:
                row.peer, row.target = peer, 50
            if rule and installed:
                theirs = in_r(data, work=rule)
                profiles = np.array(theirs["value"], bool)
                weights = 1 / data.scores.var(axis=0) if method == "wnpc" else 1
                misses = data.scores != ideal_scores(data.q, profiles, "sequential")
                as_near = np.isclose((misses * weights).sum(axis=1), ours.distance)
                same = (profiles == ours.profile).all(axis=1)[ours.ties == 1]
                row.theirs, row.agrees = theirs["seconds"], bool(as_near.all() and same.all())
                row.note = f"{same.sum()} of {len(same)} untied profiles equal, all as near: "
                row.note += "yes" if as_near.all() else "no"
            yield row


def command_row(name: str, data: Sample) -> Row:
    with TemporaryDirectory() as folder:
        write_files(data, Path(folder))
        options = "--q", "q.csv", "--out", "fit", "--method", "em", "--model", data.settings.model
        command = sys.executable, "-m", "psysim", "fit", "responses.csv", *options
        seconds, megabytes = timed_command(*command, cwd=folder)
    return Row(f"`psysim fit`, files and figures too: {name}", seconds, note=f"{megabytes:.0f} MB")
