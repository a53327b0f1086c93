"""`report.html`: one file that loads nothing from outside."""

import shlex
from base64 import b64encode
from typing import Any

import numpy as np

from psysim.report.contents import Contents
from psysim.report.names import level_text
from psysim.report.pages.markup import TEMPLATES
from psysim.report.results import Results
from psysim.report.tables.grid import PrintedTable, listing
from psysim.report.verdicts.findings import HOLDS, Finding

_MOST_ROWS = 250  # of a table; its files have them all
_MOST_LEVELS = 40


def report_page(
    results: Results, contents: Contents, brief: dict, pictures: list[dict], left_out: list[str]
) -> str:
    attributes = results.cube.attrs
    name = attributes.get("name", "STUDY")
    return TEMPLATES.get_template("report.html").render(
        brief,
        spec=results.spec,
        contents=contents,
        pictures=pictures,
        left_out=left_out,
        design=_design(results),
        doubted=_doubted([value.finding for value in contents.published]),
        failed_cells=_failed_cells(results),
        failures=[
            failure | {"replay": _replay(name, failure)}
            for failure in attributes.get("failures", [])
        ],
        command=shlex.join(["psysim", "run", name]),
        record={
            "Seed": results.study.get("seed", ""),
            "Digest": attributes.get("digest", ""),
            "Files in the cube": ", ".join(sorted(attributes.get("files", {}))),
            "Versions": ", ".join(map(" ".join, sorted(attributes.get("versions", {}).items()))),
        },
        most_rows=_MOST_ROWS,
        base64=lambda data: b64encode(data).decode(),
    )


def _doubted(values: list[Finding]) -> dict[tuple[str, tuple[str, ...]], list[Finding]]:
    """Group the published values that are not borne out, by verdict and assumptions."""
    groups: dict[tuple[str, tuple[str, ...]], list[Finding]] = {}
    for value in values:
        if value.verdict != HOLDS:
            groups.setdefault((value.verdict, tuple(value.assumptions)), []).append(value)
    return groups


def _design(results: Results) -> list[tuple[str, list[str]]]:
    """Return the headings of the design, each with its lines."""
    study = results.study
    parts = [("Experiment", [str(study.get("experiment", ""))])]
    for factor in results.factors:
        levels = list(map(level_text, results.cube[factor].to_numpy().tolist()))
        given = (study.get("factors") or {}).get(factor)
        if len(levels) > _MOST_LEVELS:
            levels[_MOST_LEVELS:] = [f"… ({len(levels):,} levels)"]
        if isinstance(given, dict):
            lines = [f"{at} ({_yaml(given[at])})" if given.get(at) else at for at in levels]
        else:
            lines = [", ".join(levels)]
        parts.append((f"Factor: {results.label(factor)}", lines))
    settings = sorted((study.get("settings") or {}).items())
    parts.append(("Settings", [f"{key}: {_yaml(value, True)}" for key, value in settings]))
    parts.append(("Left out", list(map(_yaml, study.get("exclude") or []))[:_MOST_LEVELS]))
    parts.append(("Precision", [_yaml(study["precision"])] if study.get("precision") else []))
    return [(heading, lines) for heading, lines in parts if any(lines)]


def _yaml(value: Any, nested: bool = False) -> str:
    if isinstance(value, dict):
        text = ", ".join(f"{key}: {_yaml(item, True)}" for key, item in sorted(value.items()))
        return f"{{{text}}}" if nested else text
    if isinstance(value, list):
        return f"[{', '.join(_yaml(item, True) for item in value)}]"
    return level_text(value)


def _failed_cells(results: Results) -> PrintedTable | None:
    failed = results.failures.sum(axis=1)
    cells = np.flatnonzero(failed)
    if not cells.size:
        return None
    columns = [*results.levels_of(cells).values(), failed[cells], results.done[cells].sum(axis=1)]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    lines = [list(map(level_text, row)) for row in rows]
    heads = [*map(results.label, results.factors), "Failed", "Done"]
    return listing("", "Cells with failed replications.", heads, lines)


def _replay(name: str, failure: dict[str, Any]) -> str:
    levels = [f"{factor}={level_text(level)}" for factor, level in sorted(failure["cell"].items())]
    replication = str(failure["replication"])
    return shlex.join(["psysim", "replay", name, *levels, "--replication", replication])
