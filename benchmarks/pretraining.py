"""`train --text` beside nanoGPT's laptop recipe, in nats a byte on a test text.

Ours runs with its defaults, for a fifth of the peer's time, for the same time, and for 5 minutes.
Its time is the whole process; the peer's is its training steps alone.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import torch

from benchmarks import common, nanogpt
from decoder_models import language
from decoder_models.language.corpus import read_text
from decoder_models.language.scoring import nats_per_byte

TEXTS = common.ROOT.parent / "shared" / "data" / "text"


def peer(training: str, test: str) -> tuple[float, float, str]:
    """Seconds, nats a byte, and the other load."""
    vocab = {letter: index for index, letter in enumerate(sorted({*training, *test}))}
    ids, test_ids = (torch.tensor([vocab[letter] for letter in text]) for text in (training, test))
    watch = common.Stopwatch()
    model = nanogpt.train(ids, len(vocab))
    seconds, load = watch.seconds(), watch.other_load()
    return seconds, nanogpt.nats(model, test_ids) / len(test[1:].encode()), load


def ours(path: Path, test: str, seconds: float) -> tuple[float, float, str]:
    with tempfile.TemporaryDirectory() as out:
        options = ["--text", path, "--minutes", f"{seconds / 60}", "--out", out, "--device", "cpu"]
        watch = common.Stopwatch()
        subprocess.run([*common.COMMAND, "train", *options], check=True, capture_output=True)
        seconds, load = watch.seconds(), watch.other_load()
        return seconds, nats_per_byte(language.load(out), [test]), load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, default=TEXTS / "shakespeare.train.txt")
    parser.add_argument("--test", type=Path, default=TEXTS / "shakespeare.test.txt")
    parser.add_argument("--short", action="store_true", help="only a fifth of the peer's time")
    arguments = parser.parse_args()
    training, test = (read_text(common.need(path)) for path in (arguments.train, arguments.test))
    print(common.machine(torch.device("cpu")))
    common.print_header("Model", "Time", "Time / nanoGPT's", "Nats a byte", "Other load")
    whole, nats, load = peer(training, test)
    common.print_row(["nanoGPT's recipe", f"{whole:.0f} s", "1.00", f"{nats:.3f}", load])
    for budget in [whole / 5, whole, 300][: 1 if arguments.short else 3]:
        seconds, nats, load = ours(arguments.train, test, budget)
        row = ["`train --text`", f"{seconds:.0f} s", f"{seconds / whole:.2f}", f"{nats:.3f}", load]
        common.print_row(row)


if __name__ == "__main__":
    main()
