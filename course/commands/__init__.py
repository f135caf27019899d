"""One module for each command, holding a function of the same name."""

from typing import NoReturn

import typer


def stop(problem: str, status: int = 1) -> NoReturn:
    """End the command, and say why on standard error."""
    typer.echo(problem, err=True)
    raise typer.Exit(status)
