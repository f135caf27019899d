"""Train lesson 13's models on several seeds. The lesson claims only what holds on all of them."""

import argparse
import time
from typing import cast

import torch

from benchmarks.common import print_header, print_row
from reference import Transformer, shift_right
from reference.fault_tests import find_faults
from translator import PhrasebookData
from translator.ablations import REMOVABLE, Experiment, train_without

PROBES = [("We are friends", "hum dost hain"), ("She went home", "vah ghar gayi")]
SHOWN = ["We are friends", "Are we friends?", "I live in Chennai"]


def measure(run: Experiment) -> list[str]:
    source, labels = run.data.batch(PROBES)
    model = cast(Transformer, run.model)  # it is called in the same way
    faults = find_faults(model, source, shift_right(labels, run.data.bos_id))
    return [
        f"{sum(run.losses[-20:]) / 20:.4f}",
        f"{run.held_out_loss():.4f}",
        f"{run.accuracy():.1%}",
        ", ".join(sorted(faults)),
        "; ".join(text[:40] for text in run.translate(SHOWN)),
    ]


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    seeds = range(arguments.parse_args().seeds)
    data = PhrasebookData("hindi")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    columns = ["last training loss", "held-out loss", "exact", "faults found"]
    print_header("without", "seed", "CPU seconds", *columns, "; ".join(SHOWN))
    for without in REMOVABLE:
        for seed in seeds:
            start = time.process_time()
            run = train_without(without, data, seed=seed)
            print_row([without, seed, f"{time.process_time() - start:.0f}", *measure(run)])


if __name__ == "__main__":
    main()
