"""Files that can be read as notebooks, and the cause where one cannot."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.notebooks import (
    UnreadableNotebook,
    extract,
    parse_notebook,
    read_notebook,
    reading,
    recognise,
)
from autograder.notebooks.plan import plan_for
from course import material
from tests.support.notebooks import insert, solved, untouched

LESSON = read_notebook(material.lesson_path("05_masks"))
CLEAN = material.lesson_path("05_masks").read_bytes()
EVERY_LESSON = [read_notebook(material.lesson_path(name)) for name in material.lesson_names()]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b'\\n"', b'\\r\\n"'),
        CLEAN.decode().encode("utf-16"),
        CLEAN.replace(b'"python3"', b'"conda-env-py"'),
        CLEAN.replace(b'"nbformat_minor": 5', b'"nbformat_minor": 0'),
        json.dumps(untouched("05_masks")).encode(),
    ],
    ids=["BOM", "CRLF", "CRLF in cells", "UTF-16", "kernel", "nbformat 4.0", "unsplit lines"],
)
def test_other_spellings_of_a_file_give_the_same_notebook(data):
    assert data != CLEAN
    assert parse_notebook(data) == LESSON


CAUSES = {
    "empty": b" \n",
    "PDF": b"%PDF-1.7\n\xff\xfe",
    "zip": b"PK\x03\x04\xff",
    "web page": b"<!DOCTYPE html><html>",
    "cut off": CLEAN[: CLEAN.index(b'"nbformat"')],
    "merge conflict": CLEAN.replace(b' "cells"', b'<<<<<<< HEAD\n "cells"'),
    "not UTF-8": '{"cells": ["é"]}'.encode("cp1252"),
    "not valid JSON": b"def causal_mask(length): ...",
    "not a notebook": b"[" * 100_000,
    "no cells": b'{"worksheets": []}',
    "Cell 1": b'{"cells": [3]}',
    "later release": b'{"cells": [], "metadata": {"decoder_course": {"format": 2}}}',
    "2,000 cells": json.dumps({"cells": [{}] * 2001}).encode(),
    "characters of code": json.dumps(insert(untouched("05_masks"), "#" * 500_001)).encode(),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_an_unreadable_file_has_a_cause(cause):
    with pytest.raises(UnreadableNotebook, match=cause):
        parse_notebook(CAUSES[cause])


def test_a_file_that_is_too_large_or_missing_has_a_cause(tmp_path):
    with pytest.raises(UnreadableNotebook, match="cannot be opened"):
        read_notebook(tmp_path / "large.ipynb")
    with (tmp_path / "large.ipynb").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(UnreadableNotebook, match="larger than 50 MB"):
        read_notebook(tmp_path / "large.ipynb")


@pytest.mark.parametrize("name", material.lesson_names())
def test_a_lesson_is_recognised_by_its_content_alone(name):
    cells = [{"cell_type": c.cell_type, "source": c.source} for c in solved(name).cells]
    claim = {"decoder_course": {"lesson": "05_masks"}}
    notebook = parse_notebook(json.dumps({"cells": cells, "metadata": claim}).encode())
    assert recognise(notebook, EVERY_LESSON).lesson == name


def test_some_other_notebook_is_no_lesson():
    notebook = parse_notebook(b'{"cells": [{"cell_type": "code", "source": "import torch"}]}')
    with pytest.raises(UnreadableNotebook, match="not one of the course's lessons"):
        recognise(notebook, EVERY_LESSON)


SCRAPS = ["def causal_mask", "(x)", ":", "\n", "  ", "x", "=", "%", "%%time", "!", "?", "'''", "\\"]
SCRAPS += [";", "@", "\f", "\0", "\ud800", "é", "return ", "lambda", "import ", "*", "global x"]
ANYTHING = st.sampled_from([None, 3, "causal_mask", [], {}])
CELLS = st.fixed_dictionaries(
    {
        "cell_type": st.just("code"),
        "source": st.lists(st.sampled_from(SCRAPS), max_size=12),
        "id": ANYTHING,
        "metadata": ANYTHING | st.fixed_dictionaries({"nbgrader": ANYTHING}),
    }
)


@given(st.lists(CELLS, max_size=8))
def test_no_code_and_no_metadata_can_stop_the_extractor(cells):
    notebook = parse_notebook(json.dumps({"cells": cells}).encode())
    assert len(plan_for(notebook, LESSON).tests) == len(LESSON.with_role("test"))
    submission = extract(notebook, LESSON)
    assert all(0 <= answer.cell <= len(cells) for answer in submission.answers.values())
