"""The `decoder-course` command."""

import importlib
import io
import pkgutil
import sys

import typer

from course import commands

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def decoder_course() -> None:
    """Build a Transformer decoder piece by piece, and end with your own translator."""


# A command imports torch and Jupyter inside its function, so that `--help` answers at once.
for found in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"course.commands.{found.name}"), found.name))


def main() -> None:
    """Run the command line. Its output is UTF-8, also where the system's default is not."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    app()
