"""nbgrader's own pages show a student's HTML as text, and the lesson's as it is.

Only the marker's page shows model answers, and nothing of them is released.
"""

import base64
import shutil
import sqlite3
from contextlib import closing

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output, new_raw_cell

from course import material
from decoder_course.harmless import disarm
from tests.support.classroom import LESSON, WRITTEN
from tests.support.notebooks import cell, nbgrader, save, solved
from tests.support.voila import jupyterlab, watched_page

PROSE = """<script>document.title = 'planted'</script> <b id="planted">bold</b>

# <i id="planted">a</i> &lt;i id="planted"&gt;

[a](//planted.invalid) ![a](//planted.invalid/a) ![a](attachment:planted.png) [b]
<1@planted.invalid> https://planted.invalid <https://planted.invalid>

[b]: //planted.invalid"""
CODE = """from IPython.display import HTML, SVG, Image, Javascript, Markdown
display(HTML('<b id="planted">shown</b>'), Javascript("document.title = 'planted'"))
display(SVG('<svg id="planted"></svg>'), Markdown("[a](//planted.invalid)"))
display(Image(url="//planted.invalid/a.png"))
display({"image/png": "AAAA"}, metadata={"filenames": {"image/png": "//planted.invalid"}}, raw=True)
"""
WRONG = f"def causal_mask(length, past=0, device=None, dtype=None):\n    exec({CODE!r})\n"
WRONG += "    return torch.zeros(length, length + past)"

MODEL_ONLY = ["Teacher forcing feeds the decoder the true sentence", "Rubric", "Model answer"]


def picture(name):
    return base64.b64encode(f"the picture {name}".encode()).decode()


def pasted(*names):
    return {name: {"image/png": picture(name)} for name in names}


def assert_harmless(html):
    page = BeautifulSoup(html, "html.parser")
    assert [tag for tag in page.find_all() if "planted" in str(tag.attrs.get("id"))[:8]] == []
    assert page.select('[href*="planted.invalid"], [src*="planted.invalid"]') == []
    assert not any("planted" in script.text for script in page.find_all("script"))
    text = page.get_text().replace("\u200b", "")
    assert text.count("<script>document.title") == 4 and "![a](attachment:planted.png)" in text
    assert '<b id="planted">shown</b>' in page.select(".code_cell")[-1].select(".output")[0].text

    drawn = sum(c.source.count("<img ") for c in solved(LESSON).cells)
    assert len(page.select('.text_cell img[src^="data:image/svg"]')) == drawn > 0
    assert page.select('.code_cell img[src^="data:image/svg"]')
    reports = [report.text for report in page.select(".tex2jax_ignore")]
    assert any("✓ padding_mask" in report for report in reports)
    assert any("✗ causal_mask" in report for report in reports)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("course") / "NLP [2026] (fall)"
    shutil.copytree(material.solution_path(LESSON).parent, root / "source" / LESSON)
    shutil.copy(material.ROOT / "nbgrader_config.py", root)
    source = nbformat.read(root / "source" / LESSON / f"{LESSON}.ipynb", 4)
    model = cell(source, WRITTEN)
    model.source = f"![](attachment:my%20sketch.png) ![](attachment:lost.png) {model.source}"
    model.attachments = pasted("my sketch.png")
    save(source, root / "source")
    notebook = solved(LESSON, causal_mask=WRONG)
    cell(notebook, WRITTEN).update(source=PROSE, attachments=pasted("planted.png"))
    next(c for c in notebook.cells if "<img " in c.source).source += f"\n\n{PROSE}"
    notebook.cells += [new_markdown_cell(PROSE), new_raw_cell(PROSE), new_code_cell(CODE)]
    save(notebook, root / "submitted/ana")
    for command in ("generate_assignment", "autograde", "generate_feedback"):
        nbgrader(root, command, LESSON)
    return root


