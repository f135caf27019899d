"""Language models: text corpora, pretraining, published GPT-2s and Llamas, and chat.

>>> from decoder_models import language
>>> language.load("stories-gpt").generate("One day, the fox", max_tokens=20)
"""

from decoder_models.hub import NotDownloadedError, PublishedError
from decoder_models.language.chat import Chat
from decoder_models.language.gpt2_files import fetch_gpt2_or_tiny
from decoder_models.language.loading import (
    load,
    load_adapter,
    load_or_tiny,
    load_published,
    save_adapter,
)
from decoder_models.language.model import LanguageModel
from decoder_models.language.published import GPT2, SMOLLM2, Files, fetch, fetch_tokenizer
from decoder_models.language.stories import stories
from decoder_models.language.tokenizer import Tokenizer
from decoder_models.sampling import Sampling

__all__ = [
    "GPT2",
    "SMOLLM2",
    "Chat",
    "Files",
    "LanguageModel",
    "NotDownloadedError",
    "PublishedError",
    "Sampling",
    "Tokenizer",
    "fetch",
    "fetch_gpt2_or_tiny",
    "fetch_tokenizer",
    "load",
    "load_adapter",
    "load_or_tiny",
    "load_published",
    "save_adapter",
    "stories",
]
