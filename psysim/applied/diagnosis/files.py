"""A diagnosis as a folder of files."""

import json
from contextlib import suppress
from pathlib import Path

from psysim.applied.diagnosis.result import Diagnosis
from psysim.io.writing import write_csv
from psysim.support.output import check_outputs
from psysim.support.ownership import OutputFolder

NAMES = (
    *("fit.json", "persons.csv", "attributes.csv", "items.csv", "classes.csv", "item_pairs.csv"),
    *("score_probabilities.csv", "pvaf.csv", "suggested_q.csv", "diagnostics.csv", "draws.nc"),
    "correlations.csv",
    *("items.png", "items.pdf", "prevalences.png", "prevalences.pdf"),
)


def write(result: Diagnosis, folder: Path) -> None:
    """Write every file or none, and remove what is left over from an earlier fit."""
    from psysim.applied.diagnosis.figures import figures

    earlier, written = _files_of_fit(folder), list[str]()
    with OutputFolder(folder, earlier).writing(outdated=earlier) as drafts:

        def file(name: str) -> Path:
            written.append(name)
            return drafts / name

        summary = file("fit.json")
        write_csv(result, file("persons.csv"), decimals=6)
        for name, table in result.tables.items():
            write_csv(table, file(f"{name}.csv"), decimals=10)
        for name, content in figures(result):
            file(name).write_bytes(content)
        if result.posterior:
            result.draws().to_netcdf(file("draws.nc"), engine="scipy")
        text = json.dumps(result.summary | {"files": written}, indent=2, ensure_ascii=False)
        summary.write_text(text + "\n", encoding="utf-8")


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """Refuse, before the fit, a folder in which its files cannot or must not be written."""
    check_outputs([folder / name for name in NAMES], inputs)
    OutputFolder(folder, _files_of_fit(folder)).refuse_foreign(NAMES[:3])  # those of every fit


def _files_of_fit(folder: Path) -> set[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return set(json.loads((folder / "fit.json").read_bytes())["files"]) & set(NAMES)
    return set()
