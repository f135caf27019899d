"""Published OPUS-MT translators, run on the course's own layers (lesson 14).

>>> from translator import published
>>> published.load(download=True).translate(["We are friends"])
"""

from decoder_models.hub import NotDownloadedError, PublishedError
from reference.marian_layout import made_weights
from translator.published.files import ENGLISH_HINDI, Files, fetch
from translator.published.translating import PublishedTranslator, load

__all__ = [
    "ENGLISH_HINDI",
    "Files",
    "NotDownloadedError",
    "PublishedError",
    "PublishedTranslator",
    "fetch",
    "load",
    "made_weights",
]
