"""The pages over all studies in a results folder: an HTML index, and a Markdown summary."""

from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from psysim.report.markdown import escape, table_lines
from psysim.report.markup import fill

MARK = "<!-- Written by psysim, and replaced by its next run. -->"

Briefs = dict[Path, dict[str, Any]]


def index_page(briefs: Briefs) -> str:
    studies = [
        brief | {"name": folder.name, "has_page": (folder / "report.html").exists()}
        for folder, brief in briefs.items()
    ]
    return fill("index.html", title="Studies", studies=studies) + f"{MARK}\n"


def summary_page(briefs: Briefs) -> str:
    """Link only to tables and PNG figures, which are what a repository keeps."""
    rows = [
        [
            f"[{escape(folder.name)}]({quote(folder.name)}/)",
            escape(brief["title"]),
            escape(" ".join(brief["tallies"] + brief["warnings"])),
        ]
        for folder, brief in briefs.items()
    ]
    parts = [MARK, "# What reproduces", _table(["Study", "Title", "Outcome"], rows)]
    for folder, brief in briefs.items():
        parts += _study(folder.name, brief)
    return "\n\n".join(parts) + "\n"


def _study(name: str, brief: dict[str, Any]) -> list[str]:
    parts = [f"## {escape(name)}: {escape(brief['title'])}"]
    parts.append(escape(" ".join([f"{brief['size']}.", *brief["warnings"], brief["aim"]])))
    if brief["source"]:
        parts.append(f"Source: {escape(brief['source'])}")
    links = [f"[summary]({quote(name)}/summary.csv)"] + [
        f"[{escape(file.stem)}{' (figure)' * (file.suffix == '.png')}]({quote(f'{name}/{file}')})"
        for file in map(PurePosixPath, brief["files"])
        if file.suffix in (".md", ".png")
    ]
    parts.append(f"Tables and figures: {', '.join(links)}.")

    doubted = [each for each in brief["claims"] + brief["published"] if each["verdict"] != "holds"]
    assumptions = list(dict.fromkeys(text for each in doubted for text in each["assumptions"]))

    def row(finding: dict[str, Any]) -> list[str]:
        evidence = escape(f"{finding['evidence']} {finding['remark']}")
        if finding in doubted and finding["assumptions"]:
            numbers = sorted(assumptions.index(text) + 1 for text in finding["assumptions"])
            evidence += f" See assumption{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}."
        verdict = f"**{finding['verdict']}**" if finding in doubted else finding["verdict"]
        return [escape(finding["statement"]), verdict, evidence]

    for head, key in (("Claim", "claims"), ("Published value not reproduced", "published")):
        if brief[key]:
            parts.append(_table([head, "Verdict", "Evidence"], list(map(row, brief[key]))))
    if assumptions:
        parts.append("Assumptions that could explain the differences:")
        parts.append("\n".join(f"{at}. {escape(text)}" for at, text in enumerate(assumptions, 1)))
    return parts


def _table(heads: list[str], rows: list[list[str]]) -> str:
    return "\n".join(table_lines(heads, rows))
