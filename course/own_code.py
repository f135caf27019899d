"""`--code FILE`: a model that runs on an exported file's pieces, with nothing standing in."""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from autograder.catalogue import exercises
from autograder.linking import originals, parts_of
from autograder.rebind import rebind
from decoder_course import HOME

NOT_OWN = re.compile(r"From the course's reference: ([^.]*)\.")  # in the file's docstring
GIVEN_IN = {"Llama": "19_llama"}  # the one whole model that is no exercise
MODULE = "exported_answers"
EXPORT_AGAIN = "Run `decoder-course export --force` again."


class OwnCode:
    """The file's pieces, as attributes."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise ValueError(f"There is no file {path}. `decoder-course export` writes one.")
        self.path = path
        module = sys.modules[MODULE] = ModuleType(MODULE)  # a dataclass looks for its module there
        self.names = vars(module)
        with self.faults_reported():
            exec(compile(path.read_bytes(), str(path), "exec"), self.names)

    def __getattr__(self, name: str) -> Any:
        if name not in self.names:
            lesson = GIVEN_IN.get(name) or lesson_of(name)
            advice = f"Finish lesson {lesson}, and save it. " if lesson else ""
            raise MissingPieceError(f"{self.path} has no `{name}`. {advice}{EXPORT_AGAIN}")
        return self.names[name]

    def built_on(self, given: type) -> type:
        """A class of the reference that the file does not hold, made of the file's pieces."""
        parts = parts_of(given) & originals().keys()
        return rebind(given, {name: getattr(self, name) for name in sorted(parts)})

    def describe(self, trial: Callable[[], object]) -> list[str]:
        """Run a trial, and say whose pieces it passed through."""
        ran: dict[str, None] = {}

        def note(frame: FrameType, event: str, _: object) -> None:
            if event == "call" and frame.f_code.co_filename == str(self.path):
                ran[frame.f_code.co_qualname.partition(".")[0]] = None

        before = sys.getprofile()
        sys.setprofile(note)
        try:
            with self.faults_reported(anywhere=True):
                trial()
        except FloatingPointError as error:
            suspects = ", ".join(
                name for name in ran if lesson_of(name) and name != "stream_decode"
            )
            raise ValueError(f"{error} One of these pieces makes them: {suspects}.") from error
        finally:
            sys.setprofile(before)
        listed = NOT_OWN.search(self.names.get("__doc__") or "")
        not_own = re.findall(r"\w+", listed[1]) if listed else []
        used = [name for name in self.names if name in ran]
        groups = {
            "Your pieces": [name for name in used if name not in not_own and lesson_of(name)],
            "The reference's, in place of yours": [
                n for n in used if n in not_own and lesson_of(n)
            ],
            "Given by the course": [n for n in used if n in not_own and not lesson_of(n)],
        }
        lines = [f"{title}: {', '.join(names)}." for title, names in groups.items() if names]
        return [f"Running {self.path}. The course's own loop picks each token.", *lines]

    @contextmanager
    def faults_reported(self, anywhere: bool = False) -> Iterator[None]:
        """Make an error in the file's code, or `anywhere`, a ValueError that names the line."""
        try:
            yield
        except MissingPieceError:
            raise
        except SyntaxError as error:
            raise ValueError(f"Line {error.lineno} of {self.path}: {error.msg}.") from error
        except Exception as error:
            # Their `stream_decode` calls our loop, so the last frame of either says whose it is.
            places = (str(self.path), str(HOME / "decoder_models"))
            frames = traceback.extract_tb(error.__traceback__)
            inside = [frame for frame in frames if frame.filename.startswith(places)]
            is_theirs = bool(inside) and inside[-1].filename == str(self.path)
            if not is_theirs and (not anywhere or isinstance(error, FloatingPointError)):
                raise
            where = f"Line {inside[-1].lineno} of {self.path}" if is_theirs else f"With {self.path}"
            if isinstance(error, NameError):
                raise ValueError(
                    f"{where} needs `{error.name}`, which the file lacks. {EXPORT_AGAIN}"
                ) from error
            raise ValueError(f"{where}: {type(error).__name__}: {error}") from error


@contextmanager
def own_code(path: Path) -> Iterator[OwnCode]:
    """The file's pieces. Meanwhile an error in their code names its line."""
    code = OwnCode(path)
    with code.faults_reported():
        yield code


class MissingPieceError(ValueError):
    """A piece that the file does not define."""


def lesson_of(piece: str) -> str | None:
    """The lesson that has this piece as an exercise."""
    return exercises()[piece].lesson if piece in exercises() else None
