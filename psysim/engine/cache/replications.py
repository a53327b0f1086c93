"""Finished replications, and records about them. Whatever is lost is computed again."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from psysim.engine.cache.store import Store
from psysim.engine.replication.blocks import Block
from psysim.engine.replication.dependencies import Dependencies, changed, merge

RecordKind = Literal["study", "cube", "dependencies"]

_BLOCK = b"block:"


class Cache(Store):
    """A block's key is its cell and its range of replications.

    What own code imported and opened is recorded once for each run, and a block names its run.
    """

    def __init__(
        self, file: Path, writable: bool = True, say: Callable[[str], None] = lambda _: None
    ) -> None:
        super().__init__(file, writable, say)
        self._recorded: dict[str, dict[str, str]] = {}

    def blocks(self, cells: Iterable[bytes], outdated: set[str]) -> Iterator[Block]:
        """Yield the cells' blocks that a fresh run would give again.

        The dependencies for whose sake any block is passed over are added to `outdated`.
        """
        runs: dict[str, Dependencies | None] = {}
        for cell in cells:
            for key, value in self.items(_BLOCK + cell):
                if (run := _run_of(value)) and run not in runs:
                    runs[run] = self._unchanged(run, outdated)
                if not run or runs[run]:
                    block = Block.decode(cell, _span(key).start, value, len(run) + 1)
                    block.dependencies = runs.get(run)
                    yield block

    def store(self, blocks: list[Block]) -> None:
        items, grown = [], {}
        for block in blocks:
            run, states = block.dependencies or ("", {})
            if states and merge(self._recorded.setdefault(run, {}), states):
                grown[run] = self._recorded[run]
            span = (end.to_bytes(8) for end in (block.first, block.first + len(block.seconds)))
            items.append((b"".join([_BLOCK, block.cell, *span]), block.encode(f"{run}\n".encode())))
        self.put([*(_entry("dependencies", *each) for each in grown.items()), *items])

    def counts(self, below: int) -> Counter[bytes]:
        """Return how many different replications, of those numbered below a limit, a cell has."""
        counts: Counter[bytes] = Counter()
        reached: dict[bytes, int] = {}
        for key in sorted(self.keys(_BLOCK)):
            cell, span = key[len(_BLOCK) : -16], _span(key)
            start = max(span.start, reached.get(cell, 0))
            counts[cell] += len(range(start, min(span.stop, below)))
            reached[cell] = max(start, span.stop)
        return counts

    def drop(self, cells: Iterable[bytes]) -> None:
        self.delete(_BLOCK + cell for cell in cells)

    def drop_outdated(self, cells: Iterable[bytes]) -> None:
        """Drop the cells' blocks that were computed with other libraries or files."""
        runs = {run for run in self.records("dependencies") if self._unchanged(run, set())} | {""}
        stored = (item for cell in cells for item in self.items(_BLOCK + cell))
        self.delete([key for key, value in stored if _run_of(value) not in runs])

    def record(self, kind: RecordKind, name: str) -> Any:
        """Return what `remember` was last told under a name, or None."""
        found = self.items(_key(kind, name))
        return next((json.loads(value)[1] for _, value in found), None)

    def records(self, kind: RecordKind) -> dict[str, Any]:
        return dict(json.loads(value) for _, value in self.items(f"{kind}:".encode()))

    def remember(self, kind: RecordKind, name: str, record: Any) -> None:
        self.put([_entry(kind, name, record)])

    def forget(self, kind: RecordKind, names: Iterable[str]) -> None:
        self.delete(_key(kind, name) for name in names)

    def _unchanged(self, run: str, outdated: set[str]) -> Dependencies | None:
        states = self.record("dependencies", run)
        different = changed(states or {})
        outdated.update(different)
        return Dependencies(run, states) if states and not different else None


def _run_of(value: bytes) -> str:
    return value[: value.index(b"\n")].decode()


def _span(key: bytes) -> range:
    return range(int.from_bytes(key[-16:-8]), int.from_bytes(key[-8:]))


def _key(kind: RecordKind, name: str) -> bytes:
    return f"{kind}:{json.dumps(name)}".encode()  # quoted, so that no name is the start of another


def _entry(kind: RecordKind, name: str, record: Any) -> tuple[bytes, bytes]:
    return _key(kind, name), json.dumps([name, record]).encode()
