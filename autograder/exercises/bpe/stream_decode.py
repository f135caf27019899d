from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import reference
from autograder.checks import Case, Drawn, Exercise, Failure, Mistake, Refusal, rules, stopped_with

MOST_STRINGS = 1000
UNKNOWN = "\N{REPLACEMENT CHARACTER}"


def strings_of(piece: Callable[..., Any], ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    """What an answer yields."""
    stream = piece(ids, tokens)
    if not isinstance(stream, Iterable):
        raise Refusal(f"Your function returned {stream!r}. It should `yield` strings.")
    stream = iter(stream)
    for text in islice(stream, MOST_STRINGS):
        if not isinstance(text, str):
            raise Refusal(f"Your function yielded a value of type {type(text).__name__}, not str.")
        yield text
    for _ in stream:
        raise Refusal(f"Your function yielded over {MOST_STRINGS:,} strings. Does its loop end?")


def joined(piece: Callable[..., Any], ids: list[int], tokens: list[bytes]) -> str:
    """Only the whole text is compared, since an answer may cut it anywhere."""
    return "".join(strings_of(piece, ids, tokens))


def joined_in_time(piece: Callable[..., Any], ids: list[int], tokens: list[bytes]) -> str:
    """As `joined`, but the ids arrive one at a time, and right text that comes late is refused."""
    shown, data, delays = "", b"", []

    def arriving() -> Iterator[int]:
        nonlocal data
        for taken, index in enumerate(ids, 1):
            data += tokens[index]
            yield index
            ready = data.decode(errors="replace")
            if shown != ready and not ready.endswith(UNKNOWN):
                delays.append(
                    f"The text comes late. The ids {ids[:taken]} spell {ready!r}, but you had "
                    f"yielded {repr(shown) if shown else 'nothing'} when you asked for another id."
                )

    for text in strings_of(piece, arriving(), tokens):
        shown += text
    if delays and shown == data.decode(errors="replace"):
        raise Refusal(delays[0])
    return shown


def decoding(title: str, *tokens: bytes, call: Callable[..., str] = joined) -> Case:
    """A case whose ids spell these tokens."""
    table = sorted(set(tokens))
    return Case(title, call=call, ids=[table.index(token) for token in tokens], tokens=table)


def in_any_order(*runs: list[int]) -> Drawn:
    """The ids of these runs. Each run stays together."""
    return Drawn(lambda rng: [index for at in rng.permutation(len(runs)) for index in runs[at]])


def waits_for_valid_bytes(ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    waiting = b""
    for index in ids:
        waiting += tokens[index]
        if UNKNOWN not in (text := waiting.decode(errors="replace")):
            waiting = b""
            yield text
    yield waiting.decode(errors="replace")


def never_passes_a_bad_byte(ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    return (text for text in waits_for_valid_bytes(ids, tokens) if UNKNOWN not in text)


def decodes_at_the_end(ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    yield b"".join(tokens[index] for index in ids).decode(errors="replace")


def yields_all_so_far(ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    data = b""
    for index in ids:
        data += tokens[index]
        yield data.decode(errors="replace")


def yields_the_longer_part(ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    done = 0
    for text in yields_all_so_far(ids, tokens):
        yield text[done:]
        done = len(text)


def after_a_stream_was_left(piece: Callable[..., Any], ids: list[int], tokens: list[bytes]) -> str:
    """The reader of an earlier stream stopped when it ended inside a character."""
    earlier = strings_of(piece, [0, 0], [b"a\xc3"])
    next(earlier, None)
    return joined(piece, ids, tokens)


def only_bad_bytes_differ(failure: Failure) -> bool:
    return failure.actual.replace(UNKNOWN, "") == failure.expected.replace(UNKNOWN, "") and (
        UNKNOWN in failure.expected
    )


def is_late_after_a_bad_byte(failure: Failure) -> bool:
    is_late = failure.outcome.refusal.startswith("The text comes late")
    return is_late and UNKNOWN in failure.expected


DECODE = "decoder.decode(tokens[token_id])"
TOKENS = [b"The", b" train", b"", b" \xf0\x9f", b"\x9a", b"\x82", b"\xc3", b"\xa9", b"\xff", b"\n"]
WHOLE = [[0], [1], [2], [3, 4, 5], [6, 7], [6, 2, 7], [9]]
any_text = Case("any text", call=joined, ids=in_any_order(*WHOLE), tokens=TOKENS)

exercise = Exercise(
    "16_bpe",
    reference.stream_decode,
    checks={
        "text": [
            decoding("three words", b"The", b" train", b" left"),
            decoding("é, in two tokens", b"caf", b"\xc3", b"\xa9"),
            decoding("an emoji, in three tokens", b" \xf0\x9f", b"\x9a", b"\x82", b"!"),
            decoding(
                "a token ends one character and begins the next", b"\xc3", b"\xa9\xc3", b"\xa9"
            ),
            decoding("a special token, which has no bytes", b"a", b"", b"b"),
            decoding("a special token inside a character", b"\xc3", b"", b"\xa9"),
            decoding("a long token ends inside a character", b"the caf\xc3", b"\xa9"),
            decoding("no ids"),
            any_text,
            rules.KeepsInputs(any_text),
            rules.KeepsNoState(any_text),
            rules.Afterwards(
                decoding(
                    "an earlier stream was not read to its end",
                    b"The",
                    call=after_a_stream_was_left,
                )
            ),
        ],
        "broken": [
            decoding("the ids end inside a character", b"caf", b"\xc3"),
            decoding("a byte that begins no character", b"a", b"\xff", b"b"),
            decoding("a character that is never finished", b"\xf0\x9f", b"a", b"\xc3", b"\xa9"),
            decoding(f"the text itself holds {UNKNOWN}", b"a", UNKNOWN.encode()),
            decoding("two bad bytes, and then the ids end", b"a\xff\xff", b"\xf0\x9f"),
            decoding("a bad byte, and then a cut character", b"\xff\xc3", b"\xa9"),
            Case(
                "any tokens",
                call=joined,
                ids=in_any_order(*([index] for index in range(len(TOKENS)))),
                tokens=TOKENS,
            ),
        ],
        "lazy": [
            decoding(
                "three words, one at a time", b"The", b" train", b" left", call=joined_in_time
            ),
            decoding("a word after a cut character", b"\xc3", b"\xa9", b" a", call=joined_in_time),
            decoding("words after a bad byte", b"\xff", b"The", b" train", call=joined_in_time),
            decoding("a letter after half an emoji", b"\xf0", b"a", b"b", call=joined_in_time),
            Case(
                "any text, one id at a time",
                call=joined_in_time,
                ids=in_any_order(*WHOLE),
                tokens=TOKENS,
            ),
        ],
    },
    hints=(
        "Some bytes must wait from one id to the next. Which ones, and when may they go?",
        "Keep the bytes that you have not yet yielded. After each id, yield what is sure to be "
        "final. When the ids end, nothing more can come, so decode whatever is left.",
        'Decode the waiting bytes with `errors="replace"`. If the result ends in "\\ufffd", the '
        "last character may be unfinished, so keep waiting. Or use `codecs.getincrementaldecoder`, "
        "whose `decode` has an argument `final`.",
    ),
    mistakes=[
        Mistake(
            "stream-decodes-each-token-alone",
            "You decode each token alone. A character that is cut between tokens is then lost, or "
            "comes out as other characters.",
            "Keep the bytes of an unfinished character, and put the next token's bytes after them.",
            code=[
                {DECODE: 'tokens[token_id].decode(errors="replace")'},
                {DECODE: 'tokens[token_id].decode(errors="ignore")'},
                {DECODE: 'tokens[token_id].decode("latin-1")'},
            ],
        ),
        Mistake(
            "stream-fails-on-cut-character",
            "You expect every token to end with a whole character. A token can end in the middle "
            "of one, and `decode` then raises an error.",
            "Keep the bytes of an unfinished character, and try again after the next token.",
            code=[{DECODE: "tokens[token_id].decode()"}],
        ),
        Mistake(
            "stream-yields-too-soon",
            f"You yield {UNKNOWN} for a character that is only unfinished. What has been yielded "
            "cannot be taken back when the rest arrives.",
            f"While the text ends in {UNKNOWN}, that last character is not final. Wait.",
            code=[yields_the_longer_part],
        ),
        Mistake(
            "stream-repeats-text",
            "You yield all the text so far after each id, so it is printed again and again.",
            "Yield only what is new.",
            code=[yields_all_so_far],
        ),
        Mistake(
            "stream-yields-bytes",
            "You yield bytes. The reader needs text.",
            "`bytes.decode` makes a string.",
            code=[{DECODE: "tokens[token_id]"}],
            sign=stopped_with("of type bytes"),
            sign_is_proof=True,
        ),
        Mistake(
            "stream-stops-at-special",
            "You stop at a token that has no bytes. It adds no text, but more tokens may follow.",
            "Stop only when the ids end.",
            code=[{"in ids:": "in ids:\n        if not tokens[token_id]: break"}],
        ),
        Mistake(
            "stream-loses-the-end",
            "Bytes that are still waiting when the ids end are lost.",
            'After the loop, decode what is left with `errors="replace"`, and yield it.',
            code=[{"final=True": "final=False"}, never_passes_a_bad_byte],
        ),
        Mistake(
            "stream-fails-on-bad-bytes",
            "You raise an error at bytes that are not UTF-8. A model can write any bytes, and its "
            "reply should still be shown.",
            f'`errors="replace"` gives {UNKNOWN} for such bytes.',
            code=[{'"replace"': '"strict"'}],
        ),
        Mistake(
            "stream-drops-bad-bytes",
            f"You leave out bytes that are not UTF-8. Each bad place should show as {UNKNOWN}.",
            'Use `errors="replace"`, and not `"ignore"`.',
            code=[{'"replace"': '"ignore"'}],
        ),
        Mistake(
            "stream-reads-all-ids-first",
            "You read all the ids before you yield anything. The reader would see nothing until "
            "the model had finished.",
            "`yield` inside a loop over `ids`. Make no list of the ids, or of the results.",
            code=[decodes_at_the_end, {"in ids:": "in list(ids):"}],
        ),
        Mistake(
            "stream-waits-after-bad-byte",
            "After one bad byte, you yield nothing until the ids end. You wait for the bytes to "
            "become valid, and these never will.",
            "Only an unfinished character at the very end is a reason to wait.",
            code=[waits_for_valid_bytes],
        ),
        Mistake(
            "stream-flushes-at-special",
            "At a token that has no bytes, you give up the bytes that are waiting. The character "
            "may still be finished after it.",
            "A special token changes nothing.",
            code=[
                {DECODE: "decoder.decode(tokens[token_id], not tokens[token_id])"},
                {"in ids:": "in ids:\n        if not tokens[token_id]: decoder.reset()"},
            ],
        ),
        Mistake(
            "stream-skips-id-zero",
            "You skip the id 0, or stop there. It is a token like any other.",
            "Python treats 0 as false, so do not test an id with `if`.",
            code=[
                {"in ids:": f"in ids:\n        if not token_id: {step}"}
                for step in ("continue", "break")
            ],
        ),
        Mistake(
            "stream-marks-bad-bytes-wrongly",
            f"Your whole characters are right, but you do not give as many {UNKNOWN} as "
            '`errors="replace"` does, or not in the same places.',
            "Let `decode` make them, from all the bytes that are waiting.",
            sign=only_bad_bytes_differ,
            sign_is_proof=True,
        ),
        Mistake(
            "stream-late-after-bad-byte",
            "After a bad byte, you hold back text that is already whole.",
            "Only an unfinished character at the very end is a reason to wait.",
            sign=is_late_after_a_bad_byte,
            sign_is_proof=True,
        ),
        Mistake(
            "stream-needs-a-list",
            "You take the length of `ids`, or index it. It may be a generator, which allows "
            "neither.",
            "Only loop over it, once.",
            code=[{"in ids:": "in ids[:]:"}],
            sign=stopped_with("'generator' (has no len|object is not subscriptable)"),
            sign_is_proof=True,
        ),
    ],
)
