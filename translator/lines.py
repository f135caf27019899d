"""Where a text's lines end, and where a line's sentences end."""

import re

SENTENCE_END = re.compile(r"""[.?!।॥؟۔…]["'”’»)]*+\s+|[。？！]++[」』”）]*+\s*""")
SHORT_FORM = re.compile(r"(?<![\w'’])(?:[A-Z]|e\.g|i\.e|vs|(?i:mrs?|ms|dr|prof|st))\.$")
LONGEST_SHORT_FORM = len("prof.")


def with_line_feeds(text: str) -> str:
    """The text with "\\n" as its only line end. A stray carriage return becomes a space."""
    is_from_an_old_mac = "\n" not in text and (text.endswith("\r") or text.count("\r") > 1)
    return text.replace("\r\n", "\n").replace("\r", "\n" if is_from_an_old_mac else " ")


def split_lines(text: str) -> list[str]:
    """The lines that `wc -l` counts, and a last one that has no end."""
    return with_line_feeds(text).removesuffix("\n").split("\n") if text else []


def one_line(text: str) -> str:
    """The text with a space for each character at which some program would start a new line."""
    return " ".join(text.splitlines())


def split_sentences(line: str) -> list[str]:
    """The line's sentences. The full stop of "Dr. Rao" or "A. Rao" ends none."""
    sentences, start = [], 0
    for end in SENTENCE_END.finditer(line):
        after = end.start() + 1
        if not SHORT_FORM.search(line, max(0, after - LONGEST_SHORT_FORM), after):
            sentences.append(line[start : end.end()].strip())
            start = end.end()
    return list(filter(None, [*sentences, line[start:].strip()]))
