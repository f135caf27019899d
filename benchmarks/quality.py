"""English-Hindi chrF for a given time: the two commands as they come, beside `nn.Transformer`.

The baseline's clock counts its training steps alone. The command's counts its whole process.
"""

import subprocess
import tempfile
from pathlib import Path

import sacrebleu
import torch

from benchmarks import common
from benchmarks.baseline import Baseline, bucketed, joint_subwords
from reference import Config
from translator.examples import Pairs
from translator.tokenizers import EOS_ID


def read(path: Path) -> list[tuple[str, str]]:
    lines = common.need(path).read_text(encoding="utf-8").rstrip("\n").split("\n")
    return [(source, target) for source, target in (line.split("\t") for line in lines)]


def chrf(guesses: list[str], pairs: Pairs) -> str:
    return f"{sacrebleu.corpus_chrf(guesses, [[target for _, target in pairs]]).score:.1f}"


def baseline(training: Pairs, test: Pairs, seconds: float) -> list[object]:
    torch.manual_seed(0)
    pieces = joint_subwords(training, 4000)
    encoded = [(pieces.encode(s), [*pieces.encode(t), EOS_ID]) for s, t in training]
    config = Config(4000, 4000, layers=2, d_model=128, heads=4, d_ff=512)
    peer = Baseline(config, 3e-3, torch.device("cpu"), torch.float32)
    batches, steps, watch = bucketed(encoded, 1000), 0, common.Stopwatch()
    while watch.seconds() < seconds:
        peer.step(*next(batches))
        steps += 1
    row = ["`nn.Transformer`", f"{watch.seconds():.0f} s", f"{steps:,}", watch.other_load()]
    return [*row, chrf(peer.translate(pieces, [source for source, _ in test]), test), ""]


def commands(training: Path, test: Pairs, seconds: float) -> list[object]:
    def run(*arguments: object, text: str = "") -> subprocess.CompletedProcess[str]:
        line = [*common.COMMAND, *map(str, arguments), "--device", "cpu"]
        return subprocess.run(line, input=text, capture_output=True, encoding="utf-8", check=True)

    english = "".join(f"{source}\n" for source, _ in test)
    with tempfile.TemporaryDirectory() as folder:
        watch = common.Stopwatch()
        log = run("train", "--pairs", training, "--minutes", seconds / 60, "--out", folder).stderr
        steps = log.rpartition("step ")[2].partition(", ")[0]
        row: list[object] = ["`train`", f"{watch.seconds():.0f} s", steps, watch.other_load()]
        for options in (["--beams", "1"], []):
            hindi = run("translate", "--model", folder, *options, text=english).stdout
            row.append(chrf(hindi.split("\n")[:-1], test))
    return row


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--baseline", type=float, nargs="*", default=[300], metavar="SECONDS")
    parser.add_argument("--ours", type=float, nargs="*", default=[100, 300], metavar="SECONDS")
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="tune on dev")
    arguments = parser.parse_args()
    training = arguments.data / "eng-hin.train.tsv"
    test = read(arguments.data / f"eng-hin.{arguments.split}.tsv")
    print(common.machine(torch.device("cpu")))
    common.print_header("Model", "Time", "Steps", "Other load", "chrF, greedy", "chrF, beam search")
    for seconds in arguments.baseline:
        common.print_row(baseline(read(training), test, seconds))
    for seconds in arguments.ours:
        common.print_row(commands(training, test, seconds))


if __name__ == "__main__":
    main()
