"""A dry run: what would be computed, and why."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from psysim.engine.cache.replications import Cache
from psysim.engine.history import reasons
from psysim.engine.ledger import Ledger
from psysim.engine.precision import planned_counts
from psysim.engine.simulation import first_ledger
from psysim.stages.config import Config, find_studies
from psysim.stages.loading import load_study
from psysim.stages.receipts import Receipt
from psysim.stages.run import CACHE
from psysim.study.study import Study
from psysim.support.progress import Display


class Plan(NamedTuple):
    study: str
    compute: int
    reuse: int
    why: str


def plan(config: Config) -> list[Plan]:
    studies = [load_study(file, config.state) for file in find_studies(config.studies).values()]
    if config.fresh:
        return [Plan(s.name, first_ledger(s, None).wanted, 0, "--fresh") for s in studies]
    with closing(Cache(config.state / CACHE, writable=False, say=Display().say)) as cache:
        return [_plan(study, cache, config.state) for study in studies]


def _plan(study: Study, cache: Cache, state: Path) -> Plan:
    ledger, name = first_ledger(study, cache), study.name
    if Receipt(state, study.file, "simulate").if_current() and not study.spec.precision:
        return Plan(name, 0, ledger.wanted, "up to date")
    precision = study.spec.precision
    if precision and ledger.reused == ledger.wanted:
        ledger, precision = Ledger(study, planned_counts(ledger), cache), None
    found = reasons(ledger, cache)
    why = [f"{n:,}: {reason}" if len(found) > 1 else reason for reason, n in found.most_common()]
    if precision:
        why.append(f"a pilot, which picks {precision.least:,} to {precision.greatest:,} a cell")
    if study.files.promised:
        why.append(f"{len(study.files.promised)} files to retrieve first")
    return Plan(name, ledger.wanted - ledger.reused, ledger.reused, "; ".join(why) or "all cached")
