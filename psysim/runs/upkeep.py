"""Looking at the cache without computing: what a run would do, and what can be freed."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from psysim.errors import InputError
from psysim.runs.config import Config, built_in_studies, find_studies
from psysim.runs.loading import load_study
from psysim.runs.receipts import is_current
from psysim.runs.run import CACHE, lock_results
from psysim.study.cache import Cache
from psysim.study.document import shown
from psysim.study.engine import first_ledger, ledger_after
from psysim.study.history import reasons
from psysim.study.progress import Display
from psysim.study.study import Study


class Plan(NamedTuple):
    study: str
    compute: int
    reuse: int
    why: str


def plan(config: Config) -> list[Plan]:
    studies = [load_study(file, config.state) for file in find_studies(config.studies).values()]
    with closing(Cache(config.state / CACHE, writable=False)) as cache:
        return [_plan(study, cache, config.state) for study in studies]


def _plan(study: Study, cache: Cache, state: Path) -> Plan:
    ledger, name = first_ledger(study, cache), study.name
    if is_current(state, study.file, "simulate") and not study.spec.precision:
        return Plan(name, 0, ledger.wanted, "up to date")
    precision = study.spec.precision
    if precision and ledger.reused == ledger.wanted:
        ledger, precision = ledger_after(ledger, cache), None
    found = reasons(ledger, cache)
    why = [f"{n:,}: {reason}" if len(found) > 1 else reason for reason, n in found.most_common()]
    if precision:
        why.append(f"a pilot, which picks {precision.least:,} to {precision.greatest:,} a cell")
    if study.files.promised:
        why.append(f"{len(study.files.promised)} files to retrieve first")
    return Plan(name, ledger.wanted - ledger.reused, ledger.reused, "; ".join(why) or "all cached")


def clean(config: Config) -> str:
    """Free the cache of all but the cells of the study files that ran here, as they are now."""
    file = config.state / CACHE
    if not file.exists():
        return f"{shown(config.state.parent)} has no cache."
    display = Display()
    lock = lock_results(config.state, display)
    try:
        with closing(Cache(file)) as cache:
            before, cells, studies = file.stat().st_size, set[bytes](), set[str]()
            for name, record in cache.records().items():
                places = [config.state / path for path in record["paths"]]
                places += [built_in_studies()[name]] if name in built_in_studies() else []
                study_file = next((place for place in places if place.exists()), None)
                if study_file is None:
                    continue
                studies.add(name)
                try:
                    cells |= load_study(study_file, config.state).index_of.keys()
                except InputError as error:
                    display.say(f"Keeping all that {name} last used, as it cannot be read: {error}")
                    cells |= set(map(bytes.fromhex, record["cells"]))
            dropped = cache.keep_only(cells, studies)
        after = file.stat().st_size
    finally:
        lock.release()
    return (
        f"Freed {(before - after) / 1e6:.1f} MB ({dropped:,} unused cells). "
        f"Kept {after / 1e6:.1f} MB for: {', '.join(sorted(studies)) or 'no study'}."
    )
