"""A model with its two tokenisers: text in, text out."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

from decoder_models import checkpoint
from decoder_models.checkpoint import Checkpoint
from decoder_models.weights import as_built_by, rebuild
from reference import Config, Transformer
from translator import doubts, phrasebook
from translator.searching import Specials, check_request, length_limits, search
from translator.tokenizers import BOS_ID, EOS_ID, PAD_ID, Subwords, Tokenizer, Words

SHIPPED = Path(__file__).parent / "checkpoints"
SPECIALS = Specials(BOS_ID, EOS_ID, PAD_ID)
TOKENIZERS: dict[str, type[Tokenizer]] = {"words": Words, "subwords": Subwords}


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
        return [self.target.decode(ids) for ids in self.translate_to_ids(lines, beams)]

    def translate_to_ids(self, lines: Iterable[str], beams: int = 1) -> list[list[int]]:
        check_request(lines, beams)
        longest = self.model.config.max_length
        sources = [self.source.encode(line)[:longest] for line in lines]
        return search(self.model, sources, length_limits(sources, longest), SPECIALS, beams)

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
        return checkpoint.save(folder, self.checkpoint(), overwrite)

    def checkpoint(self) -> Checkpoint:
        model = as_reference(self.model)
        sides = {"source": self.source, "target": self.target}
        about = {"config": asdict(model.config)}
        for side, tokenizer in sides.items():
            kind = next(name for name, cls in TOKENIZERS.items() if isinstance(tokenizer, cls))
            about[side] = {"kind": kind, "fold": tokenizer.fold}
        tokenizers = {side: tokenizer.to_bytes() for side, tokenizer in sides.items()}
        return Checkpoint("translator", about, dict(model.named_parameters()), tokenizers)

    @classmethod
    def of(cls, saved: Checkpoint, build: Callable[[Config], Any] = Transformer) -> "Translator":
        source, target = (
            TOKENIZERS[saved.about[side]["kind"]].from_bytes(
                saved.tokenizers[side], saved.about[side]["fold"]
            )
            for side in ("source", "target")
        )
        return cls(rebuild(build, Config(**saved.about["config"]), saved.weights), source, target)


def load(name_or_folder: str | Path, build: Callable[[Config], Any] = Transformer) -> Translator:
    """The shipped "hindi" or "telugu" model, or the one in a folder. On the CPU, in eval mode."""
    shipped = {folder.name: folder for folder in SHIPPED.iterdir()}
    name = name_or_folder.lower() if isinstance(name_or_folder, str) else ""
    path = checkpoint.find(shipped.get(name, Path(name_or_folder)))
    return Translator.of(checkpoint.read(path, ["translator"]), build)


def as_reference(model: Any) -> Transformer:
    """A reference Transformer with the sizes and the weights of a student's own."""
    return as_built_by(Transformer, Config(**asdict(model.config)), model)
