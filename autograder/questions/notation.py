"""Writing a value as a paper does, and comparing a typed answer with the key."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor

from autograder.questions.question import NeverFit, Unfit

PLAIN_TEXT = re.compile(r"[A-Za-z0-9 .,!?_<>:-]*")
CONTAINERS = (list, tuple, dict, Counter, torch.Size)
_NOISE = re.compile(r"\b(torch\.)?(tensor|Size|Counter)\b(?=\s*\()|,?\s*dtype=[\w.]+|`")
_ITEM = re.compile(r"""b?'([^']*)'|b?"([^"]*)"|([^\s,;:()\[\]{}]+)""")
_WORDS = {"true": 1.0, "false": 0.0, "t": 1.0, "f": 0.0}


def exact(number: float, in_a_tensor: bool = True) -> Fraction | float:
    """A number as a small fraction, or as an infinity. Any other is too much for a pencil."""
    if math.isinf(number):
        return number
    if math.isnan(number) or abs(number) > (150 if in_a_tensor else 999):
        raise Unfit
    if number == int(number):
        return Fraction(int(number))
    fraction = Fraction(number).limit_denominator(20 if in_a_tensor else 999)
    if not math.isclose(fraction, number, rel_tol=3e-7 if in_a_tensor else 1e-12):
        raise Unfit
    return fraction


def write(value: Any, as_code: bool = False) -> str:
    """A value on one line. `as_code` keeps `tensor(...)`, and the points of its floats."""
    if isinstance(value, Tensor):
        if value.numel() > 40:
            raise Unfit
        inside = _nested(value.tolist(), as_code)
        return f"tensor({inside})" if as_code else inside
    if value is None or isinstance(value, bool | torch.dtype):
        return repr(value)
    if isinstance(value, torch.device):
        return repr(value.type)
    if isinstance(value, int | float):
        text = _number(value, exact(value, in_a_tensor=False), as_code)
        return f"{text}0" if text.endswith(".") else text
    if isinstance(value, str | bytes):
        if not PLAIN_TEXT.fullmatch(value if isinstance(value, str) else value.decode("latin-1")):
            raise Unfit
        return repr(value)
    if isinstance(value, slice):
        return repr(value)
    if type(value) not in CONTAINERS:
        raise NeverFit
    if isinstance(value, dict):
        pairs = ", ".join(f"{write(k, as_code)}: {write(v, as_code)}" for k, v in value.items())
        return f"Counter({{{pairs}}})" if as_code and isinstance(value, Counter) else f"{{{pairs}}}"
    inside = ", ".join(write(item, as_code) for item in value)
    return f"[{inside}]" if isinstance(value, list) else f"({inside}{',' * (len(value) == 1)})"


def _nested(value: Any, as_code: bool) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_nested(item, as_code) for item in value)}]"
    return repr(value) if isinstance(value, bool) else _number(value, exact(value), as_code)


def _number(value: float, fraction: Fraction | float, as_code: bool) -> str:
    if as_code and isinstance(value, float) and isinstance(fraction, Fraction):
        if fraction.denominator == 1:
            return f"{fraction}."
        if 100 % fraction.denominator == 0:
            return str(float(fraction))
    return str(fraction)


def items(text: str) -> list[float | str]:
    """The numbers and words of an answer in order, without its brackets, commas and quotes."""
    text = _NOISE.sub("", text).translate(str.maketrans("−–‘’“”", "--''\"\"")).replace("∞", "inf")
    text = re.sub(r"(?<=\d)\s*[x×]\s*(?=\d)", " ", text)
    text = re.sub(r"(?<=\d)\s*/\s*(?=\d)", "/", text)
    return list(_items(re.sub(r"-\s+(?=\d|inf)", "-", text)))


def _items(text: str) -> Iterator[float | str]:
    for found in _ITEM.finditer(text):
        item: float | str = found[found.lastindex or 0]
        with suppress(ValueError, ZeroDivisionError):
            above, _, below = str(item).replace("math.inf", "inf").partition("/")
            item = float(above) / float(below or 1)
        yield item


def is_right(typed: str, key: str) -> bool:
    """Whether a typed answer says what the key does. Spaces, brackets and quotes do not count.

    A fraction may be typed as a decimal within 1% of it, and a dict's entries in any order.
    """
    got, wanted = items(typed), items(key)
    if len(got) != len(wanted):
        return False
    if key.startswith("{"):
        entries = dict(zip(got[::2], got[1::2], strict=False))
        return all(k in entries and _same(entries[k], v) for k, v in _in_twos(wanted))
    return all(map(_same, got, wanted))


def _in_twos(values: list[float | str]) -> Iterator[tuple[float | str, float | str]]:
    return zip(values[::2], values[1::2], strict=True)


def _same(got: float | str, wanted: float | str) -> bool:
    if wanted in ("True", "False"):
        return _WORDS.get(str(got).lower(), got) == (wanted == "True")
    if isinstance(got, float) and isinstance(wanted, float) and not wanted.is_integer():
        return math.isclose(got, wanted, rel_tol=0.0101)
    return got == wanted
