"""The record of a replication that raised."""

import re
import traceback
from dataclasses import dataclass
from pathlib import Path

# Folders that differ between machines and runs, and would only hide the user's file name.
_FOLDERS = re.compile(r"""[^\s"']*[/\\](files-[0-9a-f]{16}|site-packages)[/\\]""")


@dataclass(frozen=True)
class Failure:
    cell: bytes
    replication: int
    seconds: float
    traceback: str

    @property
    def error(self) -> str:
        """The line of the traceback that names the exception."""
        lines = self.traceback.splitlines()
        last_frame = max(
            (n for n, line in enumerate(lines) if line.startswith("  File")), default=0
        )
        return next((line for line in lines[last_frame:] if not line.startswith(" ")), lines[-1])


def describe_error(error: BaseException) -> str:
    """Return a traceback without the engine's own frames."""
    report = traceback.TracebackException.from_exception(error)
    engine = (str(Path(__file__).parent), str(Path(__file__).parents[1] / "protocol.py"), "<frozen")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(engine)]
    text = "".join(report.format()).replace(f"{Path(__file__).parents[2]}/psysim/", "psysim/")
    if isinstance(error, FileNotFoundError):
        text += "An input file must be a setting whose parameter is annotated as Path."
    return _FOLDERS.sub("", text).strip()[-20_000:]
