"""What a study looked like when it last ran, to say why it needs computing now."""

import os
from collections import Counter
from typing import Any

import numpy as np

from psysim.engine.cache.replications import Cache
from psysim.engine.ledger import Ledger
from psysim.study.study import Study


def remember(study: Study, cache: Cache) -> None:
    # Both ways, so that the file is found when it has moved with the results, or they alone have.
    paths = [os.path.relpath(study.file.resolve(), cache.file.parent.resolve()), str(study.file)]
    # Files of one name in several folders share a record, and all are in use.
    earlier = (cache.record("study", study.name) or {}).get("paths", [])
    files = [paths, *(other for other in earlier if other != paths)]
    cache.remember("study", study.name, _record(study) | {"paths": files})


def reasons(ledger: Ledger, cache: Cache) -> Counter[str]:
    """Return the number of replications to compute, by the reason for it."""
    study = ledger.study
    now, before = _record(study), cache.record("study", study.name)
    known = set(before["cells"]) if before else set()
    found: Counter[str] = Counter()
    for key, rows in ledger.rows.items():
        count = int(ledger.counts[rows[0]])
        missing = np.flatnonzero(~ledger.done[rows[0], :count])
        if not before:
            found["not run before"] += len(missing) * len(rows)
        elif ledger.outdated and study.cells[study.index_of[key]].runs_own_code:
            found[f"{', '.join(sorted(ledger.outdated)[:5])} changed"] += len(missing) * len(rows)
        elif key.hex() in known:
            unfinished = int(np.count_nonzero(missing < (before["replications"] or 0)))
            found["failed or unfinished last time"] += unfinished * len(rows)
            found["more replications"] += (len(missing) - unfinished) * len(rows)
        else:
            found[_change(before, now, study, key)] += len(missing) * len(rows)
    return +found


def _record(study: Study) -> dict[str, Any]:
    return {
        "cells": [key.hex() for key in study.index_of],
        "replications": study.spec.replications,
        "ingredients": {"the seed": study.spec.seed, "the experiment": study.spec.experiment}
        | study.ingredients,
        "files": study.files.hashes | study.files.promised,
    }


def _change(before: dict[str, Any], now: dict[str, Any], study: Study, cell: bytes) -> str:
    ingredients, files = now["ingredients"].items(), study.files_of[cell]
    changed = [name for name, value in ingredients if before["ingredients"].get(name) != value]
    # A file is new with its cell, unless it is a module that has appeared beside earlier code.
    earlier = files & before["files"].keys()
    for entry in earlier.intersection(study.files.code_entries):
        earlier.update(study.files.code(entry))
    changed += [name for name in sorted(earlier) if before["files"].get(name) != now["files"][name]]
    return f"{', '.join(changed)} changed" if changed else "new cells or changed settings"
