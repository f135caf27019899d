"""A published model with its vocabulary: text in, text out."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from decoder_models.hub import PublishedError
from reference.marian import Marian, load_weights, marian_table
from translator.published.files import ENGLISH_HINDI, Files, fetch
from translator.searching import Specials, check_request, length_limits, search


@dataclass(repr=False)
class PublishedTranslator:
    """`model` is a `Marian` that has been given the weights of `files`."""

    model: Any
    files: Files

    def translate(self, lines: Iterable[str], beams: int = 1) -> list[str]:
        """A translation for each line: greedy, or by beam search with more than one beam.

        An empty line gives an empty one, and a line is cut at the model's `max_length` tokens.
        """
        return [self.files.vocabulary.decode(ids) for ids in self.translate_to_ids(lines, beams)]

    def translate_to_ids(self, lines: Iterable[str], beams: int = 1) -> list[list[int]]:
        check_request(lines, beams)
        files, longest = self.files, self.files.config.max_length
        specials = Specials(files.start_id, files.eos_id, files.config.pad_id)
        sources = [files.vocabulary.encode(line)[:-1][: longest - 1] for line in lines]
        ended = [[*ids, files.eos_id] for ids in sources]
        return search(self.model, ended, length_limits(sources, longest), specials, beams)


def load(
    name_or_folder: str | Path = ENGLISH_HINDI, download: bool = False, build: Any = Marian
) -> PublishedTranslator:
    """A published model on the reference's layers, on the CPU and in eval mode."""
    files = fetch(name_or_folder, download)
    config = files.config
    with torch.random.fork_rng(devices=[]):
        model = build(config, marian_table(config.max_length, config.d_model), files.activation)
    try:
        load_weights(model, files.weights)
    except RuntimeError as error:
        detail = " ".join(str(error).split()[6:])[:200]
        raise PublishedError(f"The weights of {name_or_folder} do not fit: {detail}") from error
    files.weights = {}  # the model has its own copy
    return PublishedTranslator(model.eval(), files)
