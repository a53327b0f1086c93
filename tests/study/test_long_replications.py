"""Replications that hang or are slow, `time_limit`, and the environment in which they run."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest
import xarray as xr

from psysim.cube.assembly import assemble
from psysim.engine.cache.replications import Cache
from psysim.engine.cluster import dispatch, guard
from psysim.engine.cluster.batches import restrict, single_out
from psysim.engine.cluster.connection import Cluster
from psysim.engine.replication.blocks import Recorder
from psysim.engine.replication.replicator import Outcome, Piece
from psysim.engine.simulation import first_ledger
from psysim.study.job import Cell
from psysim.support.errors import InputError
from tests.study.conftest import Project, measures
from tests.study.test_clusters import Outside, wait_until

STUDY = """
experiment: experiment.py
replications: 12
factors: {method: [plain, odd]}
"""
# While the file `hang` exists, some replications of the method `odd` run the code given as `hang`.
EXPERIMENT = """
import ctypes, os, subprocess, time
from pathlib import Path
from psysim.support import clock

FOLDER = Path({folder!r})

def generate(rng):
    return int(rng.bit_generator.state["state"]["counter"][3]), rng.random()

def analyse(data, method):
    replication, value = data
    if method == "odd" and replication in {hung} and (FOLDER / "hang").exists():
        (FOLDER / f"{{os.getpid()}}.pid").touch()
        exec({hang!r})
    return {{"value": value}}
"""
HOLD_THE_GIL = "while (FOLDER / 'hang').exists(): ctypes.PyDLL(None).sleep(1)"
PROGRAMS = """
subprocess.run("sleep 300 & touch $!.pid", shell=True, cwd=FOLDER)
subprocess.run("touch $$.pid; exec sleep 300", shell=True, cwd=FOLDER, start_new_session=True)
"""


@pytest.fixture(scope="module")
def one_core(tmp_path_factory):
    with closing(Cluster(1, None, None, tmp_path_factory.mktemp("one"), print)) as cluster:
        yield cluster


def hanging(folder, cluster, hang, hung=(5,), study=STUDY):
    project = Project(folder, lambda: cluster)
    experiment = EXPERIMENT.format(folder=str(folder), hung=hung, hang=hang)
    return project.write(study, experiment, hang="")


def survivors(folder):
    found = []
    for file in folder.glob("*.pid"):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(file.stem)).status() != psutil.STATUS_ZOMBIE:
                found.append(file.stem)
    return found


@contextmanager
def dispatching(project):
    """Run a project's study in a thread, and yield its ledger, its messages and its end."""
    study, lines, stop = project.load(), [], threading.Event()
    with closing(Cache(project.folder / "cache.sqlite")) as cache, ThreadPoolExecutor() as pool:
        ledger = first_ledger(study, cache)
        dispatcher = dispatch.Dispatcher(
            ledger, ledger.missing(), cache, project._cluster(), stop, lines.append
        )
        end = pool.submit(dispatcher.run, lambda _: None, lambda: None)
        try:
            yield SimpleNamespace(ledger=ledger, lines=lines, stop=stop, end=end, cache=cache)
        finally:
            stop.set()


def test_hung_replications_are_named_and_all_else_goes_on(tmp_path, one_core, monkeypatch):
    monkeypatch.setattr(dispatch, "LONG_SECONDS", 0.4)
    project = hanging(tmp_path, one_core, HOLD_THE_GIL, hung=(0, 7))
    with dispatching(project) as run:
        wait_until(lambda: run.ledger.finished == 22)
        assert first_ledger(project.load(), run.cache).reused == 22
        for number in (0, 7):
            start = f"study: replication {number} of method=odd has been running for 0:00:0"
            assert any(line.startswith(start) and "time_limit" in line for line in run.lines)
        (tmp_path / "other").mkdir()
        assert Project(tmp_path / "other", lambda: one_core).simulate()["done"].all()
        (tmp_path / "hang").unlink()
        run.end.result(60)
    assert len(list(tmp_path.glob("*.pid"))) == 2  # neither was started again
    xr.testing.assert_identical(measures(assemble(run.ledger)), measures(project.simulate()))


def test_an_interruption_does_not_wait_for_a_hung_replication(tmp_path, one_core, monkeypatch):
    monkeypatch.setattr(dispatch, "LONG_SECONDS", 0.4)
    with dispatching(hanging(tmp_path, one_core, HOLD_THE_GIL)) as run:
        wait_until(lambda: run.ledger.finished == 23)
        run.stop.set()
        assert isinstance(run.end.exception(5), KeyboardInterrupt)
    (tmp_path / "hang").unlink()
    wait_until(lambda: not survivors(tmp_path))


@pytest.mark.parametrize(
    ("hang", "long_seconds"), [("ctypes.PyDLL(None).sleep(300)", 10), (PROGRAMS, 0.3)]
)
def test_the_time_limit_ends_a_replication_and_its_programs(
    tmp_path, one_core, monkeypatch, hang, long_seconds
):
    monkeypatch.setattr(dispatch, "LONG_SECONDS", long_seconds)
    project = hanging(tmp_path, one_core, hang, study=STUDY + "time_limit: 0.8")
    limited = project.simulate()
    ((failure, count),) = project.ledger.first_failures()
    assert (failure.replication, count) == (5, 1)
    assert "longer than time_limit (0.8 s)" in failure.error
    assert len(list(tmp_path.glob("*.pid"))) == (3 if hang == PROGRAMS else 1)
    wait_until(lambda: not survivors(tmp_path))
    (tmp_path / "hang").unlink()
    whole = project.write(STUDY).simulate()
    assert project.computed == 1
    xr.testing.assert_equal(limited["value"], whole["value"].where(limited["done"]))


