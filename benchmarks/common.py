"""What the benchmarks share: their data, a line about the machine, and tables."""

import argparse
import contextlib
import platform
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
import torch

from decoder_models import hardware

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "course"]


class Stopwatch:
    """Wall time, and how busy other programs kept the machine: they spoil a timing."""

    def __init__(self) -> None:
        self.started, self.others = time.monotonic(), self.others_seconds()

    @staticmethod
    def others_seconds() -> float:
        everyone, own = psutil.cpu_times(), psutil.Process().cpu_times()
        return everyone.user + everyone.system - sum(own[:4])  # with its finished children's

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def other_load(self) -> str:
        return f"{max(0.0, self.others_seconds() - self.others) / self.seconds():.2f} cores"


def measure(
    command: Sequence[str | Path], folder: str, typed: str = ""
) -> tuple[float, float, str]:
    """Seconds, the most gigabytes that any one of its processes held, and the other load."""
    watch, peak = Stopwatch(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, cwd=folder, stdin=subprocess.PIPE, **quiet)
    with process.stdin:
        process.stdin.write(typed.encode())
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, *(member.memory_info().rss for member in family))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"This failed: {command}")
    return watch.seconds(), peak / 1e9, watch.other_load()


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared" / "data" / "tatoeba",
        help="the folder of sentence pairs that docs/speed.md describes",
    )
    return arguments


def need(path: Path) -> Path:
    """The path, or the end of the benchmark: the sentence pairs are not part of the project."""
    if not path.exists():
        print(f"Skipped: there is no {path}. docs/speed.md says where to get it; then use --data.")
        sys.exit(0)
    return path


def machine(device: torch.device) -> str:
    best = hardware.describe(device, hardware.choose_precision(device))
    kind = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return f"{best} at best; {kind}; torch {torch.__version__}"


def print_header(*cells: str) -> None:
    """Begin a Markdown table."""
    print("\n| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|", flush=True)


def print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
