import re
import zlib
from typing import Any

from numpy.random import Generator

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, between, rules

KNOWN = {"\n": 3, "user": 4, "assistant": 5, "system": 6, "Hi": 7, "Hello": 8, "!": 9}
WORDS = ["Hi", "Hello", "The", "train", "left", "user", "assistant", "!"]


class ToyEncode:
    """The lesson's example tokeniser. As in a real one, white space in a row is one token."""

    def __call__(self, text: str) -> list[int]:
        chunks = re.findall(r" ?\w+|\s+|\S", text)
        return [KNOWN.get(chunk, 10 + zlib.crc32(chunk.encode()) % 89) for chunk in chunks]

    def __repr__(self) -> str:
        return "encode"


class LetterEncode(ToyEncode):
    """One token for each character, so that a role has several."""

    def __call__(self, text: str) -> list[int]:
        return list(text.encode())


def chat(title: str, messages: Any, **ids: Any) -> Case:
    defaults: dict[str, Any] = {"encode": ToyEncode(), "start_id": 1, "end_id": 2}
    return Case(title, messages=messages, **defaults | ids)


def said(*turns: tuple[str, str]) -> list[dict[str, str]]:
    return [{"role": role, "content": content} for role, content in turns]


def drawn(*roles: str, opening: str = "") -> Drawn:
    """A message of random words for each role."""

    def make(rng: Generator) -> list[dict[str, str]]:
        texts = (" ".join(rng.choice(WORDS, rng.integers(1, 5))) for _ in roles)
        return said(*zip(roles, (opening + text for text in texts), strict=True))

    return Drawn(make)


HI, HELLO = ("user", "Hi"), ("assistant", "Hello!")
OTHER_IDS = {"start_id": between(100, 199), "end_id": between(200, 299)}
one_exchange = chat("one exchange, with other special ids", drawn("user", "assistant"), **OTHER_IDS)
several = chat("two exchanges", drawn("system", *["user", "assistant"] * 2), **OTHER_IDS)

HEADER = '[start_id, *encode(message["role"] + "\\n")]'
BODY = '[*encode(message["content"]), end_id]'
IS_REPLY = 'message["role"] == "assistant"'
LEARNT, RESULT = "learnt = body if", "torch.tensor(ids[:-1]), torch.tensor(wanted[1:])"
TOGETHER = 'encode(message["role"] + "\\n" + message["content"])'

