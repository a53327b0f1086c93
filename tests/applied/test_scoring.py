"""`score` and `posthoc`, as commands and as functions."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import psysim
from tests.applied.conftest import read_text

ESTIMATORS = ["mle", "map", "eap", "wle", "nmle"]
BANK = pd.DataFrame({"item": list("wxyz"), "a": [1, 1.5, 0.8, 2], "b": [-1, 0, 1, 0.5], "c": 0.2})


@pytest.fixture
def files(tmp_path):
    BANK.assign(D=1.7).to_csv(tmp_path / "bank.csv", index=False)
    answers = "id,z,y,x,w\n007,0,0,1,1\n=1+1,1,1,1,1\n张三,,,,\nlow,0,0,0,0\nfew,,1,0,\n"
    (tmp_path / "answers.csv").write_text(answers, encoding="utf-8")
    return tmp_path / "answers.csv", "--bank", tmp_path / "bank.csv", "--out", tmp_path / "out.csv"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_reference_estimates(shared, command, tmp_path, estimator):
    folder, out = shared / "reference" / "cat", tmp_path / "out.csv"
    options = "--bank", folder / "bank.csv", "--scaling", 1.7, "--estimator", estimator
    assert command("score", folder / "patterns.csv", *options, "--out", out)[0] == 0
    ours, theirs = read_text(out), read_text(folder / "estimates.csv")
    assert ours["id"].equals(theirs["id"])
    assert ours["theta"].to_numpy() == pytest.approx(theirs[estimator], abs=1.2e-5)
    if estimator == "eap":
        assert ours["se"].to_numpy() == pytest.approx(theirs["eap_sd"], abs=1e-5)
    if estimator == "mle":
        assert ours["se"].to_numpy() == pytest.approx(theirs["mle_se"], rel=0.01)
        assert ours["flag"].notna().equals(theirs["mle"].abs() == 3.5)


def test_reference_eap_on_35_points(shared):
    folder = shared / "reference" / "cat"
    ours = psysim.score(folder / "patterns.csv", folder / "bank.csv", scaling=1.7, eap_points=35)
    expected = pd.read_csv(folder / "estimates.csv")["eap35"]
    assert ours["theta"].to_numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("model", ["grm", "gpcm"])
@pytest.mark.parametrize("estimator", ["mle", "map", "eap"])
def test_reference_polytomous_estimates(shared, model, estimator):
    answers, bank, expected = (
        pd.read_csv(shared / "reference" / "cat" / f"{model}_{name}.csv")
        for name in ("patterns", "bank", "estimates")
    )
    ours = psysim.score(answers, bank, estimator, scaling=1, model=model)
    assert ours["theta"].to_numpy() == pytest.approx(expected[estimator], abs=1.2e-5)


@pytest.mark.parametrize("estimator", ["eap", "map"])
def test_reference_paths(shared, command, tmp_path, estimator):
    folder, out = shared / "reference" / "cat", tmp_path / "out.csv"
    options = "--bank", folder / "bank.csv", "--scaling", 1.7, "--estimator", estimator
    status, _ = command(
        "posthoc", folder / "complete.csv", *options, "--max-items", 20, "--out", out
    )
    theirs = read_text(folder / f"paths_{estimator}.csv")
    both = theirs.merge(read_text(out), on=["id", "position"], how="left")
    assert status == 0
    assert both["item_x"].equals(both["item_y"])
    assert both["theta_y"].to_numpy() == pytest.approx(both["theta_x"], abs=1e-3)


def test_the_file_flags_bounds_and_makes_up_no_score(command, files):
    status, said = command("score", *files, "--estimator", "MLE", "--bounds", "-4,4")
    out = read_text(files[-1])
    assert status == 0 and "张三" in said
    assert out["id"].tolist() == ["007", "'=1+1", "张三", "low", "few"]
    assert out["flag"].tolist()[1:4] == ["upper bound", "no answers", "lower bound"]
    assert out["theta"][[1, 3]].tolist() == [4, -4]
    assert out.loc[2, ["theta", "se"]].isna().all()


def test_virtual_items_can_be_set():
    bank = {"a": [2.0], "b": [0.0]}
    virtual = {"virtual_a": 2, "virtual_low": -1, "virtual_high": 1}
    ours = psysim.score([[1]], bank, "nmle", scaling=1, **virtual)["theta"][0]
    assert expit(2 * (ours - np.array([0, -1, 1]))).sum() == pytest.approx(2, abs=1e-4)
    beyond = psysim.score(np.ones((1, 9)), np.zeros(9), "nmle", scaling=1, **virtual)
    assert beyond["flag"][0] == "above virtual item"


@pytest.mark.parametrize(("items", "a"), [(3000, 2.0), (5, 40.0)])
def test_eap_on_very_long_tests_and_very_steep_items(items, a):
    rng = np.random.default_rng(3)
    b = rng.normal(0.33, 0.05 if items < 10 else 1, items)
    right = rng.random(items) < expit(a * (0.33 - b))
    theta = np.linspace(-0.3, 1, 1301) if items > 10 else np.linspace(-8, 8, 32001)
    logs = log_expit(np.where(right, a, -a) * (theta[:, None] - b)).sum(axis=1) - theta**2 / 2
    weights = np.exp(logs - logs.max())
    mean = np.average(theta, weights=weights)
    sd = np.average((theta - mean) ** 2, weights=weights) ** 0.5
    ours = psysim.score(right, {"a": np.full(items, a), "b": b}, scaling=1)
    assert ours.loc[0, ["theta", "se"]].tolist() == pytest.approx([mean, sd], abs=1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_perfect_pattern_scores_at_least_as_high(estimator):
    answers = np.vstack([np.ones(6), 1 - np.eye(6)])
    theta = psysim.score(answers, np.linspace(3, 4, 6), estimator, scaling=1.7)["theta"]
    assert (theta[0] >= theta[1:]).all()


@pytest.mark.parametrize("estimator", ["mle", "map", "eap", "nmle"])
def test_the_estimate_never_rises_after_a_wrong_answer(estimator):
    tests = psysim.posthoc(np.zeros((1, 8)), np.linspace(2, 3, 8), estimator, scaling=1.7)
    assert len(tests) == 8 and (np.diff(tests["theta"]) <= 0).all()


def test_identical_items_are_given_once_and_the_test_says_why_it_ends():
    tests = psysim.posthoc([[1, 0, 1, 0]], np.zeros(4), scaling=1, max_items=10)
    assert sorted(tests["item"]) == ["1", "2", "3", "4"]
    assert tests["stop"].tolist() == ["", "", "", "no items left"]


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--selection", "KL", "--exposure", "randomesque", "--randomesque-items", 2),
        ("--selection", "random", "--seed", 5, "--estimator", "wle"),
    ],
)
def test_posthoc_gives_only_answered_items_and_ends_at_the_score(command, files, options):
    status, said = command("posthoc", *files, *options)
    tests = read_text(files[-1])
    assert status == 0 and "张三" in said and "张三" not in set(tests["id"])
    few = tests[tests["id"] == "few"]
    assert dict(zip(few["item"], few["response"], strict=True)) == {"y": 1, "x": 0}
    assert few["position"].tolist() == [1, 2]
    scores = psysim.score(files[0], files[2], "wle" if "wle" in options else "eap").dropna()
    last = tests[tests["stop"].notna()]
    assert last["theta"].to_numpy() == pytest.approx(scores["theta"], abs=2e-5)


def test_posthoc_takes_a_studys_stopping_and_content_settings():
    rng = np.random.default_rng(0)
    bank = {"b": rng.normal(size=200), "content": ["algebra", "shape"] * 100}
    answers = rng.random((30, 200)) < expit(1.7 * (rng.normal(size=(30, 1)) - bank["b"]))
    options = {"stop_se": 0.3, "cut_score": 0, "content": "algebra=1, shape=0"}
    tests = psysim.posthoc(answers, bank, scaling=1.7, max_items=90, **options)
    ends = tests["stop"] == "standard error"
    assert ends.equals(tests["se"] <= 0.3) and ends.sum() > 25
    assert (tests["item"].astype(int) % 2 == 1).all()
    assert (tests["decision"] == "pass").equals(ends & (tests["theta"] >= 0))


@pytest.mark.parametrize("name", ["score", "posthoc"])
@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        ("id,w\na,1\nb,3\n", (), "answers.csv, row 3, column 2 (w)"),
        (None, ("--estimator", "eapp"), "Did you mean 'eap'?"),
        (None, ("--prior-sd", "0"), "prior_sd"),
        (None, ("--scaling", "1"), "bank.csv, row 2, column 5 (D)"),
    ],
)
def test_bad_input_gives_status_2_and_no_output(command, files, name, answers, options, message):
    if answers:
        files[0].write_text(answers)
    status, said = command(name, *files, *options)
    assert (status, message in said) == (2, True)
    assert len(list(files[0].parent.iterdir())) == 2


@pytest.mark.parametrize("name", ["score", "posthoc"])
def test_output_never_overwrites_an_input(command, files, name):
    before = files[2].read_bytes()
    status, said = command(name, *files[:-1], files[2])
    assert (status, "overwrite" in said, files[2].read_bytes()) == (2, True, before)


def modules_after(*commands):
    script = f"""
