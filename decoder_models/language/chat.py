"""A conversation. The KV cache lasts from turn to turn."""

from collections.abc import Callable, Iterator

from decoder_models.language.model import GREEDY, LanguageModel
from decoder_models.language.template import NO_TEMPLATE, ConversationEncoder, Message
from decoder_models.sampling import Sampling


class TooLongError(ValueError):
    """A message that does not fit in the context, even alone."""


class Chat:
    """`remark` is told when turns are forgotten, and when a reply is cut short."""

    def __init__(
        self,
        language_model: LanguageModel,
        system: str | None = None,
        sampling: Sampling = GREEDY,
        max_tokens: int = 256,
        remark: Callable[[str], None] = print,
    ) -> None:
        if language_model.template is None:
            raise ValueError(NO_TEMPLATE)
        self.language_model, self.max_tokens, self.remark = language_model, max_tokens, remark
        self.encode = ConversationEncoder(language_model.template, language_model.tokenizer)
        self.writer, self.choose = language_model.writer(), sampling.chooser()
        self.opening = [] if system is None else [{"role": "system", "content": system}]
        self.turns: list[Message] = []

    def reply(self, text: str) -> str:
        return "".join(self.stream(text))

    def stream(self, text: str) -> Iterator[str]:
        """The reply, piece by piece. If it is interrupted, what was said so far is remembered."""
        prompt = self.make_room({"role": "user", "content": text})
        answer = {"role": "assistant", "content": ""}
        self.turns += [{"role": "user", "content": text}, answer]
        model = self.language_model
        limit = min(self.max_tokens, model.context + 1 - len(prompt))

        def tokens() -> Iterator[int]:
            written = 0
            for token in self.writer.write(prompt, limit, model.stop_ids, self.choose):
                written += 1
                yield token
            if written == limit:
                self.remark(f"The reply was cut at {limit:,} tokens.")

        for piece in model.text_of(tokens()):
            answer["content"] += piece
            yield piece

    def make_room(self, message: Message) -> list[int]:
        """The prompt. If it would leave no room for a reply, the oldest turns are forgotten."""
        context = self.language_model.context
        room = context - min(self.max_tokens, context // 4)
        prompt = self.encode([*self.opening, *self.turns, message])
        if len(prompt) <= room:
            return prompt
        if (alone := len(self.encode([*self.opening, message]))) > room:
            raise TooLongError(
                f"That message makes {alone:,} tokens, and there is room for {room:,}. Shorten it."
            )
        # All that is kept must be read again, so make room for several turns at once.
        before = len(self.turns)
        while self.turns and len(prompt) > max(alone, room * 3 // 4):
            del self.turns[:2]
            prompt = self.encode([*self.opening, *self.turns, message])
        self.remark(
            f"The context of {context:,} tokens is full, so the model forgets the oldest "
            f"{(before - len(self.turns)) // 2} of its {before // 2} exchanges."
        )
        return prompt
