"""The registry of methods, and the public functions."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

from psysim import cdm
from psysim.cdm.method import Method, MethodResult, Specification
from psysim.cdm.models.items import GroupLayout
from psysim.cdm.models.qmatrix import step_outcomes
from psysim.cdm.registry import METHODS
from psysim.protocol import choices
from psysim.support.errors import InputError

Q = cdm.QMatrix.of(np.tile([[1, 0], [0, 1], [1, 1]], (4, 1)))
RNG = np.random.default_rng(0)
PROFILES = cdm.draw_profiles(RNG, "uniform", Q.attributes, 1500)
SCORES = cdm.draw_items(RNG, Q, "dina", 0.1, 0.9).draw(RNG, PROFILES)


def _check(spec: Specification) -> None:
    if spec.hierarchy:
        raise InputError("hierarchy: subscores take no account of prerequisites.")


def _run(scores: np.ndarray, spec: Specification, rng: np.random.Generator) -> MethodResult:
    outcomes, needs = step_outcomes(scores, spec.q), spec.q.needs.astype(float)
    mastery = (outcomes == 1) @ needs / np.maximum((outcomes >= 0) @ needs, 1)
    return MethodResult(mastery, mastery > 0.5, GroupLayout(spec.q, "acdm"))


SUBSCORES = Method("the subscore rule", _run, _check)


@pytest.fixture
def with_subscores(monkeypatch):
    """Add the one line, and import anew the modules that read the registry as they load."""
    monkeypatch.setitem(METHODS, "subscores", SUBSCORES)
    for name in (
        "applied.diagnosis.options",
        "applied.diagnosis.method_choice",
        "applied.diagnosis.fitting",
        "experiments.diagnosis.classifier",
        "experiments.diagnosis.experiment",
    ):
        module = import_module(f"psysim.{name}")
        package, _, leaf = module.__name__.rpartition(".")
        monkeypatch.setattr(sys.modules[package], leaf, module)  # to be put back
        monkeypatch.delitem(sys.modules, module.__name__)
        import_module(module.__name__)


def test_a_new_method_is_one_file_and_one_line(with_subscores):
    fitting = sys.modules["psysim.applied.diagnosis.fitting"]
    assert "subscores" in choices(fitting.FitOptions.model_fields["method"].annotation)
    result = fitting.fit(SCORES, Q.needs * 1, method="subscores", statistics=True, starts=2)
    assert result["A1"].to_numpy() == pytest.approx(SCORES[:, Q.needs[:, 0]].mean(axis=1))
    assert "subscores (the subscore rule)" in result.overview
    assert result.summary["notes"][0].startswith("not used by the subscore rule: starts")
    with pytest.raises(InputError, match="no account of prerequisites"):
        fitting.fit(SCORES, Q.needs * 1, method="subscores", hierarchy="linear")

    study = sys.modules["psysim.experiments.diagnosis.experiment"]
    settings = study.Classifier(method="subscores"), study.StudyEm(), study.Sampling()
    data = study.generate(np.random.default_rng(0), study.DiagnosisData())
    expected = data.scores @ (data.q.needs / data.q.needs.sum(axis=0)) > 0.5 + 1e-9
    assert study.analyse(data, RNG, *settings)["aamr"] == (expected == data.profiles).mean()
    with pytest.raises(InputError, match="no account of prerequisites"):
        study.check_settings(study.DiagnosisData(hierarchy="linear"), *settings)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_same_kind_of_result(method):
    result = cdm.diagnose(SCORES, Q, "dina", method, iterations=2400, chains=1, item_prior="fixed")
    assert cdm.accuracy(PROFILES, result.profile, Q.attributes)["pmr"] > 0.95
    assert result.mastery.shape == PROFILES.shape
    assert (result.covariance is not None) == METHODS[method].fits_model
    if result.covariance is not None:
        masters = (PROFILES[:, None] >= Q.needs).all(axis=2).sum(axis=0)
        binomial = 0.1 * 0.9 / np.column_stack([len(PROFILES) - masters, masters]).ravel()
        assert np.sqrt(result.covariance.diagonal()) == pytest.approx(binomial**0.5, rel=0.3)


def test_a_missing_answer_is_nan_or_minus_one():
    gaps = RNG.random(SCORES.shape) < 0.2
    one, other = (cdm.diagnose(np.where(gaps, mark, SCORES), Q) for mark in (np.nan, -1))
    assert (one.mastery == other.mastery).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cdm.QMatrix.of([[1, 2]]), "0 and 1"),
        (lambda: cdm.QMatrix.of([[1], [1]], [0, 2]), "step_item"),
        (lambda: cdm.draw_q(RNG, atributes=3), "Did you mean 'attributes'"),
        (lambda: cdm.draw_items(RNG, Q, "dinna"), "Did you mean 'dina'"),
        (lambda: cdm.draw_items(RNG, Q, p1=1.2), "from 0 to 1"),
        (lambda: cdm.draw_items(RNG, Q).draw(RNG, np.ones((4, 3))), "2 attributes"),
        (lambda: cdm.draw_profiles(RNG, "uniform", "AB", 5, correlation=0.5), "no correlation"),
        (lambda: cdm.diagnose(SCORES, Q, method="gibs"), "Did you mean 'gibbs'"),
        (lambda: cdm.diagnose(SCORES, Q.needs), "QMatrix.of"),
        (lambda: cdm.diagnose(SCORES[:, 1:], Q), "12 columns"),
        (lambda: cdm.diagnose(SCORES * 2, Q), "whole number"),
        (lambda: cdm.diagnose(SCORES / 2, Q), "whole number"),
        (lambda: cdm.classify(SCORES, cdm.diagnose(SCORES, Q, method="npc")), "`parameters`"),
        (lambda: cdm.validate_q(SCORES, cdm.diagnose(SCORES, Q).parameters, 95), "cutoff"),
        (lambda: cdm.accuracy(PROFILES, PROFILES[:1], Q.attributes), "persons × 2"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_settings_and_the_registry_do_not_load_numba():
    code = "import sys, psysim.cdm.registry; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
