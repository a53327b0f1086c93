"""The Snakefile, as a Snakemake user drives it."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import xarray as xr

import psysim
from psysim.stages.config import PROJECT, SNAKEFILE, load_config
from psysim.stages.planning import plan
from psysim.stages.run import Run
from psysim.stages.simulation import simulate
from tests.study.conftest import EXPERIMENT, STUDY, Project, measures

RULES = {"all", "complete", "index", "report", "figures", "tables", "summarize", "simulate"}
CUBE = "out/study/cube.zarr.zip"


def snakemake(project, *arguments, status=0, studies="study.yaml", snakefile=SNAKEFILE):
    command = [Path(sys.executable).with_name("snakemake"), "-s", snakefile, "-c1", *arguments]
    command += ["--config", f"studies={studies}", "results=out"]
    ran = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert ran.returncode == status, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


def rules_in(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.M))


def files(project):
    found = (project.folder / "out").rglob("*")
    return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in found if file.is_file()}


def test_snakemakes_verbs(project):
    assert rules_in(snakemake(project, "-n")) == RULES
    assert not (project.folder / "out").exists()
    assert set(re.findall(r'label = "(\w+)', snakemake(project, "--dag"))) == RULES

    assert rules_in(snakemake(project, CUBE)) == {"simulate"}
    assert {file.name for file in (project.folder / "out/study").iterdir()} == {
        "cube.zarr.zip",
        "cubes",
    }
    xr.testing.assert_identical(
        measures(psysim.open_cube(project.folder / CUBE)), measures(project.simulate())
    )
    assert (
        "24 replications to compute"
        in (project.folder / "out/.psysim/logs/study/simulate.log").read_text()
    )
    assert rules_in(snakemake(project)) == RULES - {"simulate"}
    assert "nothing computed" in project.psysim("run", "study.yaml", "--results", "out")
    assert re.search(rf"{CUBE}\t.*\tsimulate\t.*\tok\tno update", snakemake(project, "--summary"))

    assert rules_in(snakemake(project, "-f", "out/study/summary.csv")) == {"summarize"}
    assert "0 replications to compute" in snakemake(project, "-R", "simulate")
    snakemake(project, "--report", "all.html")
    assert "summary.csv" in (project.folder / "all.html").read_text()

    (project.folder / "out/study/tables/means.tex").unlink()
    assert rules_in(snakemake(project, "-n")) == RULES - {"simulate", "summarize", "figures"}
    before = files(project)
    project.edit("experiment.py", "+ shift", "- shift")  # keeps its date
    assert rules_in(snakemake(project, "-n")) == RULES
    assert files(project) == before


def test_a_study_that_wholly_fails_fails_its_job_and_keeps_its_results(project):
    project.psysim("run", "study.yaml", "--results", "out", "--cores", 1)
    before = {file: old for file, old in files(project).items() if "/out/study/" in str(file)}
    partly = EXPERIMENT.replace("    return {", "    assert data[0] < 0.3\n    return {")
    others = {"some.yaml": STUDY.replace("experiment.py", "some.py"), "some.py": partly}
    project.write(experiment=partly.replace("0.3", "-99"), **others)
    output = snakemake(project, "-k", studies="[study.yaml,some.yaml]", status=1)
    assert ("Error in rule simulate" in output, "100%" in output) == (True, False)
    assert before.items() <= files(project).items()
    assert (project.folder / "out/some/report.html").exists()
    assert "simulate" in rules_in(snakemake(project, "-n", studies="some.yaml"))


def test_the_manuals_module(project):
    page = (PROJECT / "docs" / "workflow.md").read_text(encoding="utf-8")
    (text,) = re.findall(r"```snakemake\n(.*?)```", page, re.S)
    project.write(Snakefile=text, **{"first.yaml": STUDY, "config/config.yaml": "the_labs: own"})
    snakemake(project, snakefile="Snakefile")
    cube = psysim.open_cube(project.results / "first")
    medians = xr.DataArray.from_series(
        pd.read_csv(project.folder / "medians.csv", index_col=[0, 1])["average"]
    )
    xr.testing.assert_allclose(
        medians, cube["average"].median("replication").drop_vars("data_group")
    )
    assert "Nothing to be done" in snakemake(project, snakefile="Snakefile")
    assert "localrules" not in snakemake(project, "-n", snakefile="Snakefile")
    project.write(experiment=EXPERIMENT.replace("data.mean()", "1 / 0"))
    assert "ZeroDivisionError" in snakemake(project, snakefile="Snakefile", status=1)
    xr.testing.assert_identical(psysim.open_cube(project.results / "first"), cube)


def test_a_module_ends_with_status_1_if_some_replications_fail(project):
    page = (PROJECT / "docs" / "workflow.md").read_text(encoding="utf-8")
    (text,) = re.findall(r"```snakemake\n(.*?)```", page, re.S)
    text += '\nonsuccess:\n    print("the lab\'s handler")\n'
    partly = EXPERIMENT.replace("    return {", "    assert data[0] < 0.3\n    return {")
    project.write(experiment=partly, Snakefile=text, **{"first.yaml": STUDY})
    output = snakemake(project, snakefile="Snakefile", status=1)
    assert "some replications failed in first" in output and "the lab's handler" in output
    assert (project.folder / "medians.csv").exists()
    assert "psysim_simulate" in rules_in(snakemake(project, "-n", snakefile="Snakefile"))


def test_only_a_module_that_own_code_imports_makes_work(project):
    optional = "try:\n    import helper\nexcept ImportError:\n    pass\n"
    project.write(experiment=optional + EXPERIMENT)
    config = load_config(studies=[str(project.file)], results=project.results, cores=1)
    with Run(config) as run:
        run.cluster = project._cluster
        simulate(run, "study")
    project.write(**{"unrelated.py": "", "other/__init__.py": ""})
    assert plan(config)[0].why == "up to date"
    project.write(**{"helper/__init__.py": ""})
    assert plan(config) == [("study", 24, 0, "helper/__init__.py changed")]
    with run:
        project.write(experiment="import importlib\n" + EXPERIMENT)  # it could import any
        run.study("study", anew=True)
        simulate(run, "study")
    assert plan(config)[0].why == "up to date"
    project.write(**{"new.py": ""})
    assert plan(config) == [("study", 24, 0, "new.py changed")]


def test_a_studys_name_is_no_pattern(tmp_path):
    name = "a {b} (c)+ 研究"
    project = Project(tmp_path, None).write(**{f"{name}.yaml": STUDY})
    project.psysim("run", f"{name}.yaml", "--cores", 1, "--results", "{r}")
    assert (tmp_path / "{r}" / name / "report.html").exists()


def test_an_edit_during_a_run_is_no_failure_and_is_due_next_time(project):
    edit = f"    open({str(project.file)!r}, 'a').write('# edited')\n    return {{"
    project.write(experiment=EXPERIMENT.replace("    return {", edit))
    assert "error" not in project.psysim("run", "study.yaml", "--cores", 1).replace("errors", "")
    assert "(all cached)" in project.psysim("run", "study.yaml", "--dry-run")