def test_the_time_limit_works_on_an_outside_cluster(tmp_path, tmp_path_factory):
    with closing(Outside(tmp_path_factory.mktemp("outside"))) as outside:
        outside.start().add_worker("only")
        with outside.connect() as cluster:
            project = hanging(tmp_path, cluster, HOLD_THE_GIL, study=STUDY + "time_limit: 0.5")
            project.simulate()
    assert (project.ledger.finished, project.ledger.failed) == (23, 1)


def test_loading_does_not_count_against_the_time_limit(tmp_path, one_core):
    hang = "with clock.paused(): time.sleep(1)"
    project = hanging(tmp_path, one_core, hang, study=STUDY + "time_limit: 0.4")
    project.edit("experiment.py", "def generate", "time.sleep(0.6)\ndef generate")
    assert project.simulate()["done"].all()


def test_a_replications_time_includes_generating_its_data(project):
    experiment = """
        import time
        def generate(): time.sleep(0.6)
        def analyse(data, pause): return {"x": time.sleep(pause) or 1}
        """
    study = "experiment: experiment.py\nreplications: 1\nfactors: {pause: [0.9, 0]}\ntime_limit: 1"
    assert project.write(study, experiment).simulate()["done"].values.tolist() == [[False], [True]]


@pytest.mark.parametrize("limit", ["0", "-1", "true", ".inf", "soon"])
def test_a_bad_time_limit_is_refused(project, limit):
    with pytest.raises(InputError, match="time_limit"):
        project.write(f"{STUDY}time_limit: {limit}").load()


def test_a_hung_replication_does_not_outlive_a_killed_run(tmp_path):
    project = hanging(tmp_path, None, "ctypes.PyDLL(None).sleep(300)")
    with project.start("run", "study.yaml", "--cores", 1) as process:
        wait_until(lambda: survivors(tmp_path))
        process.kill()
        wait_until(lambda: not survivors(tmp_path))


def test_a_child_that_is_stopped_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "STOPPED_SECONDS", 0.2)
    stopped = guard.Guard(str(tmp_path), "worker")
    stopped._child.send_signal(signal.SIGSTOP)
    stopped.start(guard.Task("key", "study", b"", 0, None, 20))
    deadline = time.monotonic() + 20
    assert "stopped" in stopped.watch(lambda: time.monotonic() < deadline, lambda: 1).error
    assert not stopped.alive


def test_the_shells_thread_counts_and_hash_seed_do_not_reach_own_code(tmp_path, monkeypatch):
    names = [f"{library}_NUM_THREADS" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")]
    for name in names:
        monkeypatch.setenv(name, "16")
    monkeypatch.setenv("PYTHONHASHSEED", "5")
    experiment = f"""
        import os
        def generate(): pass
        def analyse(data):
            return {{"hash": hash("item") % 10**9}} | {{n: int(os.environ[n]) for n in {names}}}
        """
    with closing(Cluster(1, None, None, tmp_path, print)) as cluster:
        project = Project(tmp_path, lambda: cluster)
        cube = project.write("experiment: experiment.py\nreplications: 1", experiment).simulate()
    command = [sys.executable, "-c", "print(hash('item') % 10**9)"]
    assert cube["hash"].item() == int(subprocess.check_output(command, env={"PYTHONHASHSEED": "1"}))
    assert [cube[name].item() for name in names] == [1] * 4
    assert os.environ["OMP_NUM_THREADS"] == "16"


def test_singling_out_a_replication_loses_and_repeats_nothing():
    chance = random.Random(0)

    def units(pieces):
        return sorted((c.key, r) for p in pieces for c in p.cells for r in range(p.start, p.stop))

    for _ in range(200):
        pieces = []
        for data in range(chance.randint(1, 3)):
            keys = [bytes([data, n]) for n in range(chance.randint(1, 3))]
            start = chance.randrange(5)
            cells = tuple(Cell(key, b"", {}, (0, 0), (0, 0), False) for key in keys)
            pieces.append(Piece(cells, start, start + chance.randint(1, 4)))
        number = chance.randrange(len(pieces))
        piece = pieces[number]
        replication = chance.randrange(piece.start, piece.stop)
        place = number, replication, chance.randrange(-1, len(piece.cells))
        single, others = single_out(pieces, place)
        assert units([single, *others]) == units(pieces)

        recorder = Recorder(single.cells[0].key, piece.start)
        for row in range(piece.start, piece.stop):
            recorder.add({"all": row} | ({"odd": -row} if row % 2 else {}), row)
        kept = restrict(Outcome(blocks=[recorder.block()]), single)
        (block,) = kept.blocks
        assert (block.first, block.seconds.tolist()) == (replication, [replication])
        assert {column.name: column.values.tolist() for column in block.columns} == {
            "all": [replication]
        } | ({"odd": [-replication]} if replication % 2 else {})
        assert units(kept.rest) == units([single])[1:]
