"""Greedy decoding beside transformers and CTranslate2: the same random weights, in float32.

Each sentence has 16 tokens in and 32 out. The engines take turns, and each one's best time counts.
It needs the `benchmark` extra.
"""

import argparse
import time

import torch

from benchmarks import common
from benchmarks.peers import Generate, in_ctranslate2, in_transformers
from reference import Config, Transformer
from translator.decoding import greedy
from translator.stepper import Prepared
from translator.tokenizers import SPECIALS

TOKENS_IN, TOKENS_OUT = 16, 32
SIZES = {
    "course": Config(4000, 4000, layers=2, d_model=128, heads=4, d_ff=512, tie_embeddings=True),
    "paper": Config(8000, 8000, tie_embeddings=True),
}
TURNS = {"course": 12, "paper": 3}


def endless_model(config: Config) -> Transformer:
    """Random weights that never choose a special token, so every engine takes every step."""
    torch.manual_seed(0)
    model = Transformer(config).eval().requires_grad_(False)
    for name, weight in model.decoder.named_parameters():
        if name.endswith("proj.weight"):  # or else each step would only repeat its input
            weight.mul_(6 if name.endswith(("q_proj.weight", "k_proj.weight")) else 3)
    model.head.proj.bias[: len(SPECIALS)] = -1e4
    return model


def tuned(model: Transformer, steps: int) -> Generate:
    prepared = Prepared(model)
    return lambda source: greedy(prepared, source, [steps] * len(source))


def race(engines: list[Generate], source: torch.Tensor, turns: int) -> tuple[list[float], float]:
    """Each engine's tokens a second, and the share of sentences on which all agree."""
    outputs = [generate(source) for generate in engines]
    assert all(len(ids) == TOKENS_OUT for output in outputs for ids in output)
    agreed = [all(ids == row[0] for ids in row) for row in zip(*outputs, strict=True)]
    best = [float("inf")] * len(engines)
    for _ in range(turns):
        for index, generate in enumerate(engines):
            time.sleep(0.05)  # the last engine's threads stop spinning
            started = time.perf_counter()
            generate(source)
            best[index] = min(best[index], time.perf_counter() - started)
    return [len(source) * TOKENS_OUT / seconds for seconds in best], sum(agreed) / len(agreed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, help="default: both")
    size = parser.parse_args().size
    print(common.machine(torch.device("cpu")))
    common.print_header(
        "Size, batch",
        "Tuned, tokens/s",
        "transformers",
        "CTranslate2",
        "Tuned / transformers",
        "Tuned / CTranslate2",
        "Same output",
        "Other load",
    )
    for name in [size] if size else SIZES:
        model = endless_model(SIZES[name])
        engines = [make(model, TOKENS_OUT) for make in (tuned, in_transformers, in_ctranslate2)]
        for batch in (1, 32):
            source = torch.randint(len(SPECIALS), SIZES[name].source_vocab_size, (batch, TOKENS_IN))
            watch = common.Stopwatch()
            speeds, agreed = race(engines, source, TURNS[name])
            ratios = [f"{speeds[0] / speed:.2f}" for speed in speeds[1:]]
            figures = [f"{speed:,.0f}" for speed in speeds]
            checks = [f"{agreed:.0%}", watch.other_load()]
            common.print_row([f"{name}, {batch}", *figures, *ratios, *checks])


if __name__ == "__main__":
    main()
