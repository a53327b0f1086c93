"""Published values beside ours, each with a verdict that allows for the error of both runs."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from psysim.report import verdicts
from psysim.report.digits import decimals_of, number, with_error
from psysim.report.estimates import Estimates
from psysim.report.grid import Grid, listing
from psysim.report.names import MEASURE
from psysim.report.results import Absent, Results
from psysim.report.selection import averaged, condition, leaving_out, places, select
from psysim.report.spec import Published

# A paper has dozens of values, of which 95% would reject a few by chance alone.
CONFIDENCE = 0.99

# A measure's name, and the levels of each of its dimensions that an estimate is taken over.
Scope = tuple[str, frozenset[tuple[str, frozenset[str]]]]


@dataclass
class PublishedValue:
    measure: str
    condition: str
    printed: str
    mean: float
    se: float
    allowed: float
    finding: verdicts.Finding


def scope_of(measure: str, levels: dict[str, list[str]]) -> Scope:
    return measure, frozenset((dim, frozenset(names)) for dim, names in levels.items())


def compare_published(results: Results) -> dict[Scope, PublishedValue]:
    values = {}
    for place, published in enumerate(results.spec.published, start=1):
        entries = list(published.entries())
        decimals = published.decimals
        if decimals is None:
            decimals = max((_decimals(value) for _, value in entries), default=0)
        for levels, value in entries:
            with leaving_out(results, f"A value of published entry {place}"):
                name = levels.pop(MEASURE, None) or published.measure or ""
                estimates = _locate(results, name, published, levels)
                values[scope_of(name, estimates.levels)] = _compare(
                    results, estimates, published, value, decimals
                )
    return values


def _decimals(value: float) -> int:
    return max(0, -int(Decimal(repr(value)).normalize().as_tuple().exponent))


def _locate(results: Results, name: str, published: Published, levels: dict[str, str]) -> Estimates:
    estimates = select(results, name, published)
    for factor, level in levels.items():
        estimates = estimates.take(factor, places(results, estimates, factor, [level]))
    pooled = averaged(estimates, published)
    for dim, names in estimates.levels.items():
        if names[1:] and dim not in pooled:
            raise Absent(f"say which level of {dim} it belongs to, or list {dim} under `average`.")
    return estimates


def _compare(
    results: Results, cells: Estimates, published: Published, value: float, decimals: int
) -> PublishedValue:
    ours = cells.average(list(cells.levels))
    mean, se = float(ours.mean), float(ours.se)
    where = condition(
        results,
        {dim: names[0] for dim, names in cells.levels.items() if not names[1:]},
    )
    if math.isnan(mean):
        raise Absent(f"there is no result for {results.label(cells.measure.name)}, {where}.")

    # Whether the paper's cells shared their data is not known, so take the larger error: they did.
    spread = (ours.weights * ours.of_terms(ours.measure.se * np.sqrt(ours.measure.count))).sum()
    paper_se = spread / np.sqrt(published.replications or results.spec.paper.replications or np.inf)
    allowed = verdicts.allowance(ours.se, paper_se, ours.reach(CONFIDENCE)) + 0.5 * 10.0**-decimals
    vague = verdicts.vague(ours.count, ours.se, paper_se)
    verdict = str(verdicts.consistency(ours.mean - value, allowed, vague))

    label, printed = results.label(cells.measure.name), number(value, decimals)
    evidence = f"Ours is {with_error(mean, se)}"
    if np.isfinite(allowed):
        evidence += f"; chance and rounding explain a difference of up to {_rough(allowed)}"
    finding = verdicts.Finding(
        f"{label} = {printed}{f' ({where})' if where else ''}",
        verdict,
        f"{evidence}.{' Not converged.' if ours.unconverged else ''}",
        published.remark,
        verdicts.assumptions_of(results.spec, published),
    )
    return PublishedValue(label, where, printed, mean, se, float(allowed), finding)


def _rough(allowed: float | np.ndarray) -> str:
    return number(float(allowed), decimals_of(0, float(allowed)) + 1)


def published_table(values: list[PublishedValue]) -> Grid:
    def row(value: PublishedValue) -> list[str]:
        decimals = decimals_of(value.mean, value.se)
        ours = number(value.mean, decimals), number(value.se, decimals), _rough(value.allowed)
        remarks = value.finding.verdict, value.finding.remark
        return [value.measure, value.condition, value.printed, *ours, *remarks]

    return listing(
        "published",
        "Published values against ours.",
        ["Measure", "Condition", "Published", "Ours", "MCSE", "Allowed", "Verdict", "Remark"],
        list(map(row, values)),
        [
            f"Allowed: the largest difference that the Monte Carlo error of both runs (at "
            f"{CONFIDENCE:.0%}) and the paper's rounding can explain."
        ],
    )
