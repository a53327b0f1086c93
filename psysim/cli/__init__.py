"""The `psysim` command. Each command imports what it needs only when it runs."""

import sys

import typer

from psysim.cli import own_data, studies
from psysim.errors import InputError, RunError

app = typer.Typer(
    help="Monte Carlo studies in psychometrics, and the same methods on your own data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(studies.app)
app.add_typer(own_data.app)


def main() -> None:
    try:
        app()
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
