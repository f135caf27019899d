"""From a source to its notebooks."""

import base64
import json
import re
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import figures
import reference
from autograder import evaluate
from autograder.catalogue import exercises
from autograder.exercises import LESSONS
from course import material
from course.building import BuildError
from course.building.answers import answer_source
from course.building.notebooks import notebooks_from
from course.building.syllabus import END, START
from course.cli import app
from reference import causal_mask

SOURCE = material.solution_path("05_masks").with_suffix(".py").read_text(encoding="utf-8")
PLACED = '# %% exercise="causal_mask"'
PAST = """# %% role="test" id="causal_mask-past" points=1
check("causal_mask", causal_mask, part="past")"""
TYPED_OUT = SOURCE.replace(
    PLACED,
    f'''# %% role="answer" id="causal_mask"
def causal_mask(
    length: int,
    past: int = 0,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """{causal_mask.__doc__}"""
    ### BEGIN SOLUTION
    return torch.full((length, past + length), -math.inf).to(device, dtype).triu(past + 1)
    ### END SOLUTION

# %% role="test" id="causal_mask-future" points=2
check("causal_mask", causal_mask, part="future")

{PAST}''',
)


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


def test_cells_that_are_typed_out_give_students_the_same_notebook(student_notebook):
    assert student_notebook(TYPED_OUT) == student_notebook(SOURCE)


def test_the_set_up_cell_first_guards_the_courses_packages(student_notebook):
    [setup] = [cell for cell in student_notebook(SOURCE)["cells"] if cell["id"] == "setup"]
    assert setup["source"][0].startswith("import decoder_course.packages  #")
    typed = SOURCE.replace("import math\n", f"{setup['source'][0]}import math\n", 1)
    assert setup in student_notebook(typed)["cells"]


def test_given_statements_stay_outside_the_solution():
    defined = {"nn", "Tensor", "split_heads", "merge_heads", "attention", "MultiHeadAttention"}
    source = answer_source(reference.MultiHeadAttention, defined)
    shown = re.sub(r"### BEGIN SOLUTION.*?### END SOLUTION", "", source, flags=re.DOTALL)
    assert "super().__init__()\n        if d_model % heads:\n            raise" in shown
    assert "self.heads" not in shown and "# given" not in source


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lessons_answer_cells_stand_in_the_listed_order_and_pass(lesson):
    cells = json.loads(material.solution_path(lesson).read_text(encoding="utf-8"))["cells"]
    names, answered = {"pieces": reference}, []
    for cell in cells:
        role, source = cell["metadata"]["decoder_course"]["role"], "".join(cell["source"])
        if role in ("setup", "answer"):
            exec(source.replace(f'pieces = begin("{lesson}")', ""), names)
        if role == "answer":
            answered.append(cell["id"])
            report = evaluate(cell["id"], names[cell["id"]])
            assert report.passed, report.message
    assert answered == [name for name, e in exercises().items() if e.lesson == lesson]


