"""Fits DINA to the built-in diagnosis data, in psysim or by running an R script."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from psysim.cdm.classification import classify
from psysim.cdm.em import fit_em
from psysim.experiments.diagnosis_data import DiagnosisData, Sample, generate_data


def generate(rng: np.random.Generator, test: DiagnosisData) -> Sample:
    return generate_data(rng, test)


def analyse(data: Sample, program: Literal["psysim", "GDINA"], script: Path) -> dict[str, float]:
    if program == "psysim":
        fit = fit_em(data.scores, data.q, "dina")
        profiles, loglik = classify(data.scores, fit).profile, fit.loglik
    else:
        profiles, loglik = fit_in_r(data, script)
    return {"pmr": (profiles == data.profiles).all(axis=1).mean(), "loglik": loglik}


def fit_in_r(data: Sample, script: Path) -> tuple[np.ndarray, float]:
    with TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "scores.txt"), data.scores, fmt="%d")
        np.savetxt(Path(folder, "q.txt"), data.q.needs, fmt="%d")
        r = subprocess.run(["Rscript", script], cwd=folder, capture_output=True, text=True)
        if r.returncode:
            raise RuntimeError(f"R failed: {r.stderr}")
        return np.loadtxt(Path(folder, "profiles.txt"), ndmin=2), float(r.stdout)
