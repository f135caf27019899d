"""From a source to its notebooks."""

import base64
import json
import re
import shutil

import pytest
from typer.testing import CliRunner

import figures
from course import material
from course.building import BuildError
from course.building.notebooks import notebooks_from
from course.cli import app

SOURCE = material.solution_path("05_masks").with_suffix(".py").read_text(encoding="utf-8")
PAST = """# %% role="test" id="causal_mask-past" points=1
check("causal_mask", causal_mask, part="past")"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture
def student_notebook(tmp_path):
    def build(source):
        built = notebooks_from(write(tmp_path / "solutions/05_masks/05_masks.py", source))
        return json.loads(built[tmp_path / "lessons/05_masks/05_masks.ipynb"])

    return build


def version(notebook):
    return notebook["metadata"]["decoder_course"]["version"]


def test_headers_become_nbgraders_metadata(student_notebook):
    cells = {cell["id"]: cell for cell in student_notebook(SOURCE)["cells"]}
    test = cells["causal_mask-past"]["metadata"]
    assert test["nbgrader"].items() >= {"grade": True, "locked": True, "points": 1}.items()
    assert (test["editable"], test["decoder_course"]) == (False, {"role": "test"})
    assert cells["causal_mask"]["source"][-1] == "    raise NotImplementedError()"


def test_an_edit_changes_the_version_and_no_other_cells_id(student_notebook):
    before = student_notebook(SOURCE)
    after = student_notebook(SOURCE.replace(PAST, f"{PAST}\n\n# %%\n# why?\n1 + 1"))
    added = [cell for cell in after["cells"] if cell not in before["cells"]]
    assert [cell["source"] for cell in added] == [["# why?\n", "1 + 1"]]
    assert version(after) != version(before)
    new_answer = SOURCE.replace("### END SOLUTION", "# better\n    ### END SOLUTION")
    assert version(student_notebook(new_answer)) == version(before)


@pytest.mark.parametrize(
    ("instead", "cause"),
    [
        ("", 'no cell with role="test" id="causal_mask-past"'),
        (f"{PAST}\n\n{PAST}", "two cells have the id"),
        (PAST.replace('part="past"', 'part="future"'), "must hold no code but"),
        (f"{PAST}\nFalse", "must hold no code but"),
        (PAST.replace("-past", "-present"), "belongs to nothing"),
        (PAST.replace("points", "pionts"), "pionts"),
        (PAST.replace('"test"', '"exam"'), "the roles are"),
        (f"{PAST}\n\n# %% [markdown]\n# ![](diagram:)", "no alt text"),
        (f'{PAST}\n\n# %% [markdown]\n# <img src="a.png">', "no alt text"),
        (f"{PAST}\n\n# %% [markdown]\n# ![A](figure:masks.absent)", "cannot draw"),
        (f"{PAST}\n\n# %% [markdown]\n# ![A](a.png)", "must be figure:"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_lesson_that_breaks_a_rule_is_refused(student_notebook, instead, cause):
    with pytest.raises(BuildError, match=cause):
        student_notebook(SOURCE.replace(PAST, instead))


def test_a_lecture_keeps_its_metadata_and_gets_its_figures(tmp_path):
    source = '# %% [markdown] tags=["wide"]\n# ![The "head"](diagram:linear,softmax)\n'
    [text] = notebooks_from(write(tmp_path / "lectures/head.py", source)).values()
    [cell] = json.loads(text)["cells"]
    assert cell["metadata"] == {"tags": ["wide"]}
    image = re.fullmatch(r'<img alt="The &quot;head&quot;" src=".*base64,(.*)">', cell["source"][0])
    assert base64.b64decode(image[1]).decode() == figures.diagram(lit=["linear", "softmax"]).svg


def test_check_fails_on_a_stale_notebook_and_writes_nothing(tmp_path, monkeypatch):
    shutil.copy(material.ROOT / "nbgrader_config.py", tmp_path)
    monkeypatch.setattr(material, "ROOT", tmp_path)
    write(tmp_path / "solutions/05_masks/05_masks.py", SOURCE)
    stale = CliRunner().invoke(app, ["build", "--check"])
    assert (stale.exit_code, material.lesson_names()) == (1, [])
    assert "lessons/05_masks/05_masks.ipynb is stale" in stale.stderr
    assert CliRunner().invoke(app, ["build"]).exit_code == 0
    assert CliRunner().invoke(app, ["build", "--check"]).exit_code == 0
    assert "no such lesson" in CliRunner().invoke(app, ["build", "99_absent"]).stderr
