"""`fit`, as a command and as a function."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import psysim
from psysim.applied.diagnosis import figures as diagnosis_figures
from psysim.cdm.inference.identification import open_attributes
from psysim.cdm.models.hierarchy import allowed_profiles, prerequisites
from tests.applied.conftest import dina_answers, read_text

NEEDS = np.tile([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1]], (3, 1))


@pytest.fixture
def fit_command(command, tmp_path, monkeypatch):
    """Run the command on files or arrays. Figures take most of its time, and so are asked for."""

    def run(answers, q, *options, figures=False):
        if isinstance(q, np.ndarray):
            names = [f"I{item}" for item in range(len(q))]
            pd.DataFrame(answers, columns=names).to_csv(tmp_path / "answers.csv")
            attributes = ["加法", *(f"A{k}" for k in range(2, q.shape[1] + 1))]
            pd.DataFrame(q, names, attributes).to_csv(tmp_path / "q.csv")
            answers, q = tmp_path / "answers.csv", tmp_path / "q.csv"
        with monkeypatch.context() as patch:
            if not figures:
                patch.setattr(diagnosis_figures, "figures", lambda _: [])
            return command("fit", answers, "--q", q, "--out", tmp_path / "out", *options)

    return run


def summary_in(folder):
    return json.loads((folder / "fit.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("case", "model"),
    [
        *((model, model) for model in ("dina", "dino", "acdm", "gdina")),
        ("dina_missing", "dina"),
        ("seq_gdina", "gdina"),
        ("real/ecpe_dina", "dina"),
        ("real/ecpe_gdina", "gdina"),
        ("real/fraction_subtraction_dina", "dina"),
    ],
)
def test_reference_fits_with_default_settings(shared, fit_command, tmp_path, case, model):
    reference, out = shared / "reference" / "cdm" / case, tmp_path / "out"
    data = shared / "data" / case[5:].rpartition("_")[0] if "/" in case else reference
    options = "--model", model, *(("--method", "em") if "fraction" in case else ())  # it is sparse
    assert fit_command(data / "responses.csv", data / "q.csv", *options)[0] == 0

    ours, theirs = summary_in(out), summary_in(reference)
    same = ["model", "sequential", "link", "n_persons", "n_items", "n_attributes", "n_parameters"]
    assert [ours[key] for key in [*same, "converged"]] == [
        theirs[key] for key in [*same, "converged"]
    ]
    assert ours["method"] == "em"
    assert -0.01 < ours["loglik"] - theirs["loglik"] < 0.05
    assert [ours["AIC"], ours["BIC"]] == pytest.approx([theirs["AIC"], theirs["BIC"]], abs=0.1)

    def compare(name, keys, tolerance):
        found, expected = (read_text(folder / name).set_index(keys) for folder in (out, reference))
        assert len(found) == len(expected)
        for column in expected.columns.drop("map", errors="ignore"):
            assert (found[column] - expected[column]).abs().max(skipna=False) < tolerance, column
        return found, expected

    compare("items.csv", ["item"] if model[:3] == "din" else ["item", "step", "pattern"], 0.001)
    assert ours["profiles_distinguishable"] == ("fraction" not in case)
    if "fraction" not in case:
        compare("classes.csv", ["pattern"], 0.001)
    if "/" not in case:
        found, expected = compare("persons.csv", ["id"], 0.005)
        assert (found["map"] == expected["map"]).mean() >= 0.995


def test_the_command_writes_statistics_and_figures(fit_command, tmp_path):
    answers, profiles = dina_answers(NEEDS, 1500)
    answers[3] = np.nan
    status, said = fit_command(answers, NEEDS, "--model", "DINA", figures=True)
    out = tmp_path / "out"
    assert status == 0 and "Method: em" in said
    summary, items, persons = (
        summary_in(out),
        read_text(out / "items.csv"),
        read_text(out / "persons.csv"),
    )
    assert sorted(summary["files"]) == sorted(file.name for file in out.glob("[!.]*"))
    assert (out / "items.png").read_bytes().startswith(b"\x89PNG")
    assert (summary["n_persons"], len(persons)) == (1499, 1500)
    assert persons.loc[3].drop("id").isna().all()
    binomial = np.sqrt(0.1 * 0.9 / (1499 * 0.5 ** NEEDS.sum(axis=1)))
    assert items["slip_se"].to_numpy() == pytest.approx(binomial, rel=0.3)
    right = persons["map"] == ["".join(map(str, profile)) for profile in profiles]
    assert summary["profile_accuracy"] == pytest.approx(right.mean(), abs=0.02)
    assert summary["SRMSR"] < 0.03 and summary["item_pairs"] == 15 * 14 / 2


def test_the_second_step_is_taken_on_request():
    answers, _ = dina_answers(NEEDS, 300)
    quick, full = (psysim.fit(answers, NEEDS, "dina", statistics=wish) for wish in (False, True))
    assert quick.loglik == full.loglik and "SRMSR" not in quick.summary
    assert full.tables["items"].columns.difference(quick.tables["items"].columns).tolist() == [
        "guess_se",
        "slip_se",
    ]


def test_an_attribute_s_accuracy_is_that_of_the_reported_profile():
    result = psysim.fit(dina_answers(NEEDS, 1200)[0], NEEDS, "gdina", statistics=True)
    table = pickle.loads(pickle.dumps(result)).tables["attributes"]
    for place, (name, accuracy) in enumerate(table[["attribute", "accuracy"]].to_numpy()):
        right = np.where(result["map"].str[place] == "1", result[name], 1 - result[name])
        assert accuracy == pytest.approx(right.mean(), abs=1e-12)


@pytest.mark.parametrize("method", ["em", "bayes-modal"])
@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum", "gdina"])
def test_the_log_likelihood_follows_from_the_tables(model, method):
    answers, _ = dina_answers(NEEDS, 400)
    result = psysim.fit(answers, NEEDS, model, method, monotone=True)
    items, classes = result.tables["items"], result.tables["classes"]
    likelihood = 0
    for pattern, share in zip(classes["pattern"], classes["probability"], strict=True):
        held = ["".join(np.array(list(pattern))[row == 1]) for row in NEEDS]
        if "guess" in items:
            able = ["0" not in own if model == "dina" else "1" in own for own in held]
            right = np.where(able, 1 - items["slip"], items["guess"])
        else:
            by_group = items.set_index(["item", "pattern"])["probability"]
            right = np.array([by_group[str(item), own] for item, own in enumerate(held, 1)])
        likelihood += share * np.where(answers, right, 1 - right).prod(axis=1)
    assert result.loglik == pytest.approx(np.log(likelihood).sum(), abs=0.01)


@pytest.mark.parametrize(
    ("persons", "options", "method", "reason"),
    [
        (600, {}, "em", "600 persons are ample"),
        (60, {"iterations": 30}, "gibbs", "60 persons are too few"),
        (60, {"model": "llm"}, "bayes-modal", "does not fit llm"),
        (60, {"starts": 3}, "bayes-modal", "would not use starts"),
    ],
)
def test_the_default_is_the_method_that_it_names(persons, options, method, reason):
    answers, _ = dina_answers(NEEDS, persons)
    chosen = psysim.fit(answers, NEEDS, **options)
    named = {"method": method} | ({"structure": "higher-order"} if method == "bayes-modal" else {})
    assert chosen.equals(psysim.fit(answers, NEEDS, **named | options))
    line = chosen.overview.splitlines()[0]
    assert line.startswith(f"Method: {method} ") and reason in line
    assert not any("not used" in note for note in chosen.summary["notes"])


def test_em_on_sparse_data_says_why_it_gives_no_accuracy(fit_command, tmp_path):
    status, said = fit_command(dina_answers(NEEDS, 80, noise=0.3)[0], NEEDS, "--method", "em")
    assert status == 0 and "no accuracy is given" in said and "classified right" not in said
    assert "profile_accuracy" not in summary_in(tmp_path / "out")
    assert "accuracy" not in read_text(tmp_path / "out" / "attributes.csv")


def test_the_decision_rule_is_an_option(fit_command, tmp_path):
    answers, _ = dina_answers(NEEDS, 300, noise=0.3)
    options = "--model", "dina", "--method", "bayes-modal", "--decision", "marginal"
    assert fit_command(answers, NEEDS, *options)[0] == 0
    persons = read_text(tmp_path / "out" / "persons.csv")
    likelier = (persons.iloc[:, 1:4] > 0.5).astype(int).astype(str).sum(axis=1)
    assert persons["map"].tolist() == likelier.tolist()
    assert (
        persons["map"].tolist() != psysim.fit(answers, NEEDS, "dina", "bayes-modal")["map"].tolist()
    )
    assert summary_in(tmp_path / "out")["decision"] == "marginal"
    unused = psysim.fit(answers, NEEDS, method="npc", decision="joint").summary["notes"][0]
    assert unused.startswith("not used by NPC: decision")


def test_many_attributes_go_to_the_sampler_which_says_so(fit_command, tmp_path):
    needs = np.tile(np.eye(20, dtype=int), (3, 1))
    answers, profiles = dina_answers(needs, 300)
    status, said = fit_command(answers, needs, "--model", "dina", "--iterations", 90, "--chains", 2)
    out = tmp_path / "out"
    assert status == 0 and "Method: gibbs" in said and "population is `correlated`" in said
    mastery = read_text(out / "persons.csv").iloc[:, 1:21]
    assert ((mastery > 0.5) == profiles).to_numpy().mean() > 0.94
    assert not (out / "classes.csv").exists()


def test_the_samplers_files_and_its_warning(fit_command, tmp_path):
    answers, _ = dina_answers(NEEDS, 300)
    options = "--model", "dina", "--method", "gibbs", "--iterations", 60, "--seed", 4
    status, said = fit_command(answers, NEEDS, *options)
    out = tmp_path / "out"
    assert status == 0 and "NOT converged" in said and not summary_in(out)["converged"]
    assert all(set(read_text(file)["warning"]) == {"not converged"} for file in out.glob("*.csv"))
    items = read_text(out / "items.csv")
    assert (items["slip_lower"] < items["slip"]).all() and (
        items["slip"] < items["slip_upper"]
    ).all()

    files = tmp_path / "answers.csv", tmp_path / "q.csv"
    again = psysim.fit(*files, "dina", "gibbs", iterations=60, seed=4)
    with xr.open_dataset(out / "draws.nc", engine="scipy") as draws:
        xr.testing.assert_equal(draws, again.draws())
        assert draws["slip"].mean(["chain", "draw"]).values == pytest.approx(items["slip"])

    (out / "mine.txt").write_text("kept")
    fit_command(*files, "--method", "mdd")
    left = {file.name for file in out.glob("[!.]*")}
    assert left == {"fit.json", "persons.csv", "attributes.csv", "mine.txt"}


def test_em_that_has_not_converged_says_so_in_its_figures(caplog, monkeypatch):
    result = psysim.fit(dina_answers(NEEDS, 300)[0], NEEDS, max_cycles=2)
    monkeypatch.setattr(diagnosis_figures, "render", lambda figure, _: figure.get_suptitle())
    assert all("NOT CONVERGED" in title for _, title in diagnosis_figures.figures(result))
    assert "NOT converged" in caplog.text and "not converged" in repr(result)


@pytest.mark.parametrize("method", ["em", "gibbs", "mdd"])
def test_profiles_that_look_alike_are_not_reported_as_known(method):
    needs = np.tile([[1, 0, 0], [0, 1, 1]], (10, 1))  # A2 and A3 only ever together
    answers, profiles = dina_answers(needs, 400, noise=0.03)
    result = psysim.fit(answers, needs, "dina", method, iterations=90)
    expected = [f"{first}{'11' if second and third else '??'}" for first, second, third in profiles]
    assert result["map"].tolist() == expected
    assert "cannot tell" in " ".join(result.summary["notes"])
    if method == "em":
        both = (profiles[:, 1] & profiles[:, 2]).mean()
        bounds = result.tables["attributes"].loc[1, ["prevalence_least", "prevalence_most"]]
        assert bounds.tolist() == pytest.approx([both, 1], abs=0.01)


@given(
    st.lists(st.integers(1, 15), min_size=1, max_size=5),
    st.sampled_from(["dina", "dino", "gdina"]),
    st.sampled_from([None, "linear", "divergent", "convergent", "A2>A4"]),
)
def test_open_attributes_agree_with_a_search_of_all_profiles(rows, model, hierarchy):
    needs = (np.array(rows)[:, None] >> np.arange(4) & 1).astype(bool)
    links = prerequisites(hierarchy, ["A1", "A2", "A3", "A4"])
    profiles = allowed_profiles(links)
    see = {"dina": all, "dino": any, "gdina": tuple}[model]
    seen = [[see(profile[row]) for row in needs] for profile in profiles]
    expected = np.zeros_like(profiles)
    for one, other in product(range(len(profiles)), repeat=2):
        expected[one] |= (seen[one] == seen[other]) & (profiles[one] != profiles[other])
    assert np.array_equal(open_attributes(needs, model, links, profiles), expected)


def test_booklets_leave_out_the_pairs_that_nobody_answered():
    answers, _ = dina_answers(NEEDS, 600)
    answers[:300, 0] = answers[300:, 1] = answers[:, 14] = np.nan
    result = psysim.fit(answers, NEEDS, "dina", statistics=True)
    pairs = result.tables["item_pairs"]
    assert len(pairs) == 14 * 13 / 2 - 1 and np.isfinite(pairs["z"]).all()
    assert np.isfinite(result.summary["SRMSR"]) and result.summary["n_parameters"] == 2 * 14 + 7


def test_a_hierarchy_counts_only_the_allowed_profiles(fit_command, tmp_path):
    profiles = np.tri(4, 3, -1, dtype=int)[np.arange(600) % 4]
    answers, _ = dina_answers(NEEDS, 600, profiles=profiles)
    assert fit_command(answers, NEEDS, "--model", "dina", "--hierarchy", "加法>A2,A2>A3")[0] == 0
    out, allowed = tmp_path / "out", ["000", "100", "110", "111"]
    assert summary_in(out)["n_parameters"] == 2 * 15 + 3
    assert read_text(out / "classes.csv")["pattern"].tolist() == allowed
    assert set(read_text(out / "persons.csv")["map"]) == set(allowed)


STEPS = {"item": list("xxyyz"), "step": [1, 2, 1, 2, 1], "A": [1, 0, 0, 1, 1], "B": [0, 1, 1, 0, 1]}


def test_score_probabilities_of_a_sequential_fit_sum_to_one():
    answers = np.random.default_rng(0).integers(0, [3, 3, 2], (200, 3))
    result = psysim.fit(answers, STEPS, "dina", statistics=True)
    table = result.tables["score_probabilities"].set_index(["pattern", "item"])
    assert result.summary["sequential"] and table.shape == (4 * 3, 3)
    assert table.sum(axis=1).to_numpy() == pytest.approx(1)


def test_mdd_needs_the_scoring_and_uses_it():
    answers = [[1, 1, 0], [0, 1, 0], [2, 2, 1]]
    with pytest.raises(psysim.InputError, match="--scoring"):
        psysim.fit(answers, STEPS, method="mdd")
    result = psysim.fit(answers, STEPS, method="mdd", scoring="sequential")
    assert result["map"].tolist()[1:] == ["01", "11"] and result["distance"].tolist() == [1, 0, 0]
    assert (result["ties"][0], result["A"][0]) == (2, 0.5)
    other = psysim.fit(answers, STEPS, method="mdd", scoring="non-sequential")
    assert other["distance"].tolist() == [0, 1, 0]


def test_pvaf_finds_a_wrong_entry(fit_command, tmp_path):
    wrong = NEEDS.copy()
    wrong[3] = [1, 0, 0]
    assert fit_command(dina_answers(NEEDS, 2000)[0], wrong, "--validate-q")[0] == 0
    suggested = pd.read_csv(tmp_path / "out" / "suggested_q.csv", index_col="item")
    assert np.array_equal(suggested, NEEDS)


@pytest.mark.parametrize(
    ("needs", "options", "message"),
    [
        (np.eye(64, dtype=int), ("--method", "em"), "Gibbs sampler"),
        (np.eye(65, dtype=int), (), "q.csv"),
        (NEEDS, ("--method", "gibbs", "--model", "llm"), "not llm"),
        (NEEDS, ("--hierarchy", "A2>A9"), "no attribute 'A9'"),
    ],
)
def test_refusals_write_nothing(fit_command, tmp_path, needs, options, message):
    status, said = fit_command(dina_answers(needs, 20)[0], needs, *options)
    assert (status, message in said, (tmp_path / "out").exists()) == (2, True, False)


def test_the_folder_must_not_hold_an_input_under_an_outputs_name(command, tmp_path):
    for name in "items.csv", "answers.csv":
        (tmp_path / name).write_text("mine")
    status, said = command(
        "fit", tmp_path / "answers.csv", "--q", tmp_path / "items.csv", "--out", tmp_path
    )
    assert (status, "overwrite" in said) == (2, True)


def test_a_failure_while_writing_leaves_the_earlier_fit_whole(fit_command, tmp_path, monkeypatch):
    answers, _ = dina_answers(NEEDS, 100)
    fit_command(answers, NEEDS, "--model", "dina")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}

    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(xr.Dataset, "to_netcdf", disk_full)
    status, said = fit_command(
        answers, NEEDS, "--model", "dina", "--method", "gibbs", "--iterations", 30
    )
    assert (status, "No space left" in said) == (1, True)
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_more_parameters_than_persons_are_pointed_out():
    answers = np.array([[1, 1, 1], [0, 0, 0], [1, 0, 1], [0, 1, 0]])
    few, many = (
        psysim.fit(a, np.ones((3, 1)), "dina", "em") for a in (answers, answers.repeat(9, 0))
    )
    assert any("7 parameters rest on 4 persons" in note for note in few.summary["notes"])
    assert not any("rest on" in note for note in many.summary["notes"])


def test_copies_and_selections_keep_the_rest_of_the_fit():
    result = psysim.fit(dina_answers(NEEDS, 100)[0], NEEDS, "dina", "gibbs", iterations=12)
    for part in result.copy(), result.head(), result[["id", "map"]], result.set_index("id"):
        assert (part.loglik, part.converged) == (result.loglik, False)
        assert part.overview == result.overview and part.draws().equals(result.draws())
