"""Download and cache English sentences with their translations, from Tatoeba's weekly exports."""

import bz2
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pooch

from translator.corpus import LANGUAGE_CODES, TATOEBA_CREDIT, Corpus, PairsError
from translator.obscenity import is_obscene

__all__ = ["fetch_pairs"]

EXPORTS_URL = "https://downloads.tatoeba.org/exports/per_language"
URL_VARIABLE = "DECODER_COURSE_TATOEBA_URL"
CACHE_VARIABLE = "DECODER_COURSE_CACHE"


def fetch_pairs(
    language: str, filtered: bool = True, *, cache: str | Path | None = None, progress: bool = True
) -> Corpus:
    """English to `language`, which is a name ("hindi") or Tatoeba's code ("hin").

    Only the first call uses the network. `filtered` leaves out pairs whose English is obscene.
    """
    code = _code(language)
    root = cache or os.environ.get(CACHE_VARIABLE) or pooch.os_cache("decoder-course")
    folder = Path(root).expanduser() / "tatoeba"
    # The small files come first, so that a wrong code fails before the large English download.
    links_file, target_file, english_file = (
        _download(name, folder, progress)
        for name in [
            f"{code}/{code}-eng_links.tsv.bz2",
            f"{code}/{code}_sentences.tsv.bz2",
            "eng/eng_sentences.tsv.bz2",
        ]
    )
    links = list(_rows(links_file, width=2))  # the translation's id, the English sentence's id
    targets = _sentences(target_file, {target_id for target_id, _ in links})
    english = _sentences(english_file, {english_id for _, english_id in links})

    corpus = Corpus("Tatoeba", f"eng to {code}, listed in {links_file}", TATOEBA_CREDIT)
    for line, (target_id, english_id) in enumerate(links, start=1):
        source = english.get(english_id, "")
        if filtered and is_obscene(source):
            corpus.skip(line, "caught by the obscenity filter")
        else:
            corpus.add(line, source, targets.get(target_id, ""))
    if not corpus.pairs:
        raise PairsError(f"Tatoeba has no usable pairs of English and {language}.")
    return corpus


def _code(language: str) -> str:
    name = language.strip().lower()
    code = LANGUAGE_CODES.get(name, name)
    if code == "eng":
        raise PairsError("English is the source. Name the language to translate into.")
    if not re.fullmatch("[a-z]{3,4}", code):
        raise PairsError(
            f"{language!r} is not a language name that is known here. "
            "Give Tatoeba's three-letter code for it, such as hin, tel or fra."
        )
    return code


def _download(name: str, folder: Path, progress: bool) -> Path:
    """pooch moves a file into the cache only once all of it has arrived."""
    url = f"{os.environ.get(URL_VARIABLE, EXPORTS_URL).rstrip('/')}/{name}"
    file_name = Path(name).name
    # There is no hash to check, as the exports change every week; bzip2 has its own checksum.
    store = pooch.create(folder, base_url="", registry={file_name: None}, urls={file_name: url})
    try:
        return Path(store.fetch(file_name, progressbar=progress))
    except OSError as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise PairsError(f"There is no export at {url}. Check the language's code.") from error
        raise PairsError(
            f"Could not download {url} to {folder} ({type(error).__name__}). Check the "
            "connection and the disk, and try again: files that did arrive are kept."
        ) from error


def _sentences(path: Path, wanted: set[str]) -> dict[str, str]:
    return {number: text for number, _, text in _rows(path, width=3) if number in wanted}


def _rows(path: Path, width: int) -> Iterator[list[str]]:
    try:
        with bz2.open(path, "rt", encoding="utf-8", newline="\n") as file:
            for line in file:
                cells = line.rstrip("\r\n").split("\t", width - 1)
                if len(cells) == width:
                    yield cells
    except (OSError, EOFError, UnicodeDecodeError) as error:
        path.unlink(missing_ok=True)
        raise PairsError(
            f"{path.name} was cut off or damaged, and has been removed. Try again."
        ) from error
