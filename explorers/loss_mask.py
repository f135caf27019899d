"""A conversation as a training example: which labels count, and what each one costs."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

import reference
from decoder_models import language
from decoder_models.language.chatml import ChatML
from decoder_models.language.template import Message
from explorers.controls import Button, Choice, Control, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.student import Fault, Student, quietly, whose
from figures.picture import STAGE_WIDTH, titled
from figures.spelling import spelt_id
from figures.svg import number
from figures.token_strip import Position, in_rows, token_strip

NAME, IGNORED = "chat_example", -100
MOST_TOKENS, ROWS_ON_A_PAGE = 256, 4
BEFORE: dict[str, list[Message]] = {
    "nothing": [],
    "system": [{"role": "system", "content": "Be brief."}],
    "exchange": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}],
}
# What can be wrong with one label, the worst first.
NOT_NEXT = "A label is not the next token"
NO_END = "A reply's end token is not trained, so the model would never stop"
HEADER = "A header is trained, though the template writes it"
PROMPT = "A user's or system's message is trained"
GAP = "The newline after an end token is trained"
NO_REPLY = "A reply's token is not trained"
FAULTS = [NOT_NEXT, NO_END, HEADER, PROMPT, GAP, NO_REPLY]


def explore_loss_mask(
    chat_example: Callable[..., tuple[Tensor, Tensor]] | None = None,
    *,
    model: language.LanguageModel | None = None,
    user: str = "What is the capital of India?",
    assistant: str = "It is New Delhi.",
    before: str = "nothing",
) -> Explorer:
    """Type a conversation, and see its inputs, its labels and their losses under a chat model."""
    if not isinstance(model, language.LanguageModel | None):
        raise ValueError("model is a chat model, as `language.load` gives it.")
    settings = {"user": user, "assistant": assistant, "before": before, "page": 0}
    return LossMaskExplorer(Student(chat_example=chat_example), model, **settings)


class LossMaskExplorer(Explorer):
    name = "loss-mask"
    _pages = 1

    def __init__(
        self, student: Student, model: language.LanguageModel | None, **settings: Any
    ) -> None:
        self._whose_losses = "stories-llama" if model is None else "the model that you gave"
        self.language_model = model or language.load("stories-llama")
        self.chatml = ChatML(self.language_model)
        self._losses = lru_cache(maxsize=8)(self._run_model)  # turning a page runs no model
        super().__init__(student, **settings)

    def controls(self) -> list[Control]:
        page = self.settings["page"]
        return [
            Text("user", "User"),
            Text("assistant", "Assistant"),
            Choice("before", "Before", {name: name for name in BEFORE}),
            Button("back", "◀", page > 0),
            Button("next", "▶", page < self._pages - 1),
        ]

    def changed(self, name: str) -> None:
        self.settings["page"] = 0

    def pick(self, name: str, *place: str) -> None:
        page = self.settings["page"] + (1 if name == "next" else -1)
        self.settings["page"] = min(max(page, 0), self._pages - 1)

    def draw(self) -> View:
        self._pages = 1
        typed = [{"role": role, "content": self.settings[role]} for role in ("user", "assistant")]
        arguments = (self.chatml.encode, self.chatml.start_id, self.chatml.end_id)
        messages = [*BEFORE[self.settings["before"]], *typed]
        right = [ids.tolist() for ids in reference.chat_example(messages, *arguments)]
        if len(right[0]) > (most := min(MOST_TOKENS, self.language_model.context)):
            raise NothingToShow(f"That makes {len(right[0]):,} tokens. Shorten it to {most}.")
        inputs, labels = self._students(deepcopy(messages), *arguments) or right
        self.student.shown["model"] = f"with the losses of {self._whose_losses}"

        following = [*inputs[1:], IGNORED]
        targets = [t if x == IGNORED else x for x, t in zip(labels, following, strict=True)]
        losses = self._losses(tuple(inputs), tuple(targets))
        faults = list(self._faults(inputs, labels))
        positions = [
            Position(
                self._word(token),
                None if label == IGNORED else self._word(label),
                "" if target == IGNORED else number(loss, 1),
                bool(fault),
            )
            for token, label, target, loss, fault in zip(
                inputs, labels, targets, losses, faults, strict=True
            )
        ]
        rows = in_rows(positions, STAGE_WIDTH)
        pages = [rows[at : at + ROWS_ON_A_PAGE] for at in range(0, len(rows), ROWS_ON_A_PAGE)]
        self._pages = len(pages)
        page = self.settings["page"] = min(self.settings["page"], len(pages) - 1)
        caption = f"Page {page + 1} of {len(pages)}. " * (len(pages) > 1)
        caption += "Only green labels count. A grey loss is what the next token would cost."
        picture = titled(token_strip(positions, pages[page]), caption=caption, large=True)
        counted = [loss for loss, label in zip(losses, labels, strict=True) if label != IGNORED]
        return View(picture, self._note(inputs, right[0], faults, counted))

    def _students(self, *arguments: Any) -> list[list[int]] | None:
        """The student's inputs and labels, of any length, or None if the reference must run."""
        piece = self.student.pieces[NAME] or reference.chat_example
        try:
            with quietly():
                example = self._drawable(piece(*arguments))
        except (Exception, SystemExit) as error:
            self.student.fell_back(NAME, error)
            return None
        self.student.shown[NAME] = whose(piece, NAME)
        return example

    def _drawable(self, result: Any) -> list[list[int]]:
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not is_pair or not all(isinstance(each, Tensor) for each in result):
            raise Fault("did not give two tensors.")
        inputs, labels = result
        if inputs.dim() != 1 or inputs.shape != labels.shape or not len(inputs):
            raise Fault(f"gave the shapes {tuple(inputs.shape)} and {tuple(labels.shape)}.")
        if {inputs.dtype, labels.dtype} != {torch.int64}:
            raise Fault(f"gave {inputs.dtype} and {labels.dtype}, not torch.int64.")
        if len(inputs) > 2 * MOST_TOKENS:
            raise Fault(f"gave {len(inputs):,} tokens, which is too many to draw.")
        ids = torch.cat([inputs, labels[labels != IGNORED]])
        if (unknown := (ids < 0) | (ids >= len(self.language_model.tokenizer.tokens))).any():
            raise Fault(f"gave the id {int(ids[unknown][0])}, which is no token.")
        return [inputs.tolist(), labels.tolist()]

    def _run_model(self, inputs: tuple[int, ...], targets: tuple[int, ...]) -> list[float]:
        ids = torch.tensor([inputs, targets], device=self.language_model.device)
        logits = self.language_model.model(ids[:1])[0]  # (time, vocab)
        return torch.nn.functional.cross_entropy(logits, ids[1], reduction="none").tolist()

    def _faults(self, inputs: list[int], labels: list[int]) -> Iterator[str]:
        """What is wrong with each label, or "". It depends on where its input stands in a turn."""
        header, is_open = "", False
        for token, label, following in zip(inputs, labels, [*inputs[1:], None], strict=True):
            if token in (self.chatml.start_id, self.chatml.end_id):
                header, is_open = "", token == self.chatml.start_id
            elif is_open and "\n" not in header:
                header += self.language_model.decode([token])
            is_reply = is_open and header.startswith("assistant\n")
            if label == IGNORED:
                yield (NO_END if following == self.chatml.end_id else NO_REPLY) * is_reply
            elif following not in (None, label):
                yield NOT_NEXT
            elif label == self.chatml.start_id or (is_open and "\n" not in header):
                yield HEADER
            else:
                yield "" if is_reply else PROMPT if is_open else GAP

    def _word(self, token: int) -> str:
        return spelt_id(self.language_model.tokenizer, token)

    def _note(
        self, inputs: list[int], right: list[int], faults: list[str], losses: list[float]
    ) -> str:
        said = [
            f"{each} ({plural(faults.count(each), 'flag')})." for each in FAULTS if each in faults
        ]
        if inputs != right:
            pairs = enumerate(zip(inputs, right, strict=False))
            at = next((i for i, (a, b) in pairs if a != b), min(len(inputs), len(right)))
            yours, wanted = (
                f"“{self._word(ids[at])}”" if at < len(ids) else "nothing"
                for ids in (inputs, right)
            )
            said.insert(0, f"At position {at}, your inputs have {yours} in place of {wanted}.")
        said.append(f"Labels that count: {len(losses)} of {len(inputs)}.")
        if losses:
            said.append(f"Their mean loss is {number(sum(losses) / len(losses))}.")
        return note_of(self.student, *said)