def test_an_edit_changes_the_version_and_no_other_cells_id(student_notebook):
    before = student_notebook(SOURCE)
    after = student_notebook(SOURCE.replace(PLACED, f"{PLACED}\n\n# %%\n# why?\n1 + 1"))
    added = [cell for cell in after["cells"] if cell not in before["cells"]]
    assert [cell["source"] for cell in added] == [["# why?\n", "1 + 1"]]
    assert version(after) != version(before)
    new_answer = TYPED_OUT.replace("### END SOLUTION", "# better\n    ### END SOLUTION")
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
        (f'{PAST}\n\n# %% exercise="absent"', "lists no exercise named absent"),
        (f'{PAST}\n\n# %% exercise="softmax"', "belongs to nothing"),
        (f'{PAST}\n\n# %% exercise="cross_attend"', "uses padding_mask, so a set-up cell must"),
        (f'{PAST}\n\n# %% exercise="softmax"\n1 + 1', "must stand alone"),
        (f'{PAST}\n\n# %% given="Absent"', "exports nothing named Absent"),
        (f"{PAST}\n\n# %%\npieces.split_heads", "06_multi_head is not among its prerequisites"),
        (f"{PAST}\n\n# %% [markdown]\n# ![](diagram:)", "no alt text"),
        (f'{PAST}\n\n# %% [markdown]\n# <img src="a.png">', "no alt text"),
        (f"{PAST}\n\n# %% [markdown]\n# ![A](figure:masks.absent)", "cannot draw"),
        (f"{PAST}\n\n# %% [markdown]\n# ![A](a.png)", "must be figure:"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_lesson_that_breaks_a_rule_is_refused(student_notebook, instead, cause):
    with pytest.raises(BuildError, match=cause):
        student_notebook(TYPED_OUT.replace(PAST, instead))


def with_rubric(rubric):
    lines = "".join(f"# {line}".rstrip() + "\n" for line in f"Because.\n\n{rubric}".splitlines())
    return f'{SOURCE}\n# %% [markdown] role="written" id="why"\n{lines}'


@pytest.mark.parametrize(
    "rubric",
    [
        "",
        "**Rubric.** Half each: this; that.",
        "**Rubric.**\n- Says this.\n- Says that.",
        "**Rubric.**\n\n- Says this.",
        "**Rubric.**\n" + "\n- Says this." * 5,
        "**Rubric.**\n\n- Says this.\n- Says\n  that.",
        "**Rubric.**\n\n- Says this.\n- Says that.\n\nBe kind.",
        "**Rubric.**\n\n- Says this.\n- Says that.\n\n" * 2,
    ],
    ids=["none", "prose", "no gap", "one item", "five items", "wrapped", "not last", "twice"],
)
def test_a_written_answer_must_end_in_a_list_of_what_to_tick(student_notebook, rubric):
    with pytest.raises(BuildError, match="the written answer why must end in its rubric"):
        student_notebook(with_rubric(rubric))


def test_students_see_no_rubric(student_notebook):
    notebook = student_notebook(with_rubric("**Rubric.**\n\n- Says this.\n- Says that."))
    [answer] = [each for each in notebook["cells"] if each["id"] == "why"]
    assert answer["source"] == ["YOUR ANSWER HERE"]
    assert "Rubric" not in str(notebook) and "Says th" not in str(notebook)


def test_points_for_a_part_that_does_not_exist_are_refused(student_notebook, monkeypatch):
    misspelt = replace(exercises()["causal_mask"], points={"present": 2})
    monkeypatch.setitem(exercises(), "causal_mask", misspelt)
    with pytest.raises(BuildError, match="points for 'present'"):
        student_notebook(SOURCE)


def test_a_further_lesson_may_not_use_the_pieces_of_another(tmp_path):
    source = material.solution_path("13_break_it").with_suffix(".py").read_text(encoding="utf-8")
    source += "\n# %%\npieces.KeyValueCache\n"
    with pytest.raises(BuildError, match="12_speed is not among its prerequisites"):
        notebooks_from(write(tmp_path / "solutions/13_break_it/13_break_it.py", source))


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
    readme = write(tmp_path / "README.md", f"Before\n\n{START}\nold\n{END}\n\nAfter\n")
    stale = CliRunner().invoke(app, ["build", "--check"])
    assert (stale.exit_code, material.lesson_names()) == (1, [])
    assert "lessons/05_masks/05_masks.ipynb is stale" in stale.stderr
    assert "README.md is stale" in stale.stderr
    assert CliRunner().invoke(app, ["build"]).exit_code == 0
    assert CliRunner().invoke(app, ["build", "--check"]).exit_code == 0
    row = (
        "| [05 Masks](lessons/05_masks/05_masks.ipynb) | Causal and padding masks of `-inf` | 60 |"
    )
    assert readme.read_text(encoding="utf-8").endswith(f"|\n{row}\n\n{END}\n\nAfter\n")
    assert "no such lesson" in CliRunner().invoke(app, ["build", "99_absent"]).stderr
