"""The language model behind `decoder-course generate` and `chat`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import reference
from course.terminal import remark
from decoder_models import checkpoint, hardware, language
from decoder_models.language import LanguageModel
from decoder_models.language.template import NO_TEMPLATE


@dataclass
class Choice:
    """The options that say which model runs, and how."""

    model: str | None
    published: str | None
    adapter: Path | None
    code: Path | None
    device: str
    precision: str

    @contextmanager
    def opened(self, for_chat: bool = False) -> Iterator[LanguageModel]:
        """The model, on its device. Meanwhile an error in the file of `--code` names its line."""
        device = hardware.choose_device(
            "cpu" if (self.precision, self.device) == ("int8", "auto") else self.device
        )
        if self.precision == "int8" and device.type != "cpu":
            raise ValueError("--precision int8 runs on the processor. Add --device cpu.")
        with ExitStack() as stack:
            code = None
            if self.code:
                from course.own_code import own_code  # loads every exercise, which takes a moment

                code = stack.enter_context(own_code(self.code))
            loaded = self.load(code or reference)
            if for_chat and loaded.template is None:
                raise ValueError(NO_TEMPLATE)
            try:
                loaded.model.to(device)
                loaded.precision = None if code else self.precision
                remark(f"Device: {hardware.describe(device, getattr(torch, self.precision))}")
                if code:
                    loaded.stream_decode = code.names.get("stream_decode", loaded.stream_decode)
                    remark("\n".join(code.describe(lambda: self.trial(loaded, code))))
                yield loaded
            except torch.OutOfMemoryError as error:
                raise ValueError("The GPU's memory is full. Try --device cpu.") from error
            except FloatingPointError as error:
                advice = " Check your pieces with `decoder-course check`." * bool(code)
                raise ValueError(f"{error}{advice}") from error

    def load(self, pieces: Any) -> LanguageModel:
        try:
            return self.read(pieces, download=False)
        except language.NotDownloadedError:
            remark(f"Downloading {self.published or 'the base model'} from huggingface.co, once.")
            return self.read(pieces, download=True)

    def read(self, pieces: Any, download: bool) -> LanguageModel:
        if self.adapter:
            checkpoint.read(checkpoint.find(self.adapter), ["adapter"])  # before any download
        if self.published:
            loaded = language.load_published(self.published, pieces, download)
        elif self.model:
            loaded = language.load(self.model, pieces, download)
            if Path(self.model).is_dir() and not Path(self.model, checkpoint.FINISHED).exists():
                remark("This run is unfinished. Repeat its train command to finish it.")
        else:
            return language.load(self.adapter or "", pieces, download)
        if self.adapter:
            language.load_adapter(self.adapter, loaded.model, pieces)
        return loaded

    def trial(self, loaded: LanguageModel, pieces: Any) -> None:
        """Enough to pass through every piece that this command uses."""
        loaded.generate("The train left", max_tokens=2)
        if self.adapter:
            pieces.LoRALinear(torch.nn.Linear(1, 1), 1, 1).merged()


def show(pieces: Iterable[str]) -> None:
    """Write a text as it arrives. A terminal would obey a control character, so it gets none."""
    hidden = [*range(9), *range(11, 32), *range(127, 160)] if sys.stdout.isatty() else []
    for piece in pieces:
        print(piece.translate(dict.fromkeys(hidden)), end="", flush=True)
