"""Run the GPU tests, then train the paper-size model on English-French beside `nn.Transformer`.

Both see the same ids and as many target tokens a batch. Only real target tokens are counted.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from itertools import islice

import numpy as np
import torch

from benchmarks import common
from benchmarks.baseline import Baseline, bucketed
from decoder_models import hardware
from translator.examples import Pairs
from translator.packing import Sentences
from translator.pairs import read_pairs
from translator.recipes import PAPER
from translator.run import TranslationRun
from translator.tokenizers import PAD_ID

CUDA = torch.device("cuda")


def seconds_for(work: Callable[[], None]) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def ours(run: TranslationRun) -> float:
    """Tokens a second over a second pass through the corpus, packing and dropout included."""

    def finish(epoch: int) -> None:
        while run.epoch <= epoch:
            run.advance()

    run.done, run.epoch = 0.01, 1  # dropout is off in a run's first pass
    finish(epoch=1)
    run.take_loss()
    seconds = seconds_for(lambda: finish(epoch=2))
    return run.take_loss()[1] / seconds


def theirs(run: TranslationRun, dtype: torch.dtype) -> float:
    """Tokens a second over a second pass through batches that already lie on the GPU."""

    def listed(side: Sentences) -> list[list[int]]:
        return [ids.tolist() for ids in np.split(side.ids, side.lengths.cumsum()[:-1])]

    def one_pass() -> None:
        for source, labels in batches:
            baseline.step(source, labels)

    encoded = list(zip(listed(run.examples.source), listed(run.examples.labels), strict=True))
    count = len(run.examples.labels.ids) // PAPER.batch_tokens
    batches = [
        (source.to(CUDA), labels.to(CUDA))
        for source, labels in islice(bucketed(encoded, PAPER.batch_tokens), count)
    ]
    config = run.translator.model.config
    sizes = {"target_vocab_size": config.source_vocab_size, "dropout": 0.1}
    baseline = Baseline(type(config)(**vars(config) | sizes), 5e-4, CUDA, dtype)
    one_pass()
    return sum(int((labels != PAD_ID).sum()) for _, labels in batches) / seconds_for(one_pass)


def compare(pairs: Pairs, precisions: list[str]) -> None:
    common.print_header("Precision", "`nn.Transformer`, tokens/s", "Tuned, tokens/s", "Ratio")
    for name in precisions:
        dtype = hardware.PRECISIONS[name]
        run = TranslationRun(pairs, PAPER, CUDA, dtype)
        tuned, peer = ours(run), theirs(run, dtype)
        common.print_row([name, f"{peer:,.0f}", f"{tuned:,.0f}", f"{tuned / peer:.2f}"])


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--precision", choices=hardware.PRECISIONS, help="default: both")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        print("Skipped: PyTorch sees no CUDA device here, so there is nothing to test or measure.")
        return
    print(common.machine(CUDA), flush=True)
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/gpu"], cwd=common.ROOT
    )
    if tests.returncode:
        sys.exit(tests.returncode)
    pairs = read_pairs(common.need(arguments.data / "fra-eng.zip")).pairs
    compare(pairs, [arguments.precision] if arguments.precision else list(hardware.PRECISIONS))


if __name__ == "__main__":
    main()
