"""A helper file is found beside its notebook, however the two were handed in."""

import pytest

from tests.support import classroom
from tests.support.classroom import FILE, starting_with, write, zipped

NOTEBOOK = classroom.answering(
    padding_mask="from helpers import ONE\n" + starting_with("padding_mask", "assert ONE == 1")
)[FILE]
HELPER, OLD_HELPER = b"ONE = 1", b"ONE = 0"


@pytest.mark.slow
def test_every_layout(tmp_path):
    moodle = "B C_{}_assignsubmission_file"
    files = {
        f"folder/{FILE}": NOTEBOOK,
        "folder/helpers.py": HELPER,
        "zipped/work.zip": zipped({f"a/b/{FILE}": NOTEBOOK, "a/b/helpers.py": HELPER}),
        "beside-a-zip/work.zip": zipped({f"a/{FILE}": NOTEBOOK}),
        "beside-a-zip/helpers.py": HELPER,
        f"canvas_11_900_{FILE}": NOTEBOOK,
        "canvas_11_901_helpers.py": HELPER,
        f"again_LATE_12_902_{FILE}": NOTEBOOK,
        "again_12_903_helpers.py": OLD_HELPER,
        "again_LATE_12_1004_helpers-1.py": HELPER,
        f"anon_aB3xZ_905_{FILE}": NOTEBOOK,
        "anon_aB3xZ_906_helpers.py": HELPER,
        f"{moodle.format(7)}/{FILE}": NOTEBOOK,
        f"{moodle.format(7)}/helpers.py": HELPER,
        f"{moodle.format(8)}_{FILE}": NOTEBOOK,
        f"{moodle.format(8)}_helpers.py": HELPER,
        f"forgot/{FILE}": NOTEBOOK,
    }

    def scores():
        write(tmp_path, {"in.zip": zipped(files)})
        results = classroom.grade(tmp_path / "in.zip", tmp_path / "out", workers=1)
        return {student: result.score for student, result in results.items()}

    first = scores()
    assert first.pop("forgot") == 8 and list(first.values()) == [10] * 8
    files["folder/helpers.py"] = OLD_HELPER
    assert scores()["folder"] == 8