import sys
from psysim.cli import app
for arguments in {[list(map(str, arguments)) for arguments in commands]}:
    assert not app(arguments, standalone_mode=False)
print(*sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return set(done.stdout.splitlines()[-1].decode().split())


def test_help_loads_nothing_heavy():
    assert not modules_after(["--help"]) & {"numpy", "pandas", "numba", "pydantic"}


def test_the_commands_load_neither_snakemake_nor_dask(files, tmp_path):
    (tmp_path / "q.csv").write_text("item,A\nw,1\nx,1\ny,1\nz,1\n")
    fit = "fit", files[0], "--q", tmp_path / "q.csv", "--out", tmp_path / "fit", "--method", "em"
    loaded = modules_after(("score", *files), ("posthoc", *files), fit)
    assert "numba" in loaded and not loaded & {"snakemake", "dask", "distributed"}


def test_items_without_a_column_are_mentioned():
    bank = {"item": ["x", "y"], "b": [0.0, 1.0]}
    assert "1 item (y)" in psysim.score({"x": [1, 0]}, bank, scaling=1).attrs["notes"][0]


def test_results_share_nothing_with_each_other():
    answers, bank = {"id": ["a", "b"], "x": [1, 0]}, {"item": ["x"], "b": [0.0]}
    first = psysim.score(answers, bank, scaling=1)
    expected = pd.DataFrame({name: column.copy() for name, column in first.items()})
    first.columns.name, first.loc[0, "theta"], first.loc[0, "id"] = "changed", 9, "z"
    pd.testing.assert_frame_equal(psysim.score(answers, bank, scaling=1), expected)


def test_a_bank_from_the_library_is_scored_as_it_is():
    bank = psysim.irt.draw_bank(0, "grm", items=8)
    scores = psysim.irt.draw_scores(1, bank, [-1, 0, 1])
    expected = psysim.irt.estimate(bank, scores).theta
    assert psysim.score(scores, bank)["theta"].tolist() == expected.tolist()
    with pytest.raises(psysim.InputError, match="A Bank has its own"):
        psysim.score(scores, bank, scaling=1)
