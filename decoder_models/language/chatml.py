"""What `chat_example` needs from a model whose template is ChatML, as SmolLM2's is."""

import re

from decoder_models.language.model import LanguageModel
from decoder_models.language.template import ConversationEncoder, Message

START, END = "<|im_start|>", "<|im_end|>"
SYSTEM_TURN = re.compile(f"{re.escape(START)}system\n(.*?){re.escape(END)}", re.DOTALL)


class ChatML:
    """`opening` holds the system message that the template adds where there is none, if it does."""

    def __init__(self, language_model: LanguageModel) -> None:
        template, specials = language_model.template, language_model.tokenizer.specials
        text = template.render([{"role": "user", "content": "Hi"}]) if template else ""
        is_chatml = f"{START}user\nHi{END}\n" in text and {START, END} <= specials.keys()
        if template is None or not is_chatml:
            raise ValueError(f"This model has no chat template with {START} and {END}.")
        self.start_id, self.end_id = specials[START], specials[END]
        self.opening = [{"role": "system", "content": said} for said in SYSTEM_TURN.findall(text)]
        self.prompt = ConversationEncoder(template, language_model.tokenizer)

    def encode(self, text: str) -> list[int]:
        """The ids of plain text. If it spells a special token, that stays text."""
        return self.prompt.engine.encode(self.prompt.as_text(text), add_special_tokens=False).ids

    def exchange(self, question: str, reply: str) -> list[Message]:
        """One question and its reply, after whatever a chat with this model begins with."""
        turns = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        return [*self.opening, *turns]
