"""Sentence pairs, with an account of where they came from and what was left out."""

import unicodedata
from dataclasses import dataclass, field

Pair = tuple[str, str]

MAX_SENTENCE_CHARACTERS = 2_000
SHOWN_CHARACTERS = 60
TATOEBA_CREDIT = "Sentences by the contributors of Tatoeba (https://tatoeba.org), CC BY 2.0 FR."

# Tatoeba's codes (ISO 639-3) for the languages that can be asked for by name.
LANGUAGE_CODES = {
    "arabic": "ara", "assamese": "asm", "bengali": "ben", "chinese": "cmn", "czech": "ces",
    "danish": "dan", "dutch": "nld", "english": "eng", "esperanto": "epo", "finnish": "fin",
    "french": "fra", "german": "deu", "greek": "ell", "gujarati": "guj", "hebrew": "heb",
    "hindi": "hin", "hungarian": "hun", "indonesian": "ind", "italian": "ita", "japanese": "jpn",
    "kannada": "kan", "korean": "kor", "malayalam": "mal", "mandarin": "cmn", "marathi": "mar",
    "nepali": "npi", "persian": "pes", "polish": "pol", "portuguese": "por", "punjabi": "pan",
    "romanian": "ron", "russian": "rus", "spanish": "spa", "swahili": "swh", "swedish": "swe",
    "tagalog": "tgl", "tamil": "tam", "telugu": "tel", "thai": "tha", "turkish": "tur",
    "ukrainian": "ukr", "urdu": "urd", "vietnamese": "vie",
}  # fmt: skip


class PairsError(ValueError):
    """The pairs cannot be had. The message says why, in words fit to show to the user."""


@dataclass
class Corpus:
    name: str
    layout: str = ""
    credit: str = ""
    pairs: list[Pair] = field(default_factory=list, repr=False)
    skipped: dict[str, list[int]] = field(default_factory=dict, repr=False)  # reason -> lines

    def add(self, line: int, source: str, target: str) -> None:
        """Keep a pair, with its spacing and its accents in one standard form, or note why not."""
        source, target = _tidy(source), _tidy(target)
        if not source or not target:
            self.skip(line, "no source" if target else "no translation")
        elif max(len(source), len(target)) > MAX_SENTENCE_CHARACTERS:
            self.skip(line, f"longer than {MAX_SENTENCE_CHARACTERS:,} characters")
        elif "???" in target and not any(map(str.isalpha, target)):
            self.skip(line, "letters saved as question marks; save the file as UTF-8")
        else:
            self.pairs.append((source, target))

    def skip(self, line: int, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(line)

    def summary(self) -> str:
        """What was read, from which columns, and what was skipped and why."""
        report = [f"Read {_count(len(self.pairs), 'pair')} from {self.name} ({self.layout})."]
        for reason, lines in self.skipped.items():
            shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
            report.append(f"Skipped {_count(len(lines), 'line')} ({shown}): {reason}.")
        return "\n".join(filter(None, [*report, self.credit]))

    def preview(self) -> str:
        """The first, the middle and the last pair, by which a user sees a wrong column at once."""
        places = sorted({0, len(self.pairs) // 2, len(self.pairs) - 1}) if self.pairs else []
        return "\n".join("  " + "  ->  ".join(map(shortened, self.pairs[i])) for i in places)


def shortened(text: str) -> str:
    """The start of a user's text, without the control characters that a terminal would obey."""
    start = "".join(" " if unicodedata.category(c) == "Cc" else c for c in text[:SHOWN_CHARACTERS])
    return start + "..." * (len(text) > SHOWN_CHARACTERS)


def _tidy(text: str) -> str:
    # Zero-width joiners stay: in Indic scripts they are part of the spelling.
    visible = text.replace("\ufeff", "").replace("\0", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
