"""Finished replications, in one SQLite file of checksummed blocks.

The cache is disposable: whatever is damaged is dropped, and so is computed again.
"""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from psysim.errors import RunError
from psysim.study.blocks import Block

_SCHEMA = """
CREATE TABLE IF NOT EXISTS blocks (cell BLOB, first INTEGER, checksum BLOB, payload BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS by_cell ON blocks (cell, first);
CREATE TABLE IF NOT EXISTS studies (name TEXT PRIMARY KEY, checksum BLOB, record BLOB);
"""
# Faults of the disk, not of the file: starting afresh would only lose work.
_DISK_FAULTS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
}


class Cache:
    """Shared by a run's threads. With `writable` false, a missing or damaged file is left alone."""

    def __init__(self, file: Path, writable: bool = True) -> None:
        self.file = file
        self._writable = writable
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def blocks(self, cells: Iterable[bytes], start: int, stop: int) -> Iterator[Block]:
        """Yield the cells' sound blocks that begin in a range of replications."""
        query = (
            "SELECT first, checksum, payload FROM blocks WHERE cell = ? AND first BETWEEN ? AND ?"
        )
        for cell in cells:
            for first, checksum, payload in self._execute(query, (cell, start, stop - 1)):
                if isinstance(payload, bytes) and checksum == _checksum(cell, first, payload):
                    yield Block.decode(cell, first, payload)

    def store(self, blocks: list[Block]) -> None:
        encoded = ((block.cell, block.first, block.encode()) for block in blocks)
        rows = [(cell, first, _checksum(cell, first, data), data) for cell, first, data in encoded]
        self._execute("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?)", rows)

    def records(self) -> dict[str, dict[str, Any]]:
        """Return what `remember` was last told of each study."""
        return {
            name: json.loads(record)
            for name, checksum, record in self._execute("SELECT * FROM studies", ())
            if isinstance(record, bytes) and checksum == _checksum(b"", name, record)
        }

    def remember(self, name: str, record: dict[str, Any]) -> None:
        data = json.dumps(record).encode()
        row = name, _checksum(b"", name, data), data
        self._execute("INSERT OR REPLACE INTO studies VALUES (?, ?, ?)", row)

    def keep_only(self, cells: set[bytes], studies: set[str]) -> int:
        """Drop all other cells and records, and return the number of cells dropped."""
        stored = self._execute("SELECT DISTINCT cell FROM blocks", ())
        unused = [row for row in stored if row[0] not in cells]
        self._execute("DELETE FROM blocks WHERE cell = ?", unused)
        gone = [(name,) for name in self.records() if name not in studies]
        self._execute("DELETE FROM studies WHERE name = ?", gone)
        self._execute("VACUUM", ())
        return len(unused)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _execute(self, statement: str, values: tuple[Any, ...] | list[Any]) -> list[Any]:
        """Run a statement, or one for each entry of a list, as a transaction."""
        with self._lock:
            if not (self._writable or self.file.exists()):
                return []
            try:
                return self._attempt(statement, values)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                self.close()
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_FAULTS:
                    raise self._cannot_write(error) from None
            if not self._writable:
                return []
            for suffix in ("-journal", ""):
                Path(f"{self.file}{suffix}").unlink(missing_ok=True)
            try:
                return self._attempt(statement, values)
            except sqlite3.Error as error:
                raise self._cannot_write(error) from None

    def _attempt(self, statement: str, values: tuple[Any, ...] | list[Any]) -> list[Any]:
        if self._connection is None:
            # The default rollback journal, as WAL does not work on network disks.
            self._connection = sqlite3.connect(self.file, timeout=60, check_same_thread=False)
            if self._writable:
                self._connection.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
        with self._connection as connection:
            run = connection.executemany if isinstance(values, list) else connection.execute
            return run(statement, values).fetchall()

    def _cannot_write(self, error: Exception) -> RunError:
        return RunError(
            f"{self.file}: {error}. Finished replications are kept: free some space, then run the "
            "same command again."
        )


def _checksum(cell: bytes, place: object, payload: bytes) -> bytes:
    digest = sha256(cell + repr(place).encode())
    digest.update(payload)
    return digest.digest()
