"""Verdicts on a paper's claims. A claim becomes checks, each that a quantity lies in a range."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from psysim.report import verdicts
from psysim.report.digits import with_error
from psysim.report.estimates import Estimates
from psysim.report.grid import Grid, listing
from psysim.report.names import level_text
from psysim.report.results import Absent, Results
from psysim.report.selection import averaged, condition, level_words, places, select
from psysim.report.spec import Claim
from psysim.report.verdicts import FAILS, HOLDS, UNCHECKED, UNDECIDED, Finding

CONFIDENCE = 0.95
_MOST_DETAILS = 40
_MOST_LEVELS = 200


@dataclass
class Check:
    """In every cell, a quantity should lie between `low` and `high`."""

    name: str
    quantity: Estimates
    se: np.ndarray
    low: float = -np.inf
    high: float = np.inf
    strict: bool = False  # it may not equal an end
    by_paper: bool = False  # there is no margin, so the error of the paper's run serves as one
    veto_only: bool = False  # it can refute the claim, but need not be shown


class Outcome(NamedTuple):
    """One check in one cell."""

    verdict: str
    room: float  # from the nearer end of the range, in standard errors; negative outside it
    by_chance: bool  # the paper's own run could have missed this failure
    check: Check
    place: tuple[int, ...]


def judge_claims(results: Results) -> list[Finding]:
    findings = []
    for claim in results.spec.claims:
        noted = len(results.left_out)
        try:
            finding = _judge(results, claim)
        except Absent as absent:
            finding = Finding(claim.text, UNCHECKED, f"In this study {absent}")
            results.left_out[noted:] = [f"The claim “{claim.text}” is not checked: {absent}"]
        else:
            gaps = list(dict.fromkeys(results.left_out[noted:]))
            finding.evidence += "".join(f" Checked in part: {gap}" for gap in gaps)
            results.left_out[noted:] = [
                f"The claim “{claim.text}” is checked in part: {gap}" for gap in gaps
            ]
        findings.append(finding)
    return findings


def _judge(results: Results, claim: Claim) -> Finding:
    checks = [check for name in claim.measure for check in _checks(results, claim, name)]
    tests = sum(int((~np.isnan(check.quantity.mean)).sum()) for check in checks)
    outcomes = [each for check in checks for each in _outcomes(results, check, max(tests, 1))]
    if not outcomes:
        raise Absent("its cells have no results.")
    outcomes.sort(key=lambda each: ((FAILS, UNDECIDED, HOLDS).index(each.verdict), each.room))
    return Finding(
        claim.text,
        outcomes[0].verdict,
        _evidence(results, outcomes),
        claim.remark,
        verdicts.assumptions_of(results.spec, claim),
        [(each.verdict, _describe(results, each)) for each in outcomes[:_MOST_DETAILS]],
    )


def _checks(results: Results, claim: Claim, measure: str) -> Iterator[Check]:
    name, estimates = _quantity(results, claim, measure)
    margin, by_paper = claim.margin or 0.0, claim.margin is None
    if claim.factor is None:
        value = claim.value or 0.0
        if claim.kind == "near":
            yield Check(
                name, estimates, estimates.se, value - margin, value + margin, by_paper=by_paper
            )
        else:
            sign = 1 if claim.kind == "above" else -1
            yield Check(name, estimates, estimates.se, *_beyond(value + sign * margin, sign), True)
        return

    factor, levels = claim.factor, estimates.levels[claim.factor]
    at = {level: estimates.take(factor, place) for place, level in enumerate(levels)}

    def difference(first: str, second: str) -> tuple[str, Estimates, np.ndarray]:
        words = f"{name} for {level_words(results, factor, first)} minus that for {second}"
        return words, *_difference(at[first], at[second], claim.absolute)

    sign = 1 if claim.better == "higher" or claim.kind == "rises" else -1
    if claim.kind in ("rises", "falls"):
        yield Check(*difference(levels[-1], levels[0]), *_beyond(sign * margin, sign), strict=True)
        for earlier, later in pairwise(levels if levels[2:] else []):
            yield Check(*difference(later, earlier), *_beyond(0, sign), veto_only=True)
    elif claim.kind == "flat":
        centre = estimates.average([factor])
        for level in levels:
            words = f"{name} for {level_words(results, factor, level)} minus the mean of all"
            gap = _difference(at[level], centre, claim.absolute)
            yield Check(words, *gap, -margin, margin, by_paper=by_paper)
    else:
        for other in levels[1:]:
            gap_to = difference(levels[0], other)
            if claim.kind == "beats":
                yield Check(*gap_to, *_beyond(sign * margin, sign), strict=True)
            elif claim.kind == "no-worse":
                yield Check(*gap_to, *_beyond(-sign * margin, sign))
            else:
                yield Check(*gap_to, -margin, margin, by_paper=by_paper)


def _beyond(bound: float, sign: int) -> tuple[float, float]:
    return (bound, np.inf) if sign > 0 else (-np.inf, bound)


def _quantity(results: Results, claim: Claim, measure: str) -> tuple[str, Estimates]:
    """Return what a claim is about, in words and in every cell, with its levels in order."""
    name, estimates = results.label(measure), select(results, measure, claim)
    for factor in (*claim.change, *claim.ratio):
        pair = (claim.change | claim.ratio)[factor]
        estimates = estimates.take(factor, places(results, estimates, factor, pair, fewest=2))
    if claim.factor:
        estimates = estimates.take(claim.factor, _order(results, claim, claim.factor, estimates))
    # Levels are compared over the same replications and cells, whatever is excluded or failed.
    compared = list(filter(None, (claim.factor, *claim.change, *claim.ratio)))
    for factor in compared:
        estimates = estimates.matched(factor)
    if pooled := averaged(estimates, claim):
        for factor in compared:
            estimates = estimates.complete_along(factor)
        estimates = estimates.average(pooled)
        name = f"{name} averaged over {', '.join(map(results.label, pooled))}"
    if claim.absolute:
        name, estimates = f"absolute {name}", estimates.absolute()
    for kind, factors in (("change", claim.change), ("ratio", claim.ratio)):
        for factor, (start, end) in factors.items():
            before, after = estimates.take(factor, 0), estimates.take(factor, 1)
            estimates = after.minus(before) if kind == "change" else after.over(before)
            name = f"{kind} of {name} from {level_words(results, factor, start)} to {end}"
    return name, estimates


def _order(results: Results, claim: Claim, factor: str, estimates: Estimates) -> list[int]:
    if claim.kind in ("beats", "no-worse", "agrees"):
        places(results, estimates, factor, claim.levels[:1])
    levels = claim.levels or estimates.levels.get(factor, [])
    if len(levels) > _MOST_LEVELS:
        raise Absent(f"{factor} has over {_MOST_LEVELS} levels. Name some under `levels`.")
    if not claim.levels and factor in estimates.measure.numeric:
        levels = sorted(levels, key=float)
    return places(results, estimates, factor, levels, fewest=2)


def _difference(
    first: Estimates, second: Estimates, absolute: bool
) -> tuple[Estimates, np.ndarray]:
    gap = first.minus(second)
    if not absolute:
        return gap, gap.se
    # Where a mean's sign is in doubt, so is whether the errors of two absolute values cancel.
    doubt = (first.mean < 2 * first.se) | (second.mean < 2 * second.se)
    return gap, np.where(doubt, np.maximum(gap.se, first.minus(second.times(-1)).se), gap.se)


def _outcomes(results: Results, check: Check, tests: int) -> Iterator[Outcome]:
    """To hold, a claim must be shown in every cell; so only failures need Bonferroni's guard."""
    quantity, se = check.quantity, check.se
    paper_se = se * np.sqrt(quantity.count / (results.spec.paper.replications or np.inf))
    reach = quantity.reach(1 - (1 - CONFIDENCE) / tests)
    usual_reach = quantity.reach(CONFIDENCE)
    chance = verdicts.allowance(se, paper_se, usual_reach)
    with np.errstate(all="ignore"):
        inside = np.fmin(quantity.mean - check.low, check.high - quantity.mean)
        inside = inside + quantity.rounding * (-1 if check.strict else 1)
        room = np.nan_to_num(inside / se)
    if check.by_paper:
        allowed = verdicts.allowance(se, paper_se, reach)
        vague = verdicts.vague(quantity.count, se, paper_se)
        verdict = verdicts.consistency(np.minimum(inside, 0), allowed, vague)
    else:
        shown, refuted = inside - usual_reach * se, inside + reach * se
        decided = [shown > 0, refuted <= 0] if check.strict else [shown >= 0, refuted < 0]
        verdict = np.select(decided, [HOLDS, FAILS], UNDECIDED)
    verdict = np.where(inside == -np.inf, FAILS, verdict)  # an infinite mean has no error
    for place in np.ndindex(verdict.shape):
        if quantity.tried[place] and (verdict[place] == FAILS or not check.veto_only):
            by_chance = bool(paper_se[place] > 0 and -inside[place] < chance[place])
            yield Outcome(str(verdict[place]), float(room[place]), by_chance, check, place)


