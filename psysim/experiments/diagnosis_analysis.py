"""What a classifier is told about the test. Unless a setting says otherwise, that is the truth."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from psysim.cdm.em_options import EmOptions
from psysim.cdm.hierarchy import Hierarchy
from psysim.cdm.models import Model, Scoring
from psysim.cdm.qmatrix import QMatrix
from psysim.cdm.random_q import with_errors
from psysim.errors import InputError
from psysim.experiments.diagnosis_data import DiagnosisData
from psysim.io.qmatrices import read_q
from psysim.io.table import Positions
from psysim.protocol import OwnFunction, Settings

Method = Literal["em", "gibbs", "mdd", "npc", "wnpc", "gnpc", "oracle", "pvaf"]


class Classifier(Settings):
    """How the examinees are classified."""

    method: Method | OwnFunction = "em"
    """`em` and `gibbs` fit a model. `mdd`, `npc`, `wnpc` (weighted) and `gnpc` go by distance.
    `oracle` knows the true parameters. `pvaf` is `em` with `validate_q`. Or file.py:function."""
    fitted_q: Path | None = None
    """The Q-matrix that the classifier is given. By default the true one."""
    q_errors: float = Field(0, ge=0, le=0.5)
    """The share of that Q-matrix's entries to get wrong. All classifiers get the same errors."""
    validate_q: bool = False
    """First fit G-DINA by EM, and replace the Q-matrix by the one that PVAF suggests."""
    pvaf: float = Field(0.95, gt=0, le=1)
    """The proportion of variance that a suggested row must account for."""
    fitted_model: Model | None = None
    """The model to fit; by default the true one. For `ideal` data that is `dina`, or `gdina` if
    items have steps. With `dino`, the distance methods use disjunctive ideal scores."""
    fitted_scoring: Scoring | None = None
    """The scoring that the classifier assumes. By default the true one."""
    step_needs: Literal["own", "cumulative", "pooled"] | None = None
    """What a step of a fitted model depends on: its `own` row, the earlier steps' rows too
    (`cumulative`), or all the item's rows (`pooled`). By default `pooled` for non-sequential
    scoring, `cumulative` for `ideal` data, and else `own`."""
    fitted_hierarchy: Literal["none"] | Hierarchy | None = None
    """The hierarchy that the classifier assumes, or `none`. By default the true one."""
    ties: Literal["random", "first"] = "random"
    """Which of several equally good profiles to take. `first` favours non-mastery."""
    intervals: bool = False
    """Whether to work out EM's standard errors, for `item_coverage`. They take longer than
    the fit."""
    measure: OwnFunction | None = None
    """Measures of your own, as file.py:function."""

    @property
    def validates(self) -> bool:
        return self.method == "pvaf" or (self.validate_q and self.method != "oracle")

    def scoring_for(self, truth: DiagnosisData) -> Scoring:
        return self.fitted_scoring or truth.scoring

    def model_for(self, truth: DiagnosisData, q: QMatrix) -> Model:
        if self.fitted_model:
            return self.fitted_model
        return ("gdina" if q.has_steps else "dina") if truth.model == "ideal" else truth.model

    def hierarchy_for(self, truth: DiagnosisData) -> Hierarchy | None:
        if self.fitted_hierarchy == "none":
            return None
        return truth.hierarchy if self.fitted_hierarchy is None else self.fitted_hierarchy

    def given_q(self, truth: DiagnosisData, q: QMatrix, key: int) -> QMatrix:
        """Return the Q-matrix that the classifier starts from, errors included."""
        if self.fitted_q:
            q = _aligned(read_q(self.fitted_q), q, self.fitted_q, isinstance(truth.q, Path))
        return with_errors(np.random.default_rng(key), q, self.q_errors) if self.q_errors else q

    def for_fitting(self, truth: DiagnosisData, q: QMatrix) -> QMatrix:
        """Return the rows on which the steps of a sequential model depend."""
        usual = "cumulative" if truth.model == "ideal" else "own"
        needs = self.step_needs or (usual if self.scoring_for(truth) == "sequential" else "pooled")
        return q if needs == "own" else q.cumulative() if needs == "cumulative" else q.pooled()


class StudyEm(EmOptions):
    """How to fit a model by EM."""

    starts: int | None = Field(1, ge=1, le=1000)
    """The number of EM starts, of which the best is kept. With null, as many as `psysim fit`
    would make: more where the data are sparse enough for several maxima."""


def _aligned(given: QMatrix, true: QMatrix, file: Path, true_has_names: bool) -> QMatrix:
    """Return `given` with its items and attributes in the order of `true`."""

    def order(kind: str, names: tuple[str, ...], true_names: tuple[str, ...]) -> list[int]:
        if set(names) == set(true_names):
            return [names.index(name) for name in true_names]
        if len(names) != len(true_names):
            raise InputError(f"{file}: {len(names)} {kind}s, but `q` has {len(true_names)}.")
        if true_has_names and Positions not in (type(names), type(true_names)):
            raise InputError(f"{file}: `q` has no {kind} {min(set(names) - set(true_names))!r}.")
        return list(range(len(names)))

    items = np.array(order("item", given.items, true.items))
    if (differs := given.highest_scores[items] != true.highest_scores).any():
        name = true.items[differs.argmax()]
        raise InputError(f"{file}: item {name} has another number of steps than in `q`.")
    steps = given.first_steps[items[true.step_item]] + true.step_numbers - 1
    attributes = order("attribute", given.attributes, true.attributes)
    return replace(true, needs=given.needs[np.ix_(steps, attributes)])
