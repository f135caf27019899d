"""The options that `generate` and `chat` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from course.commands import stop


class Precision(StrEnum):
    float32 = "float32"
    int8 = "int8"


Model = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="A model that you trained, or stories-gpt or stories-llama."),
]
Published = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A GPT-2 or a Llama: a folder, or a name such as "
        "HuggingFaceTB/SmolLM2-135M-Instruct, which is downloaded once.",
    ),
]
Adapter = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A LoRA adapter that you saved in lesson 22.")
]
Code = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Run your own pieces: the file from `export`.")
]
Temperature = Annotated[float, typer.Option(help="0 is greedy. Higher is more varied.")]
TopK = Annotated[int, typer.Option(min=0, help="Sample among this many tokens. 0 keeps all.")]
TopP = Annotated[float | None, typer.Option(help="Sample within this much of the probability.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**32, help="The same seed, the same text.")]
MaxTokens = Annotated[int, typer.Option(min=1, help="The most tokens to write.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
PrecisionOption = Annotated[
    Precision, typer.Option(case_sensitive=False, help="int8 is faster, and nearly as exact.")
]


def check_choice(
    model: str | None,
    published: str | None,
    adapter: Path | None,
    code: Path | None,
    precision: str,
) -> None:
    """Refuse what cannot go together, before the slow imports."""
    if (model and published) or not (model or published or adapter):
        stop("Give either --model DIR or --published NAME.")
    if code and precision == Precision.int8:
        stop("--precision int8 belongs to the tuned path, which --code replaces. Give only one.")
