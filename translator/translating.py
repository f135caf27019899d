"""A model with its two tokenisers: text in, text out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from reference import Transformer, greedy_decode, pad_batch
from translator import checkpoint, decoding, doubts, phrasebook
from translator.checkpoint import Checkpoint, CheckpointError
from translator.stepper import Prepared
from translator.tokenizers import BOS_ID, EOS_ID, PAD_ID, Tokenizer, Words

SHIPPED = Path(__file__).parent / "checkpoints"
BATCH_TOKENS = 16_384  # room in the key-value cache, over all rows that are decoded together


@dataclass
class Translator:
    """`model` is the reference Transformer, or your own with the same attributes.

    Sources carry no <end>; the decoder starts from `bos_id` and stops at `eos_id`.
    """

    model: Transformer
    source: Tokenizer
    target: Tokenizer

    pad_id: ClassVar[int] = PAD_ID
    bos_id: ClassVar[int] = BOS_ID
    eos_id: ClassVar[int] = EOS_ID

    def translate(self, lines: Iterable[str], beams: int = 1) -> list[str]:
        """A translation for each line: greedy, or by beam search with more than one beam.

        An empty line gives an empty one, and a line is cut at the model's `max_length` tokens.
        """
        check_request(lines, beams)
        longest = self.model.config.max_length
        sources = [self.source.encode(line)[:longest] for line in lines]
        translations = [""] * len(sources)
        device = next(self.model.parameters()).device
        # Your own model decodes greedily with your own code. The tuned path borrows its weights.
        tuned = type(self.model) is Transformer or beams > 1
        prepared = Prepared(self.model) if tuned else None
        allowed = length_limits(sources, longest)
        for group in by_length(allowed, BATCH_TOKENS // beams):
            source = pad_batch([sources[line] for line in group], PAD_ID).to(device)
            limits = [allowed[line] for line in group]
            if prepared is None:
                rows = greedy_decode(self.model, source, BOS_ID, EOS_ID, PAD_ID, max(limits))
                outputs = [ids[:limit] for ids, limit in zip(rows.tolist(), limits, strict=True)]
            elif beams == 1:
                outputs = decoding.greedy(prepared, source, limits)
            else:
                outputs = decoding.beam_search(prepared, source, limits, beams)
            for line, ids in zip(group, outputs, strict=True):
                translations[line] = self.target.decode(ids)
        return translations

    @property
    def language(self) -> str:
        """The phrasebook's language that this model writes; "" if it learned from other pairs."""
        whole_words = isinstance(self.source, Words) and isinstance(self.target, Words)
        return phrasebook.language_of(self.target.tokens) if whole_words else ""

    def doubt(self, english: str, translation: str) -> str:
        """One short sentence to show beside a translation, or "" if there is no known doubt.

        A phrasebook model is checked against the grammar. Of any other, only the input is checked.
        """
        if unknown := self.source.unknown(english):
            what = "" if isinstance(self.source, Words) else "some characters of "
            return f"The model never saw {what}{doubts.named(unknown)}."
        length, longest = len(self.source.encode(english)), self.model.config.max_length
        if length > longest:
            return f"Only the first {longest} of its {length} tokens were translated."
        language = self.language
        return doubts.doubt(english, translation, language) if language else ""

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        """Write a folder that `load` and `decoder-course translate --model` can read."""
        path = Path(folder) / checkpoint.FINISHED
        if path.exists() and not overwrite:
            raise CheckpointError(
                f"{folder} already holds a model. Choose another folder, or pass overwrite=True."
            )
        model = checkpoint.as_reference(self.model)
        checkpoint.write(path, Checkpoint(model, self.source, self.target))
        return path.parent


def load(name_or_folder: str | Path) -> Translator:
    """The shipped "hindi" or "telugu" model, or the one in a folder. On the CPU, in eval mode."""
    shipped = {folder.name: folder for folder in SHIPPED.iterdir()}
    name = name_or_folder.lower() if isinstance(name_or_folder, str) else ""
    found = checkpoint.read(checkpoint.find(shipped.get(name, Path(name_or_folder))))
    return Translator(found.model, found.source, found.target)


def check_request(lines: Iterable[str], beams: int) -> None:
    if isinstance(lines, str):
        raise TypeError(f"translate takes a list of lines: try translate([{lines!r}])")
    if beams < 1:
        raise ValueError(f"beams must be 1 or more, not {beams}")


def length_limits(sources: list[list[int]], longest: int) -> list[int]:
    """The most tokens that each source's translation may have. An empty source gets none."""
    return [min(3 * len(ids) + 10, longest) if ids else 0 for ids in sources]


def by_length(lengths: list[int], tokens: int) -> Iterator[list[int]]:
    """Indices of the lengths above 0, in groups of like length that fit in `tokens`."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > tokens:
            yield group
            group = []
        if lengths[index]:
            group.append(index)
    if group:
        yield group
