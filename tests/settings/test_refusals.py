"""Idle settings and factors, as the writer of a study meets them."""

import re

import pytest

from psysim.study.effective import EffectiveSettings
from psysim.study.study import read_study
from psysim.support.errors import InputError

OWN = """
from typing import Annotated
from psysim.protocol.conditions import When

def generate(rng, shape: str = "normal", df: Annotated[float, When(shape="t")] = 3, n: int = 5):
    return rng.standard_t(df, n) if shape == "t" else rng.normal(size=n)

def analyse(data, trim: Annotated[float, When("n above 2", lambda n: n > 2)] = 0):
    return {"mean_": data.mean()}
"""
WITH_GROUP = """
from psysim.experiments.diagnosis_data import DiagnosisData, generate_data

def generate(rng, test: DiagnosisData):
    return generate_data(rng, test)

def analyse(data):
    return {"total": %s}
"""


def levels(*settings):
    return {"arm": {f"level-{number}": each for number, each in enumerate(settings)}}


@pytest.mark.parametrize(
    ("experiment", "settings", "factors", "line", "name", "need"),
    [
        (
            "diagnosis",
            {"examinees": 9, "trait_slope": 3},
            {},
            5,
            "trait_slope",
            "population: higher-order",
        ),
        ("diagnosis", {"trait_slope": 1.5}, {}, 4, "trait_slope", "population: higher-order"),
        ("diagnosis", {}, {"trait_slope": [1, 3]}, 4, "trait_slope", "population: higher-order"),
        ("diagnosis", {"guess_prior": [2, 2]}, {}, 4, "guess_prior", "method: gibbs"),
        ("diagnosis", {"sampling": {"prior": "dirichlet"}}, {}, 4, "prior", "method: gibbs"),
        ("diagnosis", {"pvaf": 0.8}, {"method": ["em", "npc"]}, 4, "pvaf", "validate_q: true"),
        ("diagnosis", {"method": "npc", "starts": 1}, {}, 5, "starts", "method: em"),
        ("diagnosis", {"method": "auto", "model": "llm", "chains": 2}, {}, 6, "chains", "gibbs"),
        ("diagnosis", {}, levels({"chains": 2}, {"method": "gibbs"}), 4, "chains", "method: gibbs"),
        ("cat", {"model": "2pl", "bank": {"c": {"beta": [1, 9]}}}, {}, 5, "bank.c", "3pl or 4pl"),
        ("cat", {"model": "2pl", "bank.c.beta": [1, 9]}, {}, 5, "bank.c.beta", "3pl or 4pl"),
        ("cd-cat", {"min_items": 3}, {}, 4, "min_items", "stop_posterior, or stop_rule."),
    ],
)
def test_an_idle_setting_is_refused_with_its_line_and_its_need(
    load, experiment, settings, factors, line, name, need
):
    with pytest.raises(InputError) as refusal:
        load(experiment, settings, factors)
    [message] = str(refusal.value).splitlines()
    assert f"study.yaml, line {line}: {name}: this setting acts in no cell." in message
    assert need in message


def test_excluded_cells_do_not_count_and_all_idle_settings_are_named(load):
    settings, factors = {"chains": 2, "clusters": 2}, {"method": ["em", "gibbs"]}
    with pytest.raises(InputError) as refusal:
        load("diagnosis", settings, factors, exclude=[{"method": "gibbs"}])
    assert re.findall(r"line \d: (\w+)", str(refusal.value)) == ["chains", "clusters"]


@pytest.mark.parametrize(
    ("experiment", "settings", "arms"),
    [
        ("cat", {}, [{}, {}]),
        ("cat", {}, [{}, {"estimator": "EAP", "prior_mean": 0}, {"bank": {"items": 520}}]),
        (
            "cat",
            {},
            [{}, {"model": "3pl", "scaling": 1.7, "examinees": 1000, "bank.max_a_b_gap": 4}],
        ),
        ("cat", {"estimator": "mle"}, [{}, {"interim_estimator": "mle"}]),
        ("cat", {}, [{"exposure": "randomesque"}, {"exposure": ["randomesque"]}]),
        ("cat", {}, [{}, {"calibration_noise": {"a": 0}}]),
        ("cd-cat", {}, [{}, {"profile_prior": "population"}]),
        ("diagnosis", {}, [{"method": "pvaf"}, {"validate_q": True}]),
        ("diagnosis", {}, [{}, {"population": "uniform"}, {"fitted_hierarchy": "none"}]),
        ("diagnosis", {}, [{"population": "correlated"}, {"correlation": 0.7}]),
        ("diagnosis", {"model": "dina"}, [{}, {"fitted_model": "dina"}, {"p0": 0.2}]),
        ("diagnosis", {"method": "npc"}, [{"fitted_model": "dina"}, {"fitted_model": "gdina"}]),
        ("diagnosis", {"method": "gibbs"}, [{}, {"prior": "correlated", "item_prior": "pooled"}]),
        ("diagnosis", {"method": "gibbs"}, [{"delta": 1}, {"prior": "dirichlet"}]),
        ("diagnosis", {"method": "gibbs"}, [{"structure": "saturated"}, {"prior": "dirichlet"}]),
        (
            "diagnosis",
            {"method": "gibbs"},
            [{"prior": "higher-order"}, {"structure": "higher-order"}],
        ),
        ("diagnosis", {}, [{}, {"structure": "saturated"}]),
        ("diagnosis", {"method": "gibbs", "model": "gdina"}, [{}, {"shrink_from": 13}]),
    ],
)
def test_a_factor_whose_levels_all_do_the_same_is_refused(load, experiment, settings, arms):
    with pytest.raises(InputError, match=r"line \d: factors.arm: its levels all do the same"):
        load(
            experiment,
            settings,
            {"ability_mean" if experiment == "cat" else "missing": [0, 0.1]} | levels(*arms),
        )


