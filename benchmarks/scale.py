"""How `train` grows with its corpus: a tenth of English-French, then all; 10 MB of text, then 100.

It times a run of 20 steps from start to exit, and watches its memory. The text is made of that
corpus's words, in a random order.
"""

import random
import tempfile
from pathlib import Path

import torch

from benchmarks import common
from translator.pairs import read_pairs


def compare(kind: str, corpora: dict[str, Path]) -> None:
    common.print_header(kind, "Time", "Peak memory", "Other load")
    results = []
    for name, corpus in corpora.items():
        with tempfile.TemporaryDirectory() as out:
            options = [kind, corpus.resolve(), "--out", out, "--steps", "20", "--device", "cpu"]
            seconds, peak, load = common.measure([*common.COMMAND, "train", *options], out)
        common.print_row([name, f"{seconds:.1f} s", f"{1000 * peak:,.0f} MB", load])
        results.append((seconds, peak))
    common.print_row(["Ratio", *(f"{b / a:.1f}" for a, b in zip(*results, strict=True)), ""])


def main() -> None:
    whole = common.need(common.parser(__doc__).parse_args().data / "fra-eng.zip")
    pairs = read_pairs(whole).pairs
    print(common.machine(torch.device("cpu")))
    with tempfile.TemporaryDirectory() as scratch:
        tenth = Path(scratch) / "tenth.tsv"
        tenth.write_text("".join(f"{s}\t{t}\n" for s, t in pairs[::10]), encoding="utf-8")
        compare("--pairs", {f"{len(pairs[::10]):,}": tenth, f"{len(pairs):,}": whole})
        words, rng = " ".join(map(" ".join, pairs)).split(), random.Random(0)
        texts = {f"{size} MB": Path(scratch) / f"{size}.txt" for size in (10, 100)}
        for path in texts.values():
            with path.open("wb") as file:
                while file.tell() < int(path.stem) * 10**6:
                    file.write(f"{' '.join(rng.choices(words, k=1000))}\n".encode())
        compare("--text", texts)


if __name__ == "__main__":
    main()
