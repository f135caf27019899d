"""How `train` grows with its corpus: a tenth of English-French, then all of it.

It times a run of 20 steps from start to exit, and watches its memory.
"""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import torch

from benchmarks import common
from translator.pairs import read_pairs


def measure(corpus: Path, out: Path) -> tuple[float, float, str]:
    """Seconds, the most megabytes in memory at once, and the other load."""
    options = ["--pairs", corpus, "--out", out, "--steps", "20", "--device", "cpu"]
    watch, peak = common.Stopwatch(), 0
    quiet = subprocess.DEVNULL
    process = psutil.Popen([*common.COMMAND, "train", *options], stdout=quiet, stderr=quiet)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"decoder-course train failed on {corpus}")
    return watch.seconds(), peak / 1e6, watch.other_load()


def main() -> None:
    whole = common.need(common.parser(__doc__).parse_args().data / "fra-eng.zip")
    pairs = read_pairs(whole).pairs
    print(common.machine(torch.device("cpu")))
    common.print_header("Pairs", "Time", "Peak memory", "Other load")
    with tempfile.TemporaryDirectory() as scratch:
        tenth = Path(scratch) / "tenth.tsv"
        tenth.write_text("".join(f"{s}\t{t}\n" for s, t in pairs[::10]), encoding="utf-8")
        results = []
        for corpus, count in ((tenth, len(pairs[::10])), (whole, len(pairs))):
            seconds, peak, load = measure(corpus, Path(scratch) / corpus.stem)
            common.print_row([f"{count:,}", f"{seconds:.1f} s", f"{peak:,.0f} MB", load])
            results.append((seconds, peak))
    common.print_row(["Ratio", *(f"{b / a:.1f}" for a, b in zip(*results, strict=True)), ""])


if __name__ == "__main__":
    main()
