"""The stage that computes a study's replications and publishes its cube."""

import shlex
from importlib import import_module

from psysim.cube.homes import cells_ever_stored, store_cube
from psysim.engine.ledger import Ledger
from psysim.engine.replication.dependencies import MIXED, listing_state
from psysim.engine.simulation import Interrupted, fill_ledger, first_failure
from psysim.stages.run import Run
from psysim.stages.sources import retrieve
from psysim.study.document import shown
from psysim.study.study import Study


def simulate(run: Run, name: str) -> None:
    """Compute what the cache lacks. Raise `RunError` if no replication succeeds."""
    with run.importing:
        import_module("psysim.engine.cluster.dispatch")

    def load_reporting() -> None:  # it takes a second, best spent while the workers start
        with run.importing:
            import_module("psysim.cube.assembly")
            import_module("psysim.report.files")

    if run.study(name).files.promised:
        retrieve(run.study(name), run.config.data)
        run.study(name, anew=True)
    study, cache, receipt = run.study(name), run.cache(), run.receipt(name, "simulate")
    receipt.withdraw()
    if run.config.fresh:  # first, so that a run that goes on after an interruption is fresh too
        cache.drop(study.index_of.keys() | cells_ever_stored(name, cache))
    try:
        ledger = fill_ledger(study, cache, run.cluster, run.display, run.stop, load_reporting)
    except Interrupted as interruption:
        load_reporting()
        _store_unfinished(run, interruption.ledger)
        raise
    load_reporting()
    cube = store_cube(ledger, run.results / name, cache, run.display.say, finished=True)
    if ledger.failed:  # there is no receipt, so the next run tries them again
        run.failures[name] = (
            f"{name}: {ledger.failed:,} of {ledger.wanted:,} replications failed; the next run "
            f"tries them again. The first:\n{first_failure(ledger)}"
        )
        return
    receipt.write([cube], ledger.dependencies | _states_as_read(study), inputs=input_files(study))


def input_files(study: Study) -> list[str]:
    names = study.files.hashes | study.files.promised
    return [str(study.file), *sorted(str(study.files.path(name)) for name in names)]


def _states_as_read(study: Study) -> dict[str, str]:
    files = study.files
    return {
        f"file {study.file}": study.document.sha256,
        **{f"file {files.path(name)}": content for name, content in files.hashes.items()},
        **{f"module {module}": listing_state(found) for module, found in files.sought.items()},
    }


def _store_unfinished(run: Run, ledger: Ledger) -> None:
    if ledger.offset or not ledger.finished or MIXED in ledger.dependencies.values():
        return  # a pilot's replications are no results
    folder = run.results / ledger.study.name
    cube = store_cube(ledger, folder, run.cache(), run.display.say, finished=False)
    command = ["psysim", "report", shown(cube), "--out", shown(folder / "so-far")]
    run.display.say(
        f"{ledger.study.name}: {ledger.finished:,} of {ledger.wanted:,} replications have "
        f"finished. To report them: {shlex.join(command)}"
    )