def _evidence(results: Results, outcomes: list[Outcome]) -> str:
    verdict, total = outcomes[0].verdict, len(outcomes)
    alike = [each for each in outcomes if each.verdict == verdict]
    lead = {
        HOLDS: f"Holds in all {total} comparisons. The closest: ",
        UNDECIDED: f"Open in {len(alike)} of {total} comparisons, refuted in none. The weakest: ",
        FAILS: f"Fails in {len(alike)} of {total} comparisons. The clearest: ",
    }
    text = (lead[verdict] if total > 1 else "") + _describe(results, outcomes[0])
    if verdict == FAILS and (paper := results.spec.paper.replications):
        could = "could" if all(each.by_chance for each in alike) else "could not"
        run = f"{paper} replication{'s' * (paper > 1)}"
        text += f" The paper's own run ({run}) {could} have missed this by chance."
    if any(each.check.quantity.failed[each.place] for each in outcomes):
        text += " Some replications failed, and are not counted."
    if any(each.check.quantity.unconverged[each.place] for each in outcomes):
        text += " Some of these results have not converged."
    return text


def _describe(results: Results, outcome: Outcome) -> str:
    check, place = outcome.check, outcome.place
    levels = check.quantity.levels
    where = condition(
        results, {dim: levels[dim][at] for dim, at in zip(levels, place, strict=True)}
    )
    low, high = level_text(check.low + 0.0), level_text(check.high + 0.0)
    if np.isinf(check.high):
        wanted = f"above {low}" if check.strict else f"at least {low}"
    elif np.isinf(check.low):
        wanted = f"below {high}" if check.strict else f"at most {high}"
    else:
        wanted = low if low == high else f"from {low} to {high}"
    if check.by_paper:
        wanted += ", within the error of both runs"
    found = with_error(float(check.quantity.mean[place]), float(check.se[place])) or "missing"
    return f"{check.name}{f' ({where})' if where else ''} is {found}; claimed: {wanted}."


def claims_table(findings: list[Finding]) -> Grid:
    rows = [[each.statement, each.verdict, each.evidence, each.remark] for each in findings]
    return listing(
        "claims", "Verdicts on the claims.", ["Claim", "Verdict", "Evidence", "Remark"], rows
    )
