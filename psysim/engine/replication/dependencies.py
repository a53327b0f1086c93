"""The libraries and files outside a study on which its own code depends, and their states.

A dependency is named `library NAME`, `file PATH`, `folder PATH` or `module FOLDER/NAME`. Its state
is a hash of its content. The last two count by the names of their files. `missing PATH` is a file
that own code looked for, and would have read.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from importlib.machinery import ModuleSpec
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from psysim.study.files import module_files
from psysim.support.output import file_hash

ABSENT = "absent"
WRITTEN = "written"  # by own code itself, so that it is no input
MIXED = "mixed"  # replications saw it in different states

_hashes: dict[Path, tuple[tuple[int, ...], str]] = {}


class Dependencies(NamedTuple):
    run: str
    states: dict[str, str]


def changed(states: Mapping[str, str]) -> list[str]:
    """Return the dependencies that are no longer in these states."""
    return [name for name, state in states.items() if state not in (WRITTEN, state_of(name))]


def merge(states: dict[str, str], others: Mapping[str, str]) -> bool:
    """Add what other replications saw to `states`. Return whether that changed anything."""
    different = False
    for name, state in others.items() - states.items():
        before = states.get(name)
        states[name] = WRITTEN if WRITTEN in (state, before) else MIXED if before else state
        different |= states[name] != before
    return different


def state_of(dependency: str) -> str:
    kind, _, name = dependency.partition(" ")
    try:
        if kind == "library":
            return _library_state(name)
        if kind == "folder":
            return listing_state(sorted(file.name for file in Path(name).iterdir()))
        if kind == "missing":
            return "present" if has_content(name) else ABSENT
        if kind == "module":
            return listing_state(module_files(Path(name)))
        return file_state(Path(name))
    except OSError:
        return ABSENT


def has_content(path: str) -> bool:
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return S_ISREG(status.st_mode) and status.st_size > 0
    return False


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def file_state(file: Path) -> str:
    """Hash a file, and again only when it changes. No edit can put back the inode's own date."""
    status = file.stat()
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if not file.is_file():
        return ABSENT
    if file not in _hashes or _hashes[file][0] != stamp:
        _hashes[file] = stamp, file_hash(file)
    return _hashes[file][1]


def _library_state(name: str) -> str:
    """Hash the library that `import name` would find, without importing it.

    An installed one counts by its Python source and its version, which are alike on all platforms.
    Any other counts by its place, since the files that are loaded from there count one by one.
    """
    spec = _find(name)
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    if not any(map(is_installed, places)):
        return listing_state(places) if places else ABSENT
    parts = []
    for place in map(Path, places):
        sources = sorted(place.rglob("*.py")) if place.is_dir() else [place]
        parts += [file_state(file) for file in sources if file.suffix == ".py"]
        parts += _distributions(name, place.parent)
    return listing_state(parts)


def _find(name: str) -> ModuleSpec | None:
    # `importlib.util.find_spec` would answer with the module that is loaded already.
    specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    return next(filter(None, specs), None)


def _distributions(name: str, folder: Path) -> list[str]:
    """Return the names and versions of what installed a module in a folder."""
    starts = [os.fsencode(f"\n{name}{end}") for end in "/."]
    records = ((file, b"\n" + file.read_bytes()) for file in folder.glob("*.dist-info/RECORD"))
    return sorted(file.parent.name for file, text in records if any(s in text for s in starts))


def listing_state(parts: Iterable[str | Path]) -> str:
    return sha256(b"\n".join(map(os.fsencode, parts))).hexdigest()
