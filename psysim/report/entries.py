"""The numbers of one table or figure, each with its levels, before they are laid out."""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from psysim.report.estimates import Estimates
from psysim.report.names import MEASURE
from psysim.report.results import Absent, Results
from psysim.report.selection import averaged, condition, select
from psysim.report.spec import Display

MOST_ENTRIES = 200_000


class Entry(NamedTuple):
    levels: dict[str, str]
    mean: float
    se: float
    reach: float  # half the width of the 95% interval
    replications: int
    failed: int
    unconverged: bool


@dataclass
class Entries:
    rows: list[Entry] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)  # of every dimension, in order
    numeric: set[str] = field(default_factory=set)
    pooled: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by measure
    error_names: list[str] = field(default_factory=list)  # of measures that stand in for the MCSE

    def add(
        self, estimates: Estimates, extra: dict[str, str], se: np.ndarray | None = None
    ) -> None:
        """Take in the estimates that exist or failed. `se` stands in for their own errors."""
        if len(self.rows) + estimates.mean.size > MOST_ENTRIES:
            raise Absent(f"it has over {MOST_ENTRIES:,} numbers. Use `subset` or `average`.")
        reach = estimates.se * estimates.reach(0.95) if se is None else 1.96 * se
        errors = estimates.se if se is None else se
        arrays = (
            estimates.mean,
            errors,
            reach,
            estimates.count,
            estimates.failed,
            estimates.unconverged,
        )
        exists = ~np.isnan(estimates.mean) | (estimates.failed > 0)
        columns = (np.ravel(array).tolist() for array in (exists, *arrays))
        for names, shown, *numbers in zip(
            product(*estimates.levels.values()), *columns, strict=True
        ):
            if shown:
                self.rows.append(
                    Entry(dict(zip(estimates.levels, names, strict=True)) | extra, *numbers)
                )
        for dim, levels in (
            estimates.levels | {dim: [level] for dim, level in extra.items()}
        ).items():
            self.levels[dim] = list(dict.fromkeys([*self.levels.get(dim, []), *levels]))
        self.numeric |= estimates.measure.numeric

    def varying(self) -> list[str]:
        return [dim for dim, levels in self.levels.items() if levels[1:]]

    def combinations(self, dims: list[str]) -> list[tuple[str, ...]]:
        """Return the combinations of levels that occur, in order. An absent level is empty."""
        ranks = [{level: rank for rank, level in enumerate(self.levels[dim])} for dim in dims]
        found = {key_of(entry, dims) for entry in self.rows}
        return sorted(
            found,
            key=lambda key: [rank.get(level, -1) for rank, level in zip(ranks, key, strict=True)],
        )

    def scope_notes(self, results: Results, placed: list[str]) -> list[str]:
        """Say which levels are fixed and which factors are averaged over."""
        fixed = {
            dim: levels[0]
            for dim, levels in self.levels.items()
            if dim not in (*placed, MEASURE) and not levels[1:]
        }
        pooled = dict.fromkeys(results.label(dim) for dims in self.pooled.values() for dim in dims)
        notes = [f"For {condition(results, fixed)}."] if fixed else []
        return notes + ([f"Averaged over {', '.join(pooled)}."] if pooled else [])


def key_of(entry: Entry, dims: list[str]) -> tuple[str, ...]:
    return tuple([entry.levels.get(dim, "") for dim in dims])


def gather(results: Results, display: Display) -> Entries:
    """Return the numbers that a table or figure shows."""
    entries, gaps = Entries(), []
    for name in dict.fromkeys(display.measures or results.main):
        try:
            cells = select(results, name, display)
        except Absent as absent:
            gaps.append(str(absent))
            continue
        pooled = averaged(cells, display)
        entries.pooled[name] = {dim: cells.levels[dim] for dim in pooled}
        se = None
        if error := results.spec.errors.get(name):
            errors = select(results, error, display)
            if errors.levels != cells.levels:
                raise Absent(f"{error} cannot be the error of {name}: their dimensions differ.")
            se = errors.average(pooled).mean
            entries.error_names.append(results.label(error))
        entries.add(cells.average(pooled), {MEASURE: name}, se)
    if not entries.rows:
        raise Absent(gaps[0] if gaps else "there are no results for it.")
    results.left_out += gaps
    return entries
