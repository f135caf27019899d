"""Draw the figures that a text cell names, and put them in the cell itself."""

import html
import importlib
import re

from course.building import BuildError

IMAGE = re.compile(r"!\[(?P<alt>(?:[^\[\]]|\[[^\[\]]*\])*)\]\((?P<address>[^)]*)\)")
TAG_WITHOUT_ALT = re.compile(r"""<img\b(?![^>]*\balt=["'][^"'])[^>]*>""")


def embed_images(markdown: str) -> str:
    """Replace each `![alt](figure:...)` and `![alt](diagram:...)` with the picture."""
    if tag := TAG_WITHOUT_ALT.search(markdown):
        raise BuildError(f"an image has no alt text: {tag[0][:60]}")
    return IMAGE.sub(_embed, markdown)


def _embed(image: re.Match[str]) -> str:
    alt = " ".join(image["alt"].split())
    if not alt:
        raise BuildError(f"an image has no alt text: {image[0]}")
    # A data address, because JupyterLab does not show an SVG that is attached to a cell.
    address = _draw(image["address"])
    # Dollars are escaped, or the notebook would look for mathematics in the alt text.
    alt = html.escape(alt).replace("$", "&#36;")
    return f'<img alt="{alt}" src="{address}">'


def _draw(address: str) -> str:
    kind, _, name = address.partition(":")
    if kind not in ("figure", "diagram"):
        raise BuildError(f"the image {address} must be figure:MODULE.FUNCTION or diagram:BOX,BOX")
    try:
        if kind == "diagram":
            lit = [box.strip() for box in name.split(",") if box.strip()]
            return importlib.import_module("figures").diagram(lit=lit).data_uri
        module, _, function = name.rpartition(".")
        return getattr(importlib.import_module(f"figures.lessons.{module}"), function)().data_uri
    except (ImportError, AttributeError, KeyError, ValueError) as error:
        raise BuildError(f"cannot draw {address}: {error}") from error
