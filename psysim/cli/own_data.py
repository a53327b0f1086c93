"""The commands for users' own data: `score`, `posthoc` and `fit`."""

import typer

app = typer.Typer()
