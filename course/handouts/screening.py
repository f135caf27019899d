"""What must not be handed out. nbgrader trusts a lesson's markers, and copies all beside it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from autograder.grading.scheme import RUBRIC, Scheme
from autograder.grading.uploads import LITTER, MOST_IN_OWN, from_file, unpacked
from autograder.notebooks import Notebook, UnreadableNotebook, read_notebook
from autograder.roots import FOLDER
from course import material

REGIONS = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
MARKER = re.compile(rf"(?:BEGIN|END) (?:{'|'.join(REGIONS)})")
SOLUTION = re.compile(r"(?s)BEGIN SOLUTION[^\n]*\n(.*?)[^\n]*END SOLUTION")
BACKUP = re.compile(r"(?i).*\.(bak|backup|orig|old|sw[op]|tmp)\d*|#.*#|backups?(\..*)?")
NAMED_AS_ANSWERS = re.compile(r"(?i)(?<![a-z])(solutions?|solved|answers?|rubrics?)(?![a-z])")
EXPORTS = (".py", ".md", ".qmd", ".rmd", ".rst", ".html", ".pdf", ".tex", ".zip")
SHORTEST_CODE, SHORTEST_PROSE = 30, 40  # characters; anything shorter turns up by chance


class Screen:
    """The model answers of some lessons: the instructor's, and the course's own."""

    def __init__(self, schemes: list[Scheme]) -> None:
        self.lessons = [scheme.name for scheme in schemes]
        self.private = {data for scheme in schemes for data in scheme.private.values() if data}
        self.code: dict[frozenset[str], str] = {}
        self.prose: dict[str, str] = {}
        for scheme in schemes:
            public = []
            if scheme.name in material.lesson_names():
                public = [c.source for c in read_notebook(material.lesson_path(scheme.name)).cells]
                self._learn(Scheme(material.solution_path(scheme.name)), public)
            self._learn(scheme, public)

    def faults(self, source: Notebook, released: Notebook) -> Iterator[str]:
        """Each way in which a notebook that nbgrader has released gives something away."""
        for cell in source.cells:
            called = _called(cell.grade_id, cell.source)
            for region in REGIONS:
                if cell.source.count(f"BEGIN {region}") != cell.source.count(f"END {region}"):
                    yield f"{called} has lost a BEGIN {region} or an END {region}."
        for cell in released.cells:
            called = _called(cell.grade_id, cell.source)
            if marker := MARKER.search(cell.source):
                yield f"{called} would keep its {marker[0]} region. See nbgrader_config.py."
            elif cell.role in ("answer", "written") and not cell.grade_id:
                yield f"{called} is an answer, but is no longer marked as one for nbgrader."
            elif cell.role == "written" and not cell.is_task and RUBRIC.search(cell.source):
                yield f"{called} has its rubric outside BEGIN SOLUTION and END SOLUTION."
            elif name := self._answer_in(cell.source):
                advice = " To give code away on purpose, end a line of it with `# given`."
                yield (
                    f"{called} would show the answer to {name}, which belongs in an answer cell, "
                    f"between BEGIN SOLUTION and END SOLUTION.{advice * (cell.kind == 'code')}"
                )

    def objection(self, name: str, path: Path, root: Path) -> str:
        """Why a file that lies beside a lesson, under that name, stays at home, if it must."""
        if (root / FOLDER).resolve() in path.resolve().parents:
            return f"it is in {FOLDER}/"
        for upload in unpacked([from_file(path, tuple(name.split("/")))]):
            if reason := self._objection_to_name(upload.path):
                return reason
            with suppress(UnreadableNotebook):
                if (data := upload.read(MOST_IN_OWN)) in self.private:
                    return f"it is a copy of a file in {FOLDER}/"
                text = data.decode("utf-8", "replace")
                if MARKER.search(text) or self._answer_in(text):
                    return "it holds a model answer"
                continue
            return "it cannot be read"
        return ""

    def _objection_to_name(self, names: tuple[str, ...]) -> str:
        last = PurePosixPath(names[-1].lower())
        if ".ipynb" in last.name:
            return "it is another notebook"
        if last.suffix in EXPORTS and any(name.lower() in last.name for name in self.lessons):
            return "it may be the solved lesson in another form"
        if any(BACKUP.fullmatch(name) or LITTER.fullmatch(name) for name in names):
            return "it is a backup or a hidden file"
        if FOLDER in names[:-1] or any(map(NAMED_AS_ANSWERS.search, names)):
            return "its name suggests that it is not for students"
        return ""

    def _learn(self, scheme: Scheme, public: list[str]) -> None:
        for cell in scheme.lesson.with_role("answer"):
            for lines in map(_code_lines, SOLUTION.findall(cell.source)):
                is_public = any(lines <= _code_lines(text) for text in public)
                if len("".join(lines)) >= SHORTEST_CODE and not is_public:
                    self.code[lines] = cell.grade_id
        for name, question in scheme.questions.items():
            model = "\n".join(SOLUTION.findall(question.model_answer)) or question.model_answer
            known = _spaced(" ".join([question.asked, *public]))
            for line in map(_spaced, [*model.split("\n"), *question.rubric]):
                if len(line) >= SHORTEST_PROSE and line not in known:
                    self.prose[line] = name

    def _answer_in(self, text: str) -> str:
        """The name of an answer whose code, or a line of whose words, is in a text."""
        lines, words = _code_lines(text), _spaced(text)
        found = [name for code, name in self.code.items() if code <= lines]
        found += [name for line, name in self.prose.items() if line in words]
        return found[0] if found else ""


def _code_lines(source: str) -> frozenset[str]:
    lines = map(str.strip, source.splitlines())
    return frozenset(line for line in lines if line[:1] not in ("", "#"))


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _called(grade_id: str, source: str) -> str:
    return f"The cell {grade_id}" if grade_id else f"The cell that starts {source[:40]!r}"
