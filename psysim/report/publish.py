"""A report's files, and the index over all studies. Importing this loads nothing heavy."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psysim.output import replacing, write_csv

if TYPE_CHECKING:
    import xarray as xr

# What the terminal and the index say of a study, and the files that are ours to remove.
BRIEF = "report.json"


def write_report(cube: "xr.Dataset", folder: Path) -> list[Path]:
    """Write a cube's summary, tables, figures and page into a folder, and return the files.

    Earlier files are replaced only when all the new ones are whole.
    """
    from psysim.report.brief import brief_of
    from psysim.report.contents import assemble
    from psysim.report.formats import to_frame, to_markdown
    from psysim.report.latex import to_latex
    from psysim.report.page import report_page
    from psysim.report.replications import write_replications
    from psysim.report.results import Results
    from psysim.report.summary import summary_of

    results = Results(cube)
    contents = assemble(results)
    earlier = _read_brief(folder).get("files", [])
    names: list[str] = []
    with ExitStack() as drafts:
        brief_draft = drafts.enter_context(replacing(folder / BRIEF))  # first in, so renamed last

        def draft(name: str) -> Path:
            names.append(name)
            return drafts.enter_context(replacing(folder / name))

        write_csv(summary_of(results), draft("summary.csv"))
        write_replications(results, draft("replications.csv"))
        for grid in contents.grids():
            write_csv(to_frame(grid), draft(f"tables/{grid.name}.csv"))
            draft(f"tables/{grid.name}.md").write_bytes(to_markdown(grid).encode())
            draft(f"tables/{grid.name}.tex").write_bytes(to_latex(grid).encode())
        for picture in contents.figures:
            for kind, data in picture.files.items():
                draft(f"figures/{picture.name}.{kind}").write_bytes(data)
        draft("report.html").write_bytes(report_page(results, contents).encode())
        brief = brief_of(results, contents) | {"files": names}
        brief_draft.write_bytes(f"{json.dumps(brief, indent=1, ensure_ascii=False)}\n".encode())
        stale = set(earlier) - set(names)
        for file in (*folder.glob("tables/*"), *folder.glob("figures/*")):
            if file.relative_to(folder).as_posix() in stale:
                file.unlink()
    return [folder / name for name in (*names, BRIEF)]


def short_table(folder: Path) -> str:
    """Return a study's main results and verdicts as plain text."""
    return _read_brief(folder).get("short_table", "")


def write_index(results: Path) -> None:
    """Write `index.html` and `README.md`, which cover every study in a results folder."""
    from psysim.report.index import MARK, index_page, summary_page

    folders = sorted(file.parent for file in results.glob(f"*/{BRIEF}"))
    briefs = {folder: brief for folder in folders if (brief := _read_brief(folder))}
    for name, text in (("index.html", index_page(briefs)), ("README.md", summary_page(briefs))):
        path = results / name
        if path.exists() and MARK.encode() not in path.read_bytes():  # the user's own
            path = results / f"psysim-{name}"
        with replacing(path) as draft:
            draft.write_bytes(text.encode())


def _read_brief(folder: Path) -> dict[str, Any]:
    """Return what `write_report` left in a folder, or nothing if it is lost or not ours."""
    try:
        brief = json.loads((folder / BRIEF).read_bytes())
    except (OSError, ValueError):
        return {}
    return brief if isinstance(brief, dict) and "short_table" in brief else {}