@pytest.mark.slow
def test_the_feedback_page(root):
    assert_harmless((root / "feedback/ana" / LESSON / f"{LESSON}.html").read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.browser
def test_formgraders_page(root, browser):
    with closing(sqlite3.connect(root / "gradebook.db")) as book:
        [(submission,)] = book.execute("SELECT id FROM submitted_notebook")
    with jupyterlab(root) as address, watched_page(browser) as (page, complaints):
        listed = page.request.get(address.replace("/lab?", "/formgrader/api/assignments?")).json()
        assert [(row["name"], row["num_submissions"]) for row in listed] == [(LESSON, 1)]
        response = page.goto(address.replace("/lab?", f"/formgrader/submissions/{submission}/?"))
        assert_harmless(response.text())
        assert page.title() == LESSON and "planted" not in str(complaints)

        [model] = page.locator(f'.cell:has([id="{WRITTEN}"]) + .cell .model-answer').all()
        assert all(text in model.inner_text() for text in MODEL_ONLY)
        assert model.locator("li").count() == 4
        assert model.locator("img").first.get_attribute("src").endswith(picture("my sketch.png"))
    assert folders_with_the_model_answer(root) == ["source"]


def folders_with_the_model_answer(root):
    secrets = [text.encode() for text in [*MODEL_ONLY, picture("my sketch.png")]]
    files = [*root.glob("[a-z]*/**/*.ipynb"), *root.glob("feedback/**/*.html"), *root.glob("*.db")]
    found = [file for file in files if any(secret in file.read_bytes() for secret in secrets)]
    return [file.relative_to(root).parts[0] for file in found]


@pytest.mark.slow
def test_the_model_answer_stays_in_the_source(root):
    assert folders_with_the_model_answer(root) == ["source"]


def marked(grade_id, source, *names, task=False):
    """A written answer or a task, with pictures pasted into it."""
    flags = {"grade": not task, "solution": not task, "locked": task, "task": task}
    about = {**flags, "grade_id": grade_id, "points": 1, "schema_version": 3}
    return new_markdown_cell(source, metadata={"nbgrader": about}, attachments=pasted(*names))


@pytest.mark.slow
def test_students_get_only_the_pictures_and_widgets_that_they_are_shown(tmp_path):
    partly = """![](attachment:a.png.png) ![](attachment:b%20c.png "B") ![][d] ![](attachment:both)

<img src='attachment:é.png'> <!-- ![](attachment:comment) -->

### BEGIN SOLUTION
![](attachment:a.png) ![](attachment:both) ![][defined]
### END SOLUTION

[d]: attachment:d.png
[defined]: attachment:defined"""
    shown = ["a.png.png", "b c.png", "d.png", "both", "é.png"]
    scheme = '### BEGIN MARK SCHEME\n<img src="attachment:scheme">\n### END MARK SCHEME'
    hidden = "### BEGIN HIDDEN TESTS\n![](attachment:hidden)\n### END HIDDEN TESTS"
    cells = [
        marked("whole", "![](attachment:whole)", "whole"),
        marked("partly", partly, *shown, "a.png", "comment", "defined"),
        marked("task", f"![](attachment:task)\n{scheme}", "task", "scheme", task=True),
        marked("hidden", f"### BEGIN SOLUTION\n### END SOLUTION\n{hidden}", "hidden"),
        new_markdown_cell("![](attachment:text)", attachments=pasted("text", "deleted")),
        new_code_cell("1", outputs=[new_output("display_data", {"text/plain": "the answer"})]),
    ]
    state = {"state": {"slider": {"state": {"value": "the answer"}}}}
    about = {"widgets": {"application/vnd.jupyter.widget-state+json": state}}
    (tmp_path / "source/quiz").mkdir(parents=True)
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=about)
    nbformat.write(notebook, tmp_path / "source/quiz/quiz.ipynb")
    shutil.copy(material.ROOT / "nbgrader_config.py", tmp_path)

    nbgrader(tmp_path, "generate_assignment", "quiz")
    release = nbformat.read(tmp_path / "release/quiz/quiz.ipynb", 4)
    kept = [cell.get("attachments") for cell in release.cells]
    assert kept == [None, pasted(*shown), pasted("task"), None, pasted("text"), None]
    assert "the answer" not in str(release)

    nbgrader(tmp_path, "generate_solution", "quiz", "--Execute.enabled=False")
    solution = nbformat.read(tmp_path / "solution/quiz/quiz.ipynb", 4)
    assert solution.cells[0].attachments == pasted("whole")
    assert solution.cells[2].attachments == pasted("task")


@pytest.mark.parametrize(
    "html",
    [
        '<img src="data:image/png;base64,AA" onerror="go()">',
        '<img src="//x.invalid">',
        '<div style="background:url(a.png)">',
        '<div style="POSITION:fixed">',
        '<p class="score">',
        "<<b>script>",
        "<!-- the rest of the page",
    ],
)
def test_html_from_a_cell_of_the_lesson_is_not_trusted_either(html):
    shown = new_code_cell("demo()", outputs=[new_output("display_data", {"text/html": html})])
    disarm([shown], [new_code_cell("demo()")])
    assert shown.outputs[0].data == {"text/plain": html}


def test_the_lessons_own_text_keeps_its_links_and_its_pictures():
    text, picture = "[paper](https://x.invalid) ![a](attachment:a)", {"a": {"image/png": "AAAA"}}
    handed_in = new_markdown_cell(text, attachments={"a": {"image/png": "BBBB"}})
    disarm([handed_in], [new_markdown_cell(text, attachments=picture)])
    assert (handed_in.source, handed_in.attachments) == (text, picture)
