"""How far this machine can keep a student's code apart, and the bubblewrap command that does it."""

import importlib.util
import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from autograder.grading.limits import Limits
from decoder_course import PACKAGES

SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/nix/store")
OF_A_PYTHON = ("bin", "lib", "lib64", "pyvenv.cfg")
SCRATCH = "/scratch"
NO_FILE = ("--ro-bind", os.devnull)

UNPROTECTED = (
    "Students' code is not in a sandbox, because {why}. It runs as you: it can use the network, "
    "and read or change your files, other submissions and the results among them."
)


@dataclass(frozen=True)
class Isolation:
    """`fork`: each exercise runs in a copy of a warm process. `bwrap`: the sandbox's command."""

    fork: bool
    bwrap: tuple[str, ...] = ()
    warning: str = ""  # what is not protected, and why

    @classmethod
    def best(cls, limits: Limits, hidden: Iterable[Path] = (), sandbox: bool = True) -> "Isolation":
        """The most that works here. `hidden` stays unreadable even among the programs."""
        # macOS has fork, but its system libraries do not survive one.
        if sys.platform != "linux" or not hasattr(os, "fork"):
            warning = UNPROTECTED.format(why="that needs Linux")
            return cls(False, warning=f"{warning} A process that it detaches may be left running.")
        if not sandbox:
            return cls(True, warning=UNPROTECTED.format(why="it was turned off"))
        program = shutil.which("bwrap")
        if program is None:
            return cls(True, warning=UNPROTECTED.format(why="bubblewrap is not installed"))
        command = (program, *_arguments(program, limits, hidden))
        trial = subprocess.run(
            [*command, sys.executable, "-S", "-c", ""], capture_output=True, errors="replace"
        )
        if trial.returncode:
            why = f"bubblewrap does not work here ({trial.stderr.strip()[-200:]})"
            return cls(True, warning=UNPROTECTED.format(why=why))
        return cls(True, command)

    def environment(self, scratch: str) -> dict[str, str]:
        """A worker's variables. It gets none of the user's, which may hold secrets."""
        needed = ("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "WINDIR", "PYTHONDONTWRITEBYTECODE")
        home = SCRATCH if self.bwrap else scratch
        folders = map(str, [*(package.parent for package in _packages()), *_site_folders()])
        roots = [root for root in dict.fromkeys(folders) if root not in site.getsitepackages()]
        return {name: os.environ[name] for name in needed if name in os.environ} | {
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), home),
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
            **dict.fromkeys(("PIP_NO_INDEX", "PIP_DRY_RUN", "HF_HUB_OFFLINE"), "1"),
            "PYTHONPATH": os.pathsep.join(roots),
            "PYTHONSAFEPATH": "1",
            "PYTHONUTF8": "1",
            "CUDA_VISIBLE_DEVICES": "",
            "MPLBACKEND": "agg",
            "NBGRADER_EXECUTION": "autograde",
            **dict.fromkeys(("USER", "USERNAME"), "student"),
        }


def _arguments(program: str, limits: Limits, hidden: Iterable[Path]) -> Iterator[str]:
    """A world with no network, in which there are only the programs and an empty scratch folder."""
    yield from ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
    yield "--as-pid-1"  # no process in the sandbox can signal its first
    base = Path(getattr(sys, "_base_executable", sys.executable))  # as the venv's link spells it
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), base.parent.parent}
    python = [prefix / name for prefix in prefixes for name in OF_A_PYTHON]
    programs = [*map(Path, SYSTEM), *python, *_site_folders(), *_packages()]
    shown = _outermost(place for path in programs for place in (path, path.resolve()))
    for path in shown:
        yield from ("--ro-bind", str(path), str(path))
    for path in _outermost(p for p in map(Path.resolve, hidden) if set(p.parents) & set(shown)):
        cover = ("--tmpfs", str(path), "--remount-ro") if path.is_dir() else NO_FILE
        yield from (*cover, str(path))
    yield from ("--proc", "/proc", "--dev", "/dev")
    if b"--size" in subprocess.run([program, "--help"], capture_output=True).stdout:
        yield from ("--size", str(limits.scratch * 10**6))  # older releases have no such option
    yield from ("--tmpfs", SCRATCH, "--chdir", SCRATCH)
    for folder in ("/proc", "/dev", "/"):
        yield from ("--remount-ro", folder)


def _outermost(paths: Iterable[Path]) -> list[Path]:
    existing = set(filter(Path.exists, paths))
    return sorted(path for path in existing if not existing & set(path.parents))


def _packages() -> list[Path]:
    specs = filter(None, map(importlib.util.find_spec, PACKAGES))
    return [Path(spec.origin).resolve().parent for spec in specs if spec.origin]


def _site_folders() -> list[Path]:
    """Wherever this Python finds installed packages."""
    known = {*site.getsitepackages(), site.getusersitepackages()}
    return [Path(p) for p in sys.path if p in known or Path(p).name.endswith("-packages")]
