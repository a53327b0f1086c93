"""Writes the data that a study generates as CSV, for other programs."""

import inspect
import re
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from psysim.engine.data_tables import tables_in
from psysim.engine.replication.replicator import Replicator, private_copy
from psysim.engine.single import chosen_cells
from psysim.io.writing import write_csv
from psysim.study.job import Cell
from psysim.study.seeds import Stream, digest
from psysim.study.study import Study
from psysim.support.errors import InputError, RunError, suggest
from psysim.support.output import refuse_overwriting
from psysim.support.ownership import OutputFolder
from psysim.support.tracebacks import describe_error

MOST_DATA_SETS = 100_000

_Tables = dict[str, pd.DataFrame]


def replication_numbers(typed: list[str]) -> list[int]:
    """Read numbers and ranges.

    >>> replication_numbers(["0-2,7", "1"])
    [0, 1, 2, 7]
    """
    numbers: set[int] = set()
    for part in ",".join(typed).split(","):
        match = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not 0 < len(span) <= MOST_DATA_SETS:
            raise InputError(
                f"--replication {part}: give a number from 0, or a range such as 0-9 of at most "
                f"{MOST_DATA_SETS:,}."
            )
        numbers.update(span)
    return sorted(numbers)


def export(study: Study, choices: list[str], replications: list[int], folder: Path) -> int:
    """Write each distinct data set of the chosen cells, and `index.csv`. Return how many."""
    chosen = {study.cells[index].data for index in chosen_cells(study, choices)}
    if len(chosen) * len(replications) > MOST_DATA_SETS:
        raise InputError(f"that is over the limit of {MOST_DATA_SETS:,} data sets. Choose fewer.")
    exporter = _Exporter(study)
    # The index lists every cell that has these data, so each needs what it is given.
    groups: dict[bytes, dict[str, Cell]] = {}
    for cell in study.cells.values():
        if cell.data in chosen:
            groups.setdefault(cell.data, {}).setdefault(exporter.given_folder(cell), cell)
    inputs = [study.files.path(name) for name in study.files.contents]
    refuse_overwriting([folder / "index.csv"], inputs)
    with OutputFolder(folder).writing() as drafts:
        for cells, replication in product(groups.values(), replications):
            for name, table in exporter.files(cells, replication).items():
                refuse_overwriting([folder / name], inputs)
                write_csv(table, drafts / name)
        write_csv(_index(study, exporter, [folder, drafts]), drafts / "index.csv")
    return len(groups) * len(replications)


class _Exporter:
    """Calls the experiment's `export`, which may name settings after the data.

    What depends on those settings is under the key `given`, and gets a folder for each of their
    values. The other tables are written once for all the cells that share the data.
    """

    def __init__(self, study: Study) -> None:
        self._study, self._replicator = study, Replicator(study.job)
        experiment = self._replicator.experiment
        self._arrange = getattr(experiment.module, "export", lambda data: data)
        _, *named = inspect.signature(self._arrange).parameters.values()
        self._takes = [each.name for each in named if each.name in experiment.parameters]
        for each in named:
            variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if each.name not in self._takes and each.default is each.empty and not variadic:
                raise InputError(
                    f"export takes {each.name!r}, which is no parameter of generate or analyse. "
                    f"{suggest(each.name, experiment.parameters)}"
                )
        self.without_given: set[str] = set()  # of the folders' names

    def given_folder(self, cell: Cell) -> str:
        values = [self._study.value(name, cell.written).whole for name in self._takes]
        # Own code may draw from generators of its own, which are seeded for each cell.
        stream = cell.analysis_stream if self._takes and cell.runs_own_code else None
        return f"given-{digest(values, stream).hex()[:10]}"

    def files(self, cells: dict[str, Cell], replication: int) -> _Tables:
        """Return the tables of cells that share their data, by their files' names."""
        try:
            return self._replicator.perform(partial(self._files, cells, replication))
        except InputError:
            raise
        except Exception as error:
            raise RunError(f"replication {replication} failed.\n{describe_error(error)}") from None

    def _files(self, cells: dict[str, Cell], replication: int) -> _Tables:
        first = next(iter(cells.values()))
        data = self._replicator.generator(first)(replication)
        shared: _Tables = {}
        particular: _Tables = {}
        for given_folder, cell in cells.items():
            tables, given = self._tables(cell, replication, data)
            if cell is first:
                shared = tables
            elif tables.keys() != shared.keys() or not all(
                t.equals(shared[n]) for n, t in tables.items()
            ):
                raise InputError(
                    "export returns different tables for cells that share their data. Put those "
                    'that depend on settings of analyse in a dict under the key "given".'
                )
            if not given:
                self.without_given.add(given_folder)
            particular |= {f"{given_folder}/{name}": table for name, table in given.items()}
        place = f"{_data_folder(first)}/replication-{replication}"
        return {f"{place}/{name}.csv": table for name, table in (shared | particular).items()}

    def _tables(self, cell: Cell, replication: int, data: Any) -> tuple[_Tables, _Tables]:
        if not self._takes:
            return dict(tables_in(self._arrange(data))), {}
        arrange = self._replicator.bind(
            self._arrange, self._takes, cell, Stream(), cell.analysis_stream
        )
        result, given = arrange(replication, private_copy(data)), None
        if isinstance(result, dict):
            result = dict(result)
            given = result.pop("given", None)
        return dict(tables_in(result)), dict(tables_in(given))


def _index(study: Study, exporter: _Exporter, roots: list[Path]) -> pd.DataFrame:
    """Return which cell has which folders. This covers earlier exports into the folder too."""

    @cache
    def replications(data_folder: str) -> list[int]:
        found = (path for root in roots for path in root.glob(f"{data_folder}/replication-*"))
        numbers = {path.name.removeprefix("replication-") for path in found}
        return sorted(int(number) for number in numbers if number.isdecimal())

    rows, any_given = [], False
    for index, cell in study.cells.items():
        for number in replications(_data_folder(cell)):
            place, name = f"{_data_folder(cell)}/replication-{number}", exporter.given_folder(cell)
            given = f"{place}/{name}"
            if any((root / given).is_dir() for root in roots):
                any_given = True
            else:  # it is given the data as they are, or was added after they were exported
                given = place if name in exporter.without_given else ""
            rows.append([*study.labels(index).values(), number, place, given])
    table = pd.DataFrame(rows, columns=[*study.spec.factors, "replication", "folder", "given"])
    return table if any_given else table.iloc[:, :-1]


def _data_folder(cell: Cell) -> str:
    """Name data by their settings, so that those of an edited study are not mixed up with them."""
    return f"data-{cell.data.hex()[:10]}"
