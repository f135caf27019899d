"""The command with which a student can try what a lesson saved."""

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path


def command_line(*arguments: str | Path) -> str:
    """A command of one line that works in any folder, even with no environment activated."""
    name = "decoder-course"
    program = name if shutil.which(name) else shutil.which(name, path=sysconfig.get_path("scripts"))
    words = [program or name, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
