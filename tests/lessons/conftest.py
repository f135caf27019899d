"""Running a lesson's cells in this process."""

import pytest

from tests.support.notebooks import solved


@pytest.fixture
def run_cells(tmp_path, monkeypatch):
    """Run a solved lesson's code cells, all but the checks and the practice, in an empty folder.

    `edits` changes their text first, `only` picks those that hold any of its strings, and
    `names` goes on from an earlier call.
    """
    monkeypatch.chdir(tmp_path)

    def run(lesson, edits=None, only=("",), names=None):
        names = {"__name__": "__main__"} if names is None else names
        for cell in solved(lesson).cells:
            is_code = cell.cell_type == "code" and cell.metadata.decoder_course.role != "test"
            is_code &= "practise(" not in cell.source
            if is_code and any(words in cell.source for words in only):
                source = cell.source
                for old, new in (edits or {}).items():
                    source = source.replace(old, new)
                *_, last = source.splitlines()
                if last.startswith("explore_"):
                    names.setdefault("explorers", []).append(eval(last, names))
                else:
                    exec(source, names)
        return names

    return run
