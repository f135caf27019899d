"""`handout` gives nothing away, `start --handout` loses nothing, and `check` knows the points."""

import base64
import json
import re
import shutil
import zipfile
from itertools import pairwise

import nbformat
import platformdirs
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from typer.testing import CliRunner

from autograder.catalogue import exercises
from autograder.grading.papers import UNTOUCHED, read_paper
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import from_file
from autograder.notebooks import read_notebook
from course import material
from course.cli import app
from course.handouts.archive import checksum
from course.handouts.notices import SKIPPED
from course.term.settings import course_at
from tests.support import private
from tests.support.notebooks import cell, insert, save, solved

LESSON, QUESTION = "05_masks", "mask-shift-and-teacher-forcing"
NOTEBOOK = f"{LESSON}/{LESSON}.ipynb"
SKIP = '["masked_softmax", "causal_mask-past"]'
PICTURE = base64.b64encode(b"a picture of the model answer").decode()


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def start(*arguments):
    return run("start", "--no-launch", *arguments)


def files(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def set_homework(root, skip=SKIP, written=3, lessons=f'["{LESSON}"]'):
    text = f"format = 1\n[homework.hw2]\nlessons = {lessons}\nskip = {skip}\nwritten = {written}\n"
    (root / "course.toml").write_text(text, encoding="utf-8")


def edit(path, change):
    notebook = nbformat.read(path, as_version=4)
    change(notebook)
    nbformat.write(notebook, path)


def reword(notebook, cell_id, old, new):
    target = cell(notebook, cell_id)
    assert old in target.source
    target.source = target.source.replace(old, new, 1)


def hand_out(root):
    done = run("handout", "hw2", "--course", root)
    assert done.exit_code == 0, done.output
    return root / "handouts" / "hw2.zip"


def sources(path):
    return [each.source for each in read_notebook(path).cells]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "NLP [2026]"
    start(root, "--instructor")
    set_homework(root)
    return root


@pytest.fixture
def source(root):
    return root / "source" / NOTEBOOK


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "mine"


def test_the_zip_carries_the_points_and_touches_nothing_else(root, monkeypatch):
    monkeypatch.chdir(root / "source")
    before, said = files(root), run("handout", "HW2").stdout
    assert "worth 9 points" in said and "decoder-course start --handout hw2.zip" in said
    first = (path := root / "handouts/hw2.zip").read_bytes()
    assert files(root) == before | {"handouts/hw2.zip": first}
    assert list(unzipped(path)) == ["handout.json", NOTEBOOK]

    notebook = nbformat.reads(unzipped(path)[NOTEBOOK].decode(), as_version=4)
    nbformat.validate(notebook)
    course = course_at(root)
    [scheme] = course.schemes(homework := course.homework("hw2"))
    marks = [c.metadata.nbgrader for c in notebook.cells if "nbgrader" in c.metadata]
    assert {m.grade_id: m.points for m in marks if m.grade} == homework.points(scheme)
    assert "worth 9 points" in notebook.cells[0].source
    heading = next(c for c in notebook.cells if "## Exercise 4" in c.source)
    for name, below in [("masked_softmax", heading), ("past", cell(notebook, "causal_mask-past"))]:
        above = notebook.cells[notebook.cells.index(below) - 1]
        assert "Not for marks" in above.source and name in above.source
    assert hand_out(root).read_bytes() == first


def test_every_skipped_exercise_has_its_notice_above_its_heading(root):
    lessons = material.lesson_names()
    set_homework(root, json.dumps(list(exercises())), lessons=json.dumps(lessons))
    contents, below = unzipped(hand_out(root)), {}
    for lesson in lessons:
        cells = nbformat.reads(contents[f"{lesson}/{lesson}.ipynb"].decode(), as_version=4).cells
        below |= {above.source: each.source for above, each in pairwise(cells)}
    for name in exercises():
        notice = SKIPPED.format(f"this exercise, `{name}`")
        assert re.search(rf"(?m)^## Exercise \d: .*`{name}`", below[notice]), name


def test_every_lesson_is_handed_out_as_it_was_built(root, mine):
    set_homework(root, "[]", lessons=json.dumps(material.lesson_names()))
    assert start(mine, "--handout", hand_out(root)).exit_code == 0
    for name, path in material.notebooks_in(mine).items():
        handed_out, built = read_notebook(path), read_notebook(material.lesson_path(name))
        assert [(c.id, c.source) for c in handed_out.cells[1:]] == [
            (c.id, c.source) for c in built.cells
        ]
        assert handed_out.version == built.version


@pytest.mark.parametrize("skip", [SKIP, f'["{QUESTION}"]'])
def test_the_grader_finds_no_damage_and_no_answer_in_a_handout(root, source, mine, skip):
    def instructors_own(notebook):
        asked = notebook.cells[notebook.cells.index(cell(notebook, QUESTION)) - 1]
        asked.source += "\n\nAnswer in English or Hindi."
        notebook.cells.append(new_markdown_cell("Office hours are on Friday."))

    edit(source, instructors_own)
    set_homework(root, skip)
    start(mine, "--handout", hand_out(root))
    result = read_paper("a", [from_file(mine / NOTEBOOK)], Scheme(source), []).result
    assert (result.notes, result.flags, result.written[0].text) == ([], [UNTOUCHED], "")


def test_only_an_earlier_handout_is_replaced(root, tmp_path):
    ours = unzipped(hand_out(root))
    (tmp_path / "notes.txt").write_bytes(b"mine")
    others = [zipped(tmp_path / "a.zip", {"a": b""}), zipped(tmp_path / "b.zip", ours | {"b": b""})]
    before = files(tmp_path)
    for out in [*others, tmp_path / "notes.txt", tmp_path, root / "source" / LESSON / "new.zip"]:
        done = run("handout", "hw2", "--course", root, "--out", out)
        assert done.exit_code == 1 and "--out" in done.stderr
    assert files(tmp_path) == before
    set_homework(root, written=5)
    assert unzipped(hand_out(root)) != ours


def test_nothing_secret_is_in_the_zip(tmp_path):
    root = private.course_root(tmp_path / "root")
    set_homework(root)
    home, source = root / "source" / LESSON, root / "source" / NOTEBOOK

    def with_secrets(notebook):
        model = cell(notebook, QUESTION)
        model.source += "\n\n![](attachment:model.png)"
        model.attachments = {"model.png": {"image/png": PICTURE}}
        hidden = "\n### BEGIN HIDDEN TESTS\nassert 'SECRET test'\n### END HIDDEN TESTS"
        cell(notebook, "padding_mask-keys").source += hidden
        cell(notebook, "causal_mask").outputs = [new_output("stream", text="SECRET output")]
        cell(notebook, "causal_mask").metadata.history = "SECRET text"
        notebook.metadata.widgets = {"state": "SECRET state"}
        scheme = "Draw it.\n=== BEGIN MARK SCHEME ===\nSECRET scheme\n=== END MARK SCHEME ==="
        marks = {"grade": False, "solution": False, "locked": True, "task": True, "points": 1}
        marks |= {"grade_id": "draw", "schema_version": 3}
        notebook.cells.append(new_markdown_cell(scheme, metadata={"nbgrader": marks}))

    edit(source, with_secrets)
    answer = cell(solved(LESSON), "causal_mask").source.replace("SOLUTION", "")
    beside = {
        f"{LESSON}.py": material.solution_path(LESSON).with_suffix(".py").read_bytes(),
        f"{LESSON}.pdf": b"SECRET",
        f"{LESSON}.ipynb.bak": source.read_bytes(),
        "Copy.ipynb": source.read_bytes(),
        "renamed.json": source.read_bytes(),
        "my_transformer.py": answer.encode(),
        "cases.py": (root / "private/masks.py").read_bytes(),
        "Solutions.docx": b"SECRET",
        "notes.txt~": b"SECRET",
        "data.csv.orig": b"SECRET",
    }
    for name, data in (beside | {"data.csv": b"1,2", "figures/a.svg": b"<svg/>"}).items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(data)
    (root / "private/key.csv").write_bytes(b"SECRET")
    (home / "link.csv").symlink_to(root / "private/key.csv")
    zipped(home / "all.zip", {"a.txt": source.read_bytes()})

    said = run("handout", "hw2", "--course", root).stdout
    assert all(f"{name}: it" in said for name in [*beside, "link.csv", "all.zip"])
    contents = unzipped(path := root / "handouts/hw2.zip")
    given = {f"{LESSON}/data.csv", f"{LESSON}/figures/a.svg"}
    assert set(contents) == {"handout.json", NOTEBOOK, *given}
    question = Scheme(source).questions[QUESTION]
    secrets = ["SECRET", "BEGIN ", "Rubric", PICTURE, *private.SECRETS, *question.rubric]
    secrets += [line for line in question.model_answer.split("\n") if line]
    everything = b"".join([path.read_bytes(), *contents.values()])
    assert [secret for secret in secrets if secret.encode() in everything] == []


def unmark(notebook, cell_id):
    del cell(notebook, cell_id).metadata["nbgrader"]


def lose_one_pair(notebook):
    for marker in ("### BEGIN SOLUTION", "### END SOLUTION"):
        reword(notebook, "MultiHeadAttention", marker, "")


def paste_the_model_answer(notebook):
    notebook.cells.append(new_markdown_cell(cell(notebook, "why-several-heads").source))


def leave_the_rubric_outside(notebook):
    reword(notebook, "why-several-heads", "", "BEGIN SOLUTION\n")
    reword(notebook, "why-several-heads", "**Rubric", "END SOLUTION\n\n**Rubric")


@pytest.mark.parametrize(
    ("slip", "says"),
    [
        (lambda n: reword(n, "MultiHeadAttention", "BEGIN SOLUTION", ""), "has lost a BEGIN"),
        (lambda n: reword(n, "split_heads", "END SOLUTION", ""), "No end solution"),
        (lose_one_pair, "would show the answer to MultiHeadAttention"),
        (lambda n: unmark(n, "split_heads"), "non-solution cell"),
        (lambda n: unmark(n, "why-several-heads"), "no longer marked"),
        (paste_the_model_answer, "would show the answer to why-several-heads"),
        (leave_the_rubric_outside, "rubric outside"),
        (lambda n: reword(n, "split_heads-split", "", "# BEGIN HIDDEN TESTS\n"), "No end hidden"),
    ],
)
def test_a_slip_that_would_leak_is_refused(root, slip, says):
    set_homework(root, "[]", lessons='["06"]')
    edit(root / "source/06_multi_head/06_multi_head.ipynb", slip)
    done = run("handout", "hw2", "--course", root)
    assert done.exit_code == 1 and says in done.stderr and "Traceback" not in done.stderr
    assert not (root / "handouts").exists()


def test_an_answer_with_no_markers_is_stubbed_whole(root, source, mine):
    edit(source, lambda n: [reword(n, "causal_mask", "SOLUTION", "") for _ in range(2)])
    start(mine, "--handout", hand_out(root))
    stub = cell(nbformat.read(mine / NOTEBOOK, as_version=4), "causal_mask").source
    assert stub == "# YOUR CODE HERE\nraise NotImplementedError()"


@pytest.mark.parametrize(
    ("line", "says"),
    [("c.ClearSolutions.enabled = False", "would keep its BEGIN SOLUTION"), ("1/0", "Cannot use")],
)
def test_a_config_that_would_leak_or_is_broken_is_refused(root, line, says):
    with (root / "nbgrader_config.py").open("a", encoding="utf-8") as config:
        config.write(line)
    assert says in run("handout", "hw2", "--course", root).stderr


def test_the_roots_config_applies_and_old_notebooks_give_the_same_bytes(root, source):
    def without_ids(path, notebook):
        document = json.loads(nbformat.writes(notebook)) | {"nbformat_minor": 4}
        document["cells"] = [{k: v for k, v in c.items() if k != "id"} for c in document["cells"]]
        path.write_text(json.dumps(document), encoding="utf-8")

    without_ids(source, nbformat.read(source, as_version=4))
    without_ids(root / "head.ipynb", nbformat.v4.new_notebook(cells=[new_markdown_cell("CS 101")]))
    with (root / "nbgrader_config.py").open("a", encoding="utf-8") as config:
        config.write('c.IncludeHeaderFooter.header = "head.ipynb"')
    first = hand_out(root).read_bytes()
    assert b"CS 101" in unzipped(hand_out(root))[NOTEBOOK]
    assert hand_out(root).read_bytes() == first


def worked_ahead(mine):
    notebook = insert(solved(LESSON), "mine()", after="causal_mask")
    cell(notebook, QUESTION).source = "Because of exp(0)."
    return save(notebook, mine)


@pytest.mark.parametrize("new_ids", [False, True], ids=["Jupyter", "an editor that replaces ids"])
def test_work_done_ahead_survives_a_handout_and_its_correction(root, source, mine, new_ids):
    path = worked_ahead(mine)
    work, old = sources(path), path.read_bytes()
    edit(source, lambda n: n.cells[0].update(source="# Masks, due on Monday"))
    assert "Updated" in start(mine, "--handout", hand_out(root)).stdout
    assert [s for s in sources(path) if s[:4] != "> **"] == ["# Masks, due on Monday", *work[1:]]
    assert (path.parent / f"before-update/{LESSON}-1.ipynb").read_bytes() == old

    before = files(mine)
    assert "already" in start(mine, "--handout", hand_out(root)).stdout
    assert files(mine) == before

    if new_ids:
        edit(path, lambda n: [c.update(id=f"c{i}") for i, c in enumerate(n.cells)])
    edit(source, lambda n: n.cells[0].update(source="# Masks, due on Friday"))
    set_homework(root, "[]")
    start(mine, "--handout", hand_out(root))
    notice, *rest = sources(path)
    kept = ["# Masks, due on Monday"] * new_ids  # without its id, it could be the student's own
    assert "13 points" in notice and rest == ["# Masks, due on Friday", *kept, *work[1:]]
    nbformat.validate(nbformat.read(path, as_version=4))


@pytest.mark.parametrize("lost", ["nothing", "the metadata", "the notices"])
def test_an_update_leaves_a_handout_alone(root, source, mine, lost):
    def of_another_release(notebook):
        notebook.metadata.decoder_course.version = "0123456789"
        notebook.cells[0].source = "# The instructor's words"

    def lose(notebook):
        if lost == "the metadata":
            del notebook.metadata["decoder_course"]
        if lost == "the notices":
            notebook.cells = [c for c in notebook.cells if c.source[:4] != "> **"]

    edit(source, of_another_release)
    start(mine, "--handout", hand_out(root))
    edit(mine / NOTEBOOK, lose)
    before = files(mine)
    assert "another version" not in start(mine).stdout + start(mine, "--update").stdout
    after = files(mine)
    if lost == "the metadata":  # and with it the list of what is not for marks
        assert b"not for marks" in before.pop(material.START_PAGE)
        assert b"not for marks" not in after.pop(material.START_PAGE)
    assert after == before


def test_a_students_own_file_is_never_overwritten(root, source, mine):
    def hand_out_files(data):
        for name in ("own.csv", "given.csv", "edited.csv"):
            (source.parent / name).write_bytes(data)
        return start(mine, "--handout", hand_out(root)).stdout

    home = worked_ahead(mine).parent
    (home / "own.csv").write_bytes(b"mine")
    assert "own.csv was kept" in hand_out_files(b"first")
    (home / "edited.csv").write_bytes(b"mine too")
    for _ in range(2):
        hand_out_files(b"second")
        assert {path.stem: path.read_bytes() for path in home.glob("*.csv")} == {
            "own": b"mine",
            "own_handout_1": b"first",
            "own_handout_2": b"second",
            "given": b"second",
            "edited": b"mine too",
            "edited_handout_1": b"second",
        }


def test_a_bad_zip_is_refused_and_changes_nothing(root, mine, tmp_path):
    whole, ours = hand_out(root).read_bytes(), unzipped(hand_out(root))

    def listing(more, **about):
        manifest = json.loads(ours["handout.json"])
        manifest["decoder_course"]["files"] |= {name: checksum(more[name]) for name in more}
        manifest["decoder_course"] |= about
        return ours | more | {"handout.json": json.dumps(manifest)}

    bad = [
        (whole[:-99], "cut off"),
        (whole[:999] + bytes(99) + whole[1098:], "Download it again"),
        (ours[NOTEBOOK], "not a zip"),
        ({NOTEBOOK: ours[NOTEBOOK]}, "not a handout"),
        (ours | {"handout.json": b"[]"}, "not a handout"),
        (ours | {"handout.json": b"{"}, "damaged"),
        (ours | {NOTEBOOK: b"{}"}, "was changed"),
        (listing({}, format=2), "later release"),
        (listing({f"{LESSON}/../../out.txt": b""}), "leads out"),
        (listing({f"{LESSON}\\..\\..\\out.txt": b""}), "leads out"),
        (listing({"other/data.csv": b""}), "lacks a notebook"),
        (listing({NOTEBOOK: b"{}"}), "cannot be read"),
        (listing({NOTEBOOK: material.lesson_path(LESSON).read_bytes()}), "what it is worth"),
    ]
    worked_ahead(mine)
    for content, says in bad:
        path = tmp_path / "bad.zip"
        path.write_bytes(content) if isinstance(content, bytes) else zipped(path, content)
        before, done = files(tmp_path), start(mine, "--handout", path)
        assert done.exit_code == 1 and says in done.stderr, says
        assert files(tmp_path) == before
    assert "No such file" in start(mine, "--handout", tmp_path / "none.zip").stderr


def test_a_damaged_notebook_of_the_students_stops_the_merge(root, mine):
    worked_ahead(mine).write_bytes(b'{"cells": [')
    before, done = files(mine), start(mine, "--handout", hand_out(root))
    assert done.exit_code == 1 and "move it out of the way" in done.stderr
    assert files(mine) == before


@pytest.mark.parametrize("typed", ["hw2", "hw2.zip", "again.zip"])
def test_a_handout_that_was_unpacked_works(root, mine, tmp_path, typed):
    shutil.unpack_archive(hand_out(root), tmp_path / "hw2")
    (tmp_path / "hw2/.DS_Store").touch()
    shutil.make_archive(tmp_path / "again", "zip", tmp_path, "hw2")
    assert start(mine, "--handout", tmp_path / typed).exit_code == 0
    assert list(material.notebooks_in(mine)) == material.lesson_names()
    assert (mine / NOTEBOOK).read_bytes() == unzipped(hand_out(root))[NOTEBOOK]


def test_a_handout_in_the_wrong_place_says_what_to_type(root, tmp_path):
    shutil.unpack_archive(path := hand_out(root), tmp_path / "hw2")
    before = files(tmp_path)
    for typed in (path, tmp_path / "hw2", tmp_path / "hw2.zip"):
        assert f'start --handout "{typed}"' in start(typed).stderr
    assert "for students" in start(root, "--instructor", "--handout", path).stderr
    assert files(tmp_path) == before


@pytest.mark.parametrize("inside", ["", LESSON])
def test_typed_inside_the_course_it_makes_no_second_one(root, mine, monkeypatch, inside):
    start(mine)
    monkeypatch.chdir(mine / inside)
    assert "Updated" in start("--handout", hand_out(root)).stdout
    assert not (mine / inside / "my-course").exists()


@pytest.mark.slow
def test_check_shows_the_homeworks_points_on_an_edited_lesson(mine, tmp_path):
    root = private.course_root(tmp_path / "root")
    set_homework(root)

    def instructors_own(notebook):
        notebook.cells[0].source = "# The instructor's words"
        notebook.cells.remove(cell(notebook, "decoder_mask-padding"))
        cell(notebook, "padding_mask-keys").metadata.nbgrader.points = 4.5
        cell(notebook, "setup").source = f"import helper\n{cell(notebook, 'setup').source}"
        notebook.cells.append(new_code_cell("helper.ONE"))

    edit(root / "source" / NOTEBOOK, instructors_own)
    (root / "source" / LESSON / "helper.py").write_bytes(b"ONE = 1")
    path = worked_ahead(mine)
    edit(path, lambda n: n.cells.remove(next(c for c in n.cells if c.source == "mine()")))
    edit(path, lambda n: cell(n, "masked_softmax").update(source="def masked_softmax(*a): pass"))
    start(mine, "--handout", hand_out(root))
    said = run("check", path).stdout
    for words in [
        "05_masks: 7.5 of 12.5 points in hw2",
        "✓ padding_mask-keys: 4.5 of 4.5",
        "causal_mask-past: not for marks (it passes)",
        "masked_softmax-weights: not for marks (it does not pass)",
        f"{QUESTION}: for a person to mark, worth 3 points",
        "Only your instructor can check: window_mask-values (2 points).",
    ]:
        assert words in said
    for words in ["decoder_mask-padding", "edited", "Flagged", "Hand in these"]:
        assert words not in said


@pytest.mark.slow
def test_progress_asks_only_for_what_is_for_marks(root, mine):
    skip = '["last_position", "dot_products-batches"]'
    set_homework(root, skip, lessons='["00"]')
    matrices = "def dot_products(a, b):\n    assert a.ndim == 2\n    return a @ b.T"
    notebook = solved("00_tour", dot_products=matrices, last_position="def last_position(x): pass")
    path = save(notebook, mine)
    start(mine, "--handout", hand_out(root))
    assert "✗" not in run("check", path).stdout
    said = run("check", mine).stdout
    assert "3 of 3  – ● ● ●\n    Not for marks: last_position." in said
    assert f"3 of {len(exercises()) - 1} exercises" in said and "Next: write tokenize" in said
