"""One module for each command, holding a function of the same name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from autograder.errors import GradingError


def stop(problem: str, status: int = 1) -> NoReturn:
    """End the command, and say why on standard error."""
    tell(problem.split("\n"), err=True)
    raise typer.Exit(status)


def tell(lines: Iterable[str], err: bool = False) -> None:
    """Students name their files, and a terminal would obey a control character."""
    for line in lines:
        typer.echo("".join(" " if c < " " or "\x7f" <= c < "\xa0" else c for c in line), err=err)


@contextmanager
def refusals() -> Iterator[None]:
    """End the command with the cause, where its input or a file cannot be used."""
    try:
        yield
    except OSError as error:
        stop(f"Cannot use {error.filename or 'a file'}: {error.strerror}.")
    except GradingError as error:
        stop(str(error))
