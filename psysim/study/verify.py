"""Recomputes a sample of a cube from the study and the files that it carries."""

import time
from base64 import b64decode
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from psysim.study.blocks import Block
from psysim.study.cube import positions
from psysim.study.document import parse_document
from psysim.study.files import ArchivedFiles
from psysim.study.replicate import Piece, Replicator
from psysim.study.study import Study

SECONDS_AT_MOST = 60


class Verdict(NamedTuple):
    recomputed: int
    differences: list[str]
    changed_versions: list[str]


def recompute(cube: xr.Dataset, name: str, sample: int, allow_code: bool) -> Verdict:
    """Raise `OwnCodeWithheld`, having run nothing, if the cube needs code that is not allowed."""
    contents = {file: b64decode(text) for file, text in cube.attrs["files"].items()}
    files = ArchivedFiles(contents, allow_code)
    study = Study(
        Path(f"{cube.attrs['name']}.yaml"),
        parse_document(cube.attrs["study_file"], name),
        files,
        None,
    )
    replicator = Replicator(study.job)
    done = np.flatnonzero(cube["done"].values)
    chosen = np.random.default_rng(0).choice(done, min(sample, len(done)), replace=False)
    deadline, count, differences = time.monotonic() + SECONDS_AT_MOST, 0, []
    for flat in chosen:
        *index, replication = map(int, np.unravel_index(flat, cube["done"].shape))
        piece = Piece((study.cells[tuple(index)],), replication, replication + 1)
        outcome = replicator.run([piece], float("inf"))
        stored = cube.isel(dict(zip(cube["done"].dims, [*index, replication], strict=True)))
        found = [failure.error for failure in outcome.failures] or _differences(
            outcome.blocks[0], stored
        )
        place = " ".join([*study.describe(tuple(index)), f"replication {replication}"])
        differences += [f"{place}: {difference}" for difference in found]
        count += 1
        if time.monotonic() > deadline:
            break
    versions = cube.attrs["versions"]
    changed = [key for key, ours in study.ingredients.items() if versions.get(key) != ours]
    return Verdict(count, differences, changed)


def _differences(block: Block, stored: xr.Dataset) -> list[str]:
    fresh = {column.name: column for column in block.columns}
    found = []
    for name in stored.attrs["measures"]:
        if name.startswith("seconds_"):
            continue
        old = stored[name]
        new = xr.full_like(old, np.nan)
        if name in fresh:
            try:
                places = {d: positions(axis, _axis(old, d)) for d, axis in fresh[name].layout}
                new[places] = xr.Variable(list(places), fresh[name].values[0])
            except (KeyError, IndexError, ValueError):
                found.append(f"{name} has another shape")
                continue
        # Another kind of CPU may round the last digits differently.
        tolerance = 1e-5 if old.dtype == np.float32 else 1e-9
        if not np.allclose(new, old, rtol=tolerance, atol=tolerance / 1000, equal_nan=True):
            values = "" if old.ndim else f" is {old.item():.10g} in the cube, {new.item():.10g} now"
            found.append(name + (values or " differs"))
    return found


def _axis(array: xr.DataArray, dimension: str) -> list[Any] | int:
    return array[dimension].values.tolist() if dimension in array.coords else array.sizes[dimension]
