"""An IPython extension for the time before a lesson's set-up cell has run, as after a restart.

`decoder-course start` loads it into each kernel. `course.begin` then replaces its handler.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

NOT_SET_UP = (
    "`{}` is not defined, because the set-up cell has not run since the kernel started. "
    "Choose Run > Run All Above Selected Cell, then run this cell again."
)


def load_ipython_extension(shell: Any) -> None:
    """A notebook that is not a lesson keeps its usual errors."""
    with suppress(OSError):
        if b'"decoder_course"' in Path(os.environ.get("JPY_SESSION_NAME", "")).read_bytes():
            shell.set_custom_exc((NameError,), _say_what_to_run)


def _say_what_to_run(shell: Any, kind: type, error: NameError, trace: Any, **options: Any) -> None:
    if error.name:
        print(NOT_SET_UP.format(error.name))
    else:
        shell.showtraceback((kind, error, trace), **options)
