"""An answer as a student types it: source whose lines the checker can read."""

import linecache
import math
import re
import textwrap

import torch

import reference
from autograder.catalogue import exercises


def written(source, exercise=None):
    """The last exercise that `source` defines, and its piece. It may use the reference's."""
    source = _cell(source)
    filename = f"<written {hash(source)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    scope = {name: getattr(reference, name) for name in reference.__all__}
    scope |= {"__name__": "written", "math": math, "torch": torch, "nn": torch.nn}
    exec(compile(source, filename, "exec"), scope)
    defined = re.findall(r"^(?:def|class) (\w+)", source, re.MULTILINE)
    name = exercise or [name for name in defined if name in exercises()][-1]
    return name, scope[name]


def marked_line(source):
    """The number of the line that ends in `# here`."""
    return next(n for n, line in enumerate(_cell(source).splitlines(), 1) if "# here" in line)


def _cell(source):
    return textwrap.dedent(source).lstrip("\n")
