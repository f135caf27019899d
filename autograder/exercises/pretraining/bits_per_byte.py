import torch

import reference
from autograder.checks import Case, Exercise, Mistake, floats, given, rules, tokens
from autograder.exercises.common import mistakes

WORDS = [b"a", b" the", b" train", b"ing", b".", b" left", b"re"]
# "é" and "ह" whole, and then pieces of "ह", which are no text on their own.
LETTERS = [b"a", b"\xc3\xa9", b"\xe0\xa4\xb9", b"\xe0\xa4", b"\xb9", b" \xe0", b"\xa4"]
WITH_SPECIALS = [b"a", b"", b" train", b"ing", b"", b" left", b""]


def one_row(title: str, labels: list[int], vocab: list[bytes], scale: float = 1.0) -> Case:
    logits = [[scale * logit for logit in row] for row in ([2, 0, 1], [0, 1, 3])]
    return Case(
        title,
        logits=given([logits], "batch", "time", "vocab"),
        labels=given([labels], "batch", "time"),
        tokens=vocab,
    )


def batch(title: str, vocab: list[bytes]) -> Case:
    """Each row starts with a token that has bytes, so that every cut of it has an answer."""
    labels = tokens(7, batch=3, time=5).then(lambda ids: ids.index_fill(1, torch.tensor(0), 2))
    return Case(title, logits=floats(2, batch=3, time=5, vocab=7), labels=labels, tokens=vocab)


words = batch("a batch", WORDS)
with_specials = batch("a batch with special tokens", WITH_SPECIALS)
SIZE, NATS, BYTES = "len(token)", "nats[label_sizes > 0].sum()", "label_sizes.sum()"
LOG_PROBS = "logits.float().log_softmax(dim=-1)"