@pytest.mark.parametrize(
    ("experiment", "settings", "factors"),
    [
        ("diagnosis", {"guess_prior": [2, 2], "starts": 2}, {"method": ["em", "gibbs"]}),
        ("diagnosis", {}, {"method": ["oracle", "npc"], "q_errors": [0, 0.1]}),
        ("diagnosis", {}, levels({}, {"population": "uniform"}, {"prevalence": 0.3})),
        ("diagnosis", {"pvaf": 0.8, "method": "pvaf", "starts": 2}, {}),
        ("diagnosis", {"method": "auto", "chains": 2, "starts": 2, "decision": "marginal"}, {}),
        ("diagnosis", {"method": "auto", "p0_prior": [2, 5]}, {}),
        ("diagnosis", {"method": "npc", "validate_q": True, "monotone": True}, {}),
        ("diagnosis", {"method": "gibbs"}, {"structure": ["saturated", "higher-order"]}),
        ("diagnosis", {"method": "gibbs"}, {"delta": [0.1, 1], "correlation": [0, 0.5]}),
        ("diagnosis", {"delta": None}, {"prevalence": [0.5, 0.3], "examinees": [50]}),
        ("cat", {"prior_sd": 2, "estimator": "mle", "interim_estimator": "eap"}, {}),
        ("cat", {"min_items": 3}, {"stop_se": [None, 0.3]}),
        ("cat", {"max_items": 3}, {"max_items": [5, 9]}),
    ],
)
def test_what_acts_in_some_cell_is_accepted(load, experiment, settings, factors):
    assert load(experiment, settings, factors).cells


def test_a_factor_that_only_tells_nested_cells_apart_is_accepted(load):
    exclude = [{"method": "em", "chains": 2}, {"method": "gibbs", "chains": 1}]
    assert load("diagnosis", {}, {"method": ["em", "gibbs"], "chains": [1, 2]}, exclude=exclude)


def test_files_count_by_their_content(load, tmp_path):
    for name, rows in ("a", "1\n2"), ("b", "1\n2"), ("c", "1\n3"):
        (tmp_path / f"{name}.csv").write_text(f"theta\n{rows}\n")
    assert load("cat", {}, {"ability_file": ["a.csv", "c.csv"]})
    with pytest.raises(InputError, match="levels all do the same"):
        load("cat", {}, {"ability_file": ["a.csv", "b.csv"]})


def test_a_cubes_study_is_read_with_its_idle_settings(load, tmp_path):
    with pytest.raises(InputError):
        load("diagnosis", {"trait_slope": 3})
    assert read_study(tmp_path / "study.yaml", tmp_path).cells


def test_an_own_experiment_declares_conditions(load, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    assert load("own.py", {"df": 5, "trim": 0.1}, {"shape": ["normal", "t"], "n": [2, 3]})
    with pytest.raises(InputError, match=r"df: .* It needs shape: t\."):
        load("own.py", {"df": 5})
    with pytest.raises(InputError, match=r"trim: .* It needs n above 2\."):
        load("own.py", {"trim": 0.1, "n": 2})
    with pytest.raises(InputError, match="levels all do the same"):
        load("own.py", {}, levels({}, {"trim": 0}))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("When(shape=", "When(shap=", "df names 'shap', which is no setting. Did you mean 'shape'"),
        ("n: n > 2", "n: n / 0", "(?s)a setting's condition failed.*ZeroDivisionError"),
        ('When(shape="t")', 'When("t")', "(?s)cannot be loaded.*When takes settings as keywords"),
    ],
)
def test_a_faulty_condition_is_reported(load, tmp_path, old, new, message):
    (tmp_path / "own.py").write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=message):
        load("own.py", {"trim": 0.1})


def test_a_built_in_group_is_judged_unless_own_code_names_the_setting(load, tmp_path):
    (tmp_path / "own.py").write_text(WITH_GROUP % "data.scores.sum()")
    with pytest.raises(InputError, match="trait_slope: this setting acts in no cell"):
        load("own.py", {}, {"trait_slope": [1, 3]})
    (tmp_path / "own.py").write_text(WITH_GROUP % "data.settings.trait_slope")
    assert load("own.py", {}, {"trait_slope": [1, 3]})


def test_few_cells_of_a_large_design_are_looked_at(load, tmp_path, monkeypatch):
    looked_at, scope = [], EffectiveSettings._scope
    monkeypatch.setattr(EffectiveSettings, "_scope", lambda *a: looked_at.append(a) or scope(*a))
    (tmp_path / "own.py").write_text(OWN)
    factors = {"shape": ["normal", "t"], "df": list(range(1, 41)), "n": list(range(1, 41))}
    assert len(load("own.py", {"trim": 0.1}, factors).cells) == 3200
    assert len(looked_at) < 50


def test_the_extra_keys_of_an_open_group_count(load, tmp_path):
    (tmp_path / "own.py").write_text(
        "from pydantic import BaseModel\n"
        "class Options(BaseModel, extra='allow'): size: int = 1\n"
        "def generate(rng, options: Options): return 0\n"
        "def analyse(data): return {'x': 0}\n"
    )
    assert load("own.py", {}, {"options.anything": [1, 2]})


def test_a_structure_that_is_written_out_has_its_own_cache_key_and_the_same_seeds(load):
    study = load("diagnosis", {"method": "gibbs"}, levels({}, {"structure": "saturated"}))
    left_out, written = study.cells.values()
    assert left_out.key != written.key
    assert left_out.analysis_stream == written.analysis_stream
