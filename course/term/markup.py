"""Markdown that a student or a marker typed, as HTML that can run, fetch and cover nothing."""

import html
import re
from functools import cache, lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin

MOST_CHARACTERS, MOST_IN_A_FORMULA = 30_000, 1_000  # more is shown as it was typed
LOOKS = ("accent", "columnalign", "displaystyle", "fence", "mathvariant", "stretchy")


@lru_cache(maxsize=100)
def markdown(text: str) -> Markup:
    """Tags, links and images stay as they were typed."""
    if len(text) > MOST_CHARACTERS:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_parser().render(text))


def with_code(words: str) -> Markup:
    """Text in which `backticks` mark code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(words))))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    parser.disable(["link", "image", "autolink", "reference"])
    options = {"allow_labels": False, "allow_space": False, "double_inline": True}
    return parser.use(dollarmath_plugin, renderer=_formula, **options)


def _formula(tex: str, options: dict[str, Any]) -> str:
    """MathML, which a browser draws by itself."""
    from latex2mathml.converter import convert_to_element

    try:
        if len(tex) <= MOST_IN_A_FORMULA:
            return _mathml(convert_to_element(tex))
    except Exception:  # it has an error of its own for each way in which TeX can be wrong
        pass
    return f"<code>{escape(tex)}</code>"


def _mathml(element: Element) -> str:
    looks = "".join(f' {k}="{escape(v)}"' for k, v in element.attrib.items() if k in LOOKS)
    inside = html.escape(html.unescape(element.text or "")) + "".join(map(_mathml, element))
    return f"<{element.tag}{looks}>{inside}</{element.tag}>"
