"""A report's files, and the index over all studies. Importing this loads nothing heavy."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from psysim.output import replacing

if TYPE_CHECKING:
    import xarray as xr

# What the terminal and the index say of a study, and the files that are ours to remove.
BRIEF = "report.json"
_LAYOUT = 1  # of that file; the index passes over a study that was reported in another
_DRAFTS = ".partial-report-"


def write_report(cube: "xr.Dataset", folder: Path) -> list[Path]:
    """Write a cube's summary, tables, figures and page into a folder, and return the files.

    Earlier files are replaced only when all the new ones are whole.
    """
    from psysim.report.files import write_files

    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{_DRAFTS}*"):  # of a process that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    with TemporaryDirectory(prefix=_DRAFTS, dir=folder) as temporary:
        drafts = Path(temporary)
        brief: dict[str, Any] = write_files(cube, drafts) | {"layout": _LAYOUT}
        (drafts / BRIEF).write_bytes(
            f"{json.dumps(brief, indent=1, ensure_ascii=False)}\n".encode()
        )
        stale = set(_read_brief(folder).get("files", [])) - set(brief["files"])
        for file in (*folder.glob("tables/*"), *folder.glob("figures/*")):
            if file.relative_to(folder).as_posix() in stale:
                file.unlink()
        # The list comes first, so that no file of ours is ever missing from it.
        names = [BRIEF, *brief["files"]]
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (drafts / name).replace(folder / name)
    return [folder / name for name in names]


def short_table(folder: Path) -> str:
    """Return a study's main results and verdicts as plain text."""
    return _read_brief(folder).get("short_table", "")


def write_index(results: Path) -> None:
    """Write `index.html` and `README.md`, which cover every study in a results folder."""
    from psysim.report.index import MARK, index_page, summary_page

    folders = sorted(file.parent for file in results.glob(f"*/{BRIEF}"))
    found = {folder: _read_brief(folder) for folder in folders}
    briefs = {folder: brief for folder, brief in found.items() if brief.get("layout") == _LAYOUT}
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