exercise = Exercise(
    "17_pretraining",
    reference.bits_per_byte,
    checks={
        "bits": [
            one_row("two tokens, of 1 and 4 bytes", [0, 1], WORDS[:3]),
            one_row("a sure guess that is wrong", [1, 2], WORDS[:3], scale=100.0),
            one_row("tokens of white space", [1, 2], [b"a", b"\n", b"  "]),
            words,
            rules.KeepsInputs(words),
            rules.KeepsNoState(words),
            rules.FollowsDevice(words),
        ],
        "bytes": [
            one_row("letters of 2 and 3 bytes", [1, 2], LETTERS[:3]),
            one_row("one letter, cut into two tokens", [1, 2], LETTERS[2:5]),
            batch("a batch of letters and pieces of letters", LETTERS),
        ],
        "specials": [
            one_row("the second label is a special token", [2, 1], WITH_SPECIALS[:3]),
            one_row("id 0 is a special token, and so is id 2", [1, 2], [b"", b"ab", b""]),
            with_specials,
            rules.KeepsInputs(with_specials),
        ],
    },
    hints=(
        "You need two totals over the whole batch: the labels' bits, and the labels' bytes.",
        "Find each position's loss, and the length of each label's bytes. Add up the losses where "
        "that length is not 0. Divide by the total length, and turn nats into bits.",
        '`cross_entropy(..., reduction="none")` gives each loss in nats. Make a tensor of every '
        "token's length on the labels' device, and index it with `labels`. A bit is `math.log(2)` "
        "nats.",
    ),
    mistakes=[
        Mistake(
            "broken-character-counts-three",
            "You decode each token and encode it again. A piece of a character then becomes the "
            "replacement character, which has three bytes, so the score looks better than it is.",
            "A token is already bytes. Take its length as it is.",
            code=[{SIZE: 'len(token.decode(errors="replace").encode())'}],
        ),
        Mistake(
            "characters-for-bytes",
            "You decode the tokens to measure them. A character can have several bytes, and a "
            "token can hold only part of one.",
            "A token is already bytes. Take its length as it is.",
            code=[
                {SIZE: "len(token.decode())"},
                {SIZE: "len(token.decode().encode())"},
                {SIZE: 'len(token.decode(errors="replace"))'},
                {SIZE: 'len(token.decode(errors="ignore"))'},
            ],
        ),
        Mistake(
            "special-loss-counted",
            "You count the loss of special tokens, which add no bytes. A model would score worse "
            "only because its text has more of them.",
            "Leave their positions out of the sum of losses too.",
            code=[{NATS: "nats.sum()"}],
        ),
        Mistake(
            "special-bytes-counted",
            "You count a byte for each special token. It stands for no text.",
            "It adds nothing to either total.",
            code=[
                {BYTES: "label_sizes.clamp(min=1).sum()"},
                {SIZE: "max(1, len(token))"},
            ],
        ),
        Mistake(
            "nats-for-bits",
            "Your result is in nats, because PyTorch's logarithms are natural ones.",
            "One bit is ln 2 = 0.693 nats, so divide by that.",
            code=[{" / math.log(2)": ""}],
        ),
        Mistake(
            "nats-times-log-two",
            "You multiply by ln 2. A bit is less than a nat, so there must be more bits than nats.",
            "Divide by `math.log(2)`.",
            code=[{"/ math.log(2)": "* math.log(2)"}],
        ),
        Mistake(
            "bits-per-token",
            "You divide by the number of tokens, so the score still depends on the tokeniser.",
            "Divide by the total length of the labels' bytes.",
            code=[{BYTES: "(label_sizes > 0).sum()"}],
        ),
        Mistake(
            "mean-of-ratios",
            "You divide for each token, or each row, and then take a mean. A byte of a short one "
            "then counts more than a byte of a long one.",
            "Add up all the bits, add up all the bytes, and divide once.",
            code=[
                {f"{NATS} / {BYTES}": "(nats / label_sizes)[label_sizes > 0].mean()"},
                {
                    f"{NATS} / {BYTES}": "((nats * (label_sizes > 0)).sum(1) "
                    "/ label_sizes.sum(1)).mean()"
                },
            ],
        ),
        Mistake(
            "mean-loss-over-all-bytes",
            "You divide the mean loss by the total of the bytes, so a longer text scores better.",
            "Use the sum of the losses. `cross_entropy` takes the mean unless you tell it not to.",
            code=[{NATS: "nats[label_sizes > 0].mean()"}],
        ),
        Mistake(
            "log-of-rounded-softmax",
            "You take the logarithm after softmax. With logits far apart, float32 cannot hold the "
            "probabilities, and the loss is not finite.",
            "`log_softmax` and `cross_entropy` do both in one safe step.",
            code=[
                {LOG_PROBS: "logits.softmax(dim=-1).log()"},
                {LOG_PROBS: "(logits.exp() / logits.exp().sum(-1, True)).log()"},
            ],
        ),
        Mistake(
            "score-returned-as-tensor",
            "You return the score as a tensor.",
            "`.item()` gives a Python float.",
            code=[{".item()": ""}],
        ),
        mistakes.CPU_TENSOR.with_code({", device=labels.device": ""}),
        Mistake(
            "loss-capped-by-epsilon",
            "You keep the logarithm finite with a small number. That limits the loss, so a sure "
            "guess that is wrong costs too little.",
            "`log_softmax` needs no such number.",
            code=[
                {LOG_PROBS: f"(logits.softmax(dim=-1) + 1e-{power}).log()"}
                for power in (8, 9, 10, 12, 20, 30)
            ],
        ),
        Mistake(
            "only-one-special-token",
            "You leave out the loss of only one special id. A table may have several, at any ids.",
            "A token is special if its length is 0.",
            code=[
                {NATS: f"nats[labels != {special}].sum()"}
                for special in (
                    '(tokens + [b""]).index(b"")',
                    "max((i for i, t in enumerate(tokens) if not t), default=-1)",
                )
            ],
        ),
        Mistake(
            "specials-left-out-of-softmax",
            "You take the special tokens out of the softmax. The probability that the model gives "
            "them is lost to the text, and must cost bits.",
            "Leave the logits whole, and drop only the positions whose label is special.",
            code=[{"logits.float()": "logits.float().masked_fill(sizes == 0, -math.inf)"}],
        ),
        Mistake(
            "white-space-not-counted",
            "You do not count the bytes of white space.",
            "Take each token's length as it is.",
            code=[{SIZE: "len(token.strip())"}],
        ),
        Mistake(
            "bytes-of-wrong-tokens",
            "The bytes that you divide by are not those of the labels, each counted as often as "
            "it stands.",
            "Index the tokens' lengths with `labels`, and add them up.",
            code=[
                {BYTES: wrong}
                for wrong in (
                    "sizes.sum()",
                    "sizes[labels.unique()].sum()",
                    "sizes[logits.argmax(-1)].sum()",
                )
            ],
        ),
        Mistake(
            "bits-softmax-wrong",
            "Your log-probabilities do not come from one softmax over the vocabulary.",
            "Take `log_softmax` of the logits, over the last axis.",
            code=[
                {LOG_PROBS: wrong}
                for wrong in (
                    "logits",
                    "logits.log_softmax(dim=1)",
                    "logits.softmax(-1).log_softmax(-1)",
                )
            ],
        ),
        Mistake(
            "loss-sign-flipped",
            "Your score is below 0. The bits are minus the logarithm of a probability.",
            "Change the sign.",
            code=[{"-log_probs": "log_probs"}],
        ),
        Mistake(
            "labels-shifted-again",
            "You shift the labels. Each position's logits are already for the label in that "
            "position.",
            "Use both tensors whole.",
            code=[
                {"sizes = torch": "logits, labels = logits[:, :-1], labels[:, 1:]; sizes = torch"}
            ],
        ),
    ],
)
