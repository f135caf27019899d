"""Words for a terminal: a remark, and the command that tries what a lesson saved."""

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import typer


def remark(text: str) -> None:
    """On standard error, which leaves standard output to the results."""
    typer.echo(text, err=True)


def command_line(*arguments: str | Path) -> str:
    """A command of one line that works in any folder, even with no environment activated."""
    name = "decoder-course"
    program = name if shutil.which(name) else shutil.which(name, path=sysconfig.get_path("scripts"))
    words = [program or name, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
