import re
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

import psysim
from psysim.report.spec import check_report

ROOT = Path(__file__).parents[2]


def code_in(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_example_section_is_valid():
    (example,) = code_in("reports.md", "yaml")
    levels = {"classifier": ["MDD", "seq-GDINA"], "slip": [0.1, 0.2], "examinees": [100, 2000]}
    assert check_report(YAML(typ="safe").load(example)["report"], levels) is None


def test_the_reanalysis_runs_on_a_cube_of_the_study(tmp_path, monkeypatch):
    study = YAML().load(ROOT / "config" / "studies" / "cat-estimators.yaml")
    study["replications"], study["settings"]["examinees"] = 3, 100
    del study["report"], study["factors"]["test"]["variable"]
    YAML().dump(study, tmp_path / "cat-estimators.yaml")
    monkeypatch.chdir(tmp_path)
    psysim.run("cat-estimators.yaml", cores=1)

    names = {}
    for block in code_in("reanalysis.md", "python"):
        exec(block, names)

    cell = {"estimator": "EAP", "test": "fixed-10", "group": 1}
    truth, estimate = (names["checked"][name].sel(cell).values for name in ("ability", "estimate"))
    expected = np.mean((truth - 0.5) * (estimate - 0.5) < 0)
    assert 0 < expected < 0.2
    assert names["rates"]["mean"].sel(cell) == pytest.approx(expected)
    row = names["summary"].set_index([*cell, "measure"]).loc[*cell.values(), "misclassified"]
    assert row["mean"] == pytest.approx(expected)
    assert row["mcse"] == pytest.approx(names["rates"]["mcse"].sel(cell).item())
