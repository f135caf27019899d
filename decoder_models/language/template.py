"""A chat model's template: from a conversation to the ids that the model was trained on."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NoReturn

import jinja2
import tokenizers
from jinja2.sandbox import ImmutableSandboxedEnvironment

from decoder_models.language.tokenizer import Tokenizer, whole

Message = dict[str, str]  # its "role" and its "content"

BREAK = "\ufdd0"  # Unicode keeps this for a program's own use, so no text needs it
NO_TEMPLATE = (
    "This model has no chat template, so it was not trained to chat. Use `decoder-course "
    "generate`, or a model with Instruct or Chat in its name."
)


@dataclass(frozen=True)
class Template:
    """Jinja's source comes with the model, so it runs in Jinja's sandbox."""

    source: str
    names: dict[str, str] = field(default_factory=dict)  # such as "eos_token"

    def render(self, messages: list[Message], for_reply: bool = True) -> str:
        try:
            return self._compiled.render(
                self.names, messages=messages, add_generation_prompt=for_reply
            )
        except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError) as error:
            raise ValueError(f"The model's chat template failed: {error}") from error

    @cached_property
    def _compiled(self) -> jinja2.Template:
        def refuse(message: str) -> NoReturn:
            raise jinja2.TemplateError(message)

        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        helpers = {
            "raise_exception": refuse,
            "strftime_now": lambda form: f"{datetime.now():{form}}",
        }
        return sandbox.from_string(self.source, helpers)


class ConversationEncoder:
    """Only the template makes special tokens. A message that spells one stays text.

    Such a spelling gets a `BREAK` inside it, which the tokeniser removes only after it has looked
    for special tokens.
    """

    def __init__(self, template: Template, tokenizer: Tokenizer) -> None:
        self.template, self.specials = template, list(tokenizer.specials)
        about = json.loads(tokenizer.to_bytes())
        removal = {"type": "Replace", "pattern": {"String": BREAK}, "content": ""}
        steps = [removal, *filter(None, [about["normalizer"]])]
        about["normalizer"] = {"type": "Sequence", "normalizers": steps}
        for token in about["added_tokens"]:
            token["normalized"] &= not token["special"]
        self.engine = tokenizers.Tokenizer.from_str(json.dumps(about))

    def __call__(self, messages: list[Message]) -> list[int]:
        safe = [message | {"content": self.as_text(message["content"])} for message in messages]
        return self.engine.encode(whole(self.template.render(safe)), add_special_tokens=False).ids

    def as_text(self, content: str) -> str:
        for special in self.specials:
            content = content.replace(special, special[0] + BREAK + special[1:])
        return content