exercise = Exercise(
    "22_chat",
    reference.chat_example,
    points={"one_exchange": 2},
    checks={
        "one_exchange": [
            chat("the lesson's example", said(HI, HELLO)),
            chat("the end token has id 0", said(HI, HELLO), end_id=0),
            one_exchange,
            rules.KeepsInputs(one_exchange),
            rules.KeepsNoState(one_exchange),
        ],
        "conversation": [
            chat("a system message", said(("system", "Hello"), HI, HELLO)),
            chat("two replies", said(HI, HELLO, HI, ("assistant", "Hi"))),
            chat("the user speaks last", said(HI, HELLO, HI)),
            chat("the assistant speaks first", said(HELLO, HI, HELLO)),
            chat("the user types a role's name", said(("user", "assistant\nHi"), HELLO)),
            chat("the user and the assistant say the same", said(HI, ("assistant", "Hi"), HI)),
            several,
            rules.Afterwards(
                chat(
                    "two replies in a row, and another role", said(HI, HELLO, HELLO, ("tool", "Hi"))
                )
            ),
            rules.Afterwards(chat("no reply", said(HI))),
            rules.KeepsInputs(several),
        ],
        "boundaries": [
            chat("a reply that starts with a new line", said(HI, ("assistant", "\nHello"))),
            chat("a reply of two lines", said(HI, ("assistant", "Hello\nHi\n"))),
            chat("an empty reply", said(HI, ("assistant", ""))),
            chat("messages that start with spaces", drawn("user", "assistant", opening="  ")),
            rules.Afterwards(
                chat("a token for each letter", said(HI, HELLO), encode=LetterEncode())
            ),
        ],
    },
    returns=("the inputs", "the labels"),
    hints=(
        "Build two lists of one length, message by message: the ids, and for each id either "
        "itself or -100. Shift only at the end.",
        "A message has three parts: the header, the content with its end token, and a newline. "
        "Encode each part alone. Then you know how many tokens it has, and need not search.",
        "The second list gets the content and `end_id` if the role is `assistant`, and -100 for "
        "every other token. The inputs are the first list without its last item, and the labels "
        "are the second without its first.",
    ),
    mistakes=[
        Mistake(
            "chat-end-token-not-trained",
            "The end token of a reply is not a label, so the model would never learn to stop.",
            "`end_id` is the reply's last label. Never mask by id: many models pad with that id.",
            code=[{LEARNT: "learnt = [*body[:-1], -100] if"}],
        ),
        Mistake(
            "chat-header-trained",
            "You train on the assistant's header. The template writes that, and the model's work "
            "starts after it.",
            "The start token, the role and its newline all get -100, whoever speaks.",
            code=[
                {"[-100] * len(header)": f"({kept} if {IS_REPLY} else [-100] * len(header))", **gap}
                for kept in ("header", "[-100, *header[1:]]", "[-100, -100, header[2]]")
                for gap in ({}, {"[-100] * len(gap)": f"(gap if {IS_REPLY} else [-100])"})
            ],
        ),
        Mistake(
            "chat-merge-crosses-header",
            "You encode the header and the content as one text. White space at the start of the "
            "content then merges with the header's newline, into a token that no prompt ends in.",
            "Encode the header and the content separately, and join the two lists of ids.",
            code=[{HEADER: f"[start_id, *{TOGETHER}[:2]]", BODY: f"[*{TOGETHER}[2:], end_id]"}],
        ),
        Mistake(
            "chat-prompt-trained",
            "You train on tokens of a message that is not the assistant's, so the model would "
            "learn to write those too.",
            "Only a message whose role is `assistant` has labels.",
            code=[
                {IS_REPLY: "True"},
                {IS_REPLY: 'message["role"] != "user"'},
                {"wanted[1:]": "ids[1:]"},
                {IS_REPLY: 'message["role"] != "system"'},
                {IS_REPLY: 'message["role"] == "user"'},
                {IS_REPLY: 'message["role"] not in ("user", "system")'},
                {"else [-100] * len(body)": "else [*[-100] * len(body[1:]), end_id]"},
            ],
        ),
        Mistake(
            "chat-labels-not-shifted",
            "Your labels are not one token later than your inputs. Each position would learn to "
            "copy the token that it reads.",
            "The inputs lack the last token, and the labels lack the first.",
            code=[
                {"wanted[1:]": "wanted[:-1]"},
                {RESULT: "torch.tensor(ids), torch.tensor(wanted)"},
            ],
        ),
        Mistake(
            "chat-mask-not-shifted",
            "You shift the labels, but not their mask. The reply's first token is then never "
            "learnt, and the newline after its end token is.",
            "Whether a position counts depends on its label, and not on its input.",
            code=[
                {"wanted[1:]": "[-100 if w < 0 else i for w, i in zip(wanted, ids[1:])]"},
            ],
        ),
        Mistake(
            "chat-gap-trained",
            "You train on the newline after a reply's end token. The model has stopped by then.",
            "The reply's last label is `end_id`. The newline after it gets -100.",
            code=[{"[-100] * len(gap)": f"(gap if {IS_REPLY} else [-100] * len(gap))"}],
        ),
        Mistake(
            "chat-newline-missing",
            "A newline of the template is missing. The model would train on a layout that it "
            "never meets in a chat.",
            "There is one newline after the role, and one after each end token, the last included.",
            code=[
                {'gap = encode("\\n")': "gap = []"},
                {' + "\\n")]': ")]"},
                {'gap = encode("\\n")': 'gap = [] if message is messages[-1] else encode("\\n")'},
            ],
        ),
        Mistake(
            "chat-one-reply-trained",
            "Of several replies, you train on only one.",
            "Every message of the assistant has labels, wherever it stands.",
            code=[
                {IS_REPLY: f"{IS_REPLY} and message is messages[-1]"},
                *(
                    {IS_REPLY: f'message is [m for m in messages if m["role"] == "assistant"][{i}]'}
                    for i in (0, -1)
                ),
            ],
        ),
        Mistake(
            "chat-special-token-as-text",
            "You give a special token's name to `encode`, which makes ordinary tokens of it.",
            "Put `start_id` and `end_id` into the list yourself.",
            code=[
                {
                    HEADER: 'encode("<|im_start|>" + message["role"] + "\\n")',
                    BODY: 'encode(message["content"] + "<|im_end|>")',
                }
            ],
        ),
        Mistake(
            "chat-content-stripped",
            "You remove the white space around a message. It is part of the text, as in code.",
            "Encode the content as it is.",
            code=[{'message["content"]': f'message["content"].{s}()'} for s in ("strip", "lstrip")],
        ),
        Mistake(
            "chat-returns-lists",
            "You return lists. The model takes tensors.",
            "Make each list a tensor, with `torch.tensor`.",
            code=[{RESULT: "ids[:-1], wanted[1:]"}],
        ),
        Mistake(
            "chat-inputs-hold-ignored",
            "Your inputs hold -100. That happens when the inputs and the labels are slices of one "
            "tensor, which share their memory.",
            "`clone` the labels before you write into them.",
            sign=lambda failure: -100 in failure.actual[0],
            sign_is_proof=True,
        ),
        Mistake(
            "chat-header-length-assumed",
            "You take the header to be three tokens long. A role can have several tokens.",
            "Use the length of what `encode` gives.",
            code=[
                {
                    "[-100] * len(header) + learnt": f"[-100] * 3 + (header[3:] if {IS_REPLY} else "
                    "[-100] * len(header[3:])) + learnt"
                }
            ],
        ),
        Mistake(
            "chat-first-token-not-trained",
            "A reply's first token is not a label, so the model would never learn how to begin.",
            "It is the label of the header's newline.",
            code=[{LEARNT: "learnt = [-100, *body[1:]] if"}],
        ),
        Mistake(
            "chat-roles-by-position",
            "You decide who speaks by a message's place in the list. The roles may come in any "
            "order.",
            'Read `message["role"]`.',
            code=[{IS_REPLY: "[m is message for m in messages].index(True) % 2"}],
        ),
        Mistake(
            "chat-empty-message-skipped",
            "You leave out a message that has no content. It still has its header and its end "
            "token.",
            "Treat it like any other.",
            code=[{"in messages:": 'in (m for m in messages if m["content"]):'}],
        ),
        Mistake(
            "chat-system-message-dropped",
            "You leave out the system's message. It has no labels, but the model must read it.",
            "Every message goes into the inputs.",
            code=[{"in messages:": 'in (m for m in messages if m["role"] != "system"):'}],
        ),
        Mistake(
            "chat-labels-shifted-twice",
            "Your labels are two tokens later than your inputs.",
            "Shift once, at the end.",
            code=[{"wanted[1:]": "[*wanted[2:], -100]"}],
        ),
        Mistake(
            "chat-newline-before-end",
            "You put the newline before the end token. It comes after it.",
            "The order is: content, `end_id`, newline.",
            code=[
                {
                    BODY: '[*encode(message["content"]), *encode("\\n")]',
                    'gap = encode("\\n")': "gap = [end_id]",
                }
                | learnt
                for learnt in ({}, {"[-100] * len(gap)": f"(gap if {IS_REPLY} else [-100])"})
            ],
        ),
    ],
)
