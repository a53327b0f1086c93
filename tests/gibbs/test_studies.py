"""The Gibbs studies and their two experiments."""

import numpy as np
import pandas as pd
import pytest

import psysim
from psysim.cdm.gibbs.settings import Sampling
from psysim.experiments.diagnosis_data import DiagnosisData
from psysim.experiments.gibbs import fit as gibbs_fit
from psysim.experiments.gibbs import timing as gibbs_timing
from psysim.io.qmatrices import read_q
from psysim.support.errors import InputError
from tests.gibbs.plain import simulate


@pytest.mark.parametrize(
    "study, replications",
    [("recovery", 120), ("priors", 144), ("scaling", 130), ("real-data", 12), ("full", 6400)],
)
def test_studies_are_read_whole(study, replications, tmp_path):
    plan = psysim.run(f"gibbs-{study}", results=tmp_path, dry_run=True)
    assert plan.iloc[0].tolist()[:2] == [f"gibbs-{study}", replications]


def test_timing_is_of_the_sampler_that_is_named():
    rng, settings = np.random.default_rng(0), DiagnosisData(q={"attributes": 13}, examinees=500)
    data = gibbs_timing.generate(rng, settings)
    sequential, simultaneous = (
        gibbs_timing.analyse(data, rng, settings, Sampling(sampler=name, iterations=12))
        for name in ("sequential", "simultaneous")
    )
    assert 0 < sequential["seconds_per_iteration"] < simultaneous["seconds_per_iteration"]
    with pytest.raises(InputError, match="iterations: this key is required"):
        gibbs_timing.check_settings(settings, Sampling())


def test_recorded_answers_give_labelled_estimates_and_traces(tmp_path):
    items, _, scores = simulate(0, "gdina", 2000, attributes=3, items=12, structure="identifiable")
    q, rng = items.q, np.random.default_rng(0)
    files = gibbs_fit.RecordedAnswers(responses=tmp_path / "answers.csv", q=tmp_path / "q.csv")
    pd.DataFrame(scores, columns=q.items).iloc[:, ::-1].to_csv(files.responses, index_label="id")
    pd.DataFrame(q.needs * 1, q.items, q.attributes).to_csv(files.q, index_label="item")
    data = gibbs_fit.generate(rng, files)
    assert (gibbs_fit.export(data)["responses"][list(q.items)].to_numpy(int) == scores).all()
    found = gibbs_fit.analyse(data, rng, gibbs_fit.SampledModel(), Sampling(iterations=300))
    assert found["probability"].values == pytest.approx(items.probability, abs=0.15)
    assert found["slip"].sel(item="I12") + found["probability"].sel(
        group="I12 111"
    ) == pytest.approx(1)
    assert found["prevalence"].sel(attribute="A2") == pytest.approx(0.5, abs=0.05)
    assert found["trace"].sel(parameter="mean guess").mean() == pytest.approx(0.2, abs=0.02)
    assert (found["converged"], found["chain_length"]) == (0, 300)

    scores[:, q.needs[:, 2]] = -1  # nothing now measures the third attribute
    found = gibbs_fit.analyse((scores, q), rng, gibbs_fit.SampledModel(model="dina"), Sampling())
    wide = found["open_upper"] - found["open_lower"] > 0.4
    unanswered = np.array(q.items)[q.needs[:, 2]]
    of_items = {f"{kind}[{item}]" for kind in ("guess", "slip") for item in unanswered}
    assert set(wide["open_parameter"][wide].values) - of_items == {"prevalence[A3]"}


@pytest.mark.parametrize(
    "responses, q, folder",
    [
        ("fraction_data", "fraction_qmatrix", "fraction_subtraction"),
        ("timss07_data", "timss07_skill_qmatrix", "timss2007"),
    ],
)
def test_the_published_files_hold_the_same_data_as_their_csv_copies(shared, responses, q, folder):
    source, copy = shared / "data/source", shared / "data" / folder
    files = gibbs_fit.RecordedAnswers(responses=source / f"{responses}.rda", q=source / f"{q}.rda")
    scores, matrix = gibbs_fit.generate(np.random.default_rng(0), files)
    expected = pd.read_csv(copy / "responses.csv")[list(matrix.items)].fillna(-1)
    assert sorted(scores.tolist()) == sorted(expected.to_numpy().tolist())
    expected_q = read_q(copy / "q.csv")
    assert (matrix.needs == expected_q.needs[[*map(expected_q.items.index, matrix.items)]]).all()
