"""The quiz's papers, as Chromium prints them."""

import re
from dataclasses import replace

import pytest

from autograder.notebooks.asking import MOST_TEXT
from autograder.questions.question import MOST_GIVEN, MOST_LINES, WIDEST
from course.term.quiz import own_code
from course.term.quiz.printing import layout, printed, tight_size
from tests.support.classroom import HOSTILE
from tests.support.quiz import paper

pytestmark = pytest.mark.browser

WORDS = ("Which value does `weights[0, 1]` have after line 12 has run, as a fraction? " * 9)[
    :MOST_TEXT
]
COMMENTS = (
    "भविष्य को छिपाओ",
    "إخفاء المستقبل (2)",
    "להסתיר את העתיד",
    "未来を隠す",
    "ซ่อนอนาคต",
    "எதிர்காலம்",
)
#: For each question: whether anything lies outside its place, and the height of the answer's box.
MEASURE = """sections => sections.map(section => {
    const own = section.getBoundingClientRect(), page = section.parentNode.getBoundingClientRect();
    const boxes = [...section.querySelectorAll('.lines div, p, .answer')].map(e => e.getBoundingClientRect());
    const whose = section.querySelector('.whose');
    const isOut = box => box.bottom > Math.min(own.bottom, page.bottom) + 1 || box.right > page.right + 1;
    return [boxes.some(isOut) || whose.scrollWidth > whose.clientWidth, boxes.at(-1).height];
})"""  # noqa: E501


def papers():
    line = "scores = " + "query @ key + " * 9
    reasons = [value for name, value in vars(own_code).items() if re.fullmatch("[A-Z_]+", name)]
    longest = max((reason for reason in reasons if isinstance(reason, str)), key=len)
    for lines, given, width, words in [
        (MOST_LINES, MOST_GIVEN, WIDEST, MOST_TEXT),
        (MOST_LINES, MOST_GIVEN, 40, 150),
        *((count, 3, WIDEST, 250) for count in range(3, 15)),
    ]:
        code = (line[:width],) * lines
        yield paper("Student " * 40, code, code[:1] * given, WORDS[:words], why=longest)
    for comment in COMMENTS:
        code = (f"    mask = mask.triu(1)  # {comment * 9}"[:WIDEST],) * 6 + (line[:WIDEST],) * 10
        yield paper(comment, code, code[-1:] * 4, WORDS)
    yield paper(HOSTILE, (HOSTILE[:WIDEST], "</span></div><h1>x"), text=HOSTILE)
    yield replace(paper(), student="spare 1", is_spare=True)


def test_each_paper_fits_one_page_with_room_to_answer(page):
    made = list(papers())
    assert all(tight_size(item) for one in made for item in one.items)
    assert {layout(one).is_tight for one in made} == {True, False}
    page.set_content(printed("hw1", made))
    for size in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=size))) == len(made)
    page.emulate_media(media="print")
    measured = page.eval_on_selector_all("section", MEASURE)
    assert [n // 3 for n, (is_out, height) in enumerate(measured) if is_out or height < 36] == []
    assert page.locator("script, img, b").count() == 0 and page.locator("h1").count() == len(made)
    assert HOSTILE[:WIDEST] in page.locator(".lines span").all_text_contents()


def test_code_that_cannot_fit_is_known_before_it_is_printed():
    [item, *_] = paper(code=("隠" * WIDEST,) * MOST_LINES, given=("a",) * MOST_GIVEN).items
    assert tight_size(item) is None
