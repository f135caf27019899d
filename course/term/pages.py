"""The feedback pages, the report and the markers' guide. All is escaped, and nothing is fetched."""

import base64
import statistics
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2

from autograder.grading.written import PICTURES
from course.term.facts import Facts
from course.term.markup import markdown, with_code
from course.term.outputs import page_name
from course.term.standing import Standing
from course.term.summary import OUTCOMES, Summary
from course.term.tables import shown


def feedback(standing: Standing, facts: Facts, is_for_a_team: bool = False) -> str:
    def pictures(names: list[str]) -> list[str]:
        files = {name: facts.works.enclosure(name) for name in names if name.endswith(PICTURES)}
        kinds = {name: Path(name).suffix[1:].replace("jpg", "jpeg") for name in files}
        return [
            f"data:image/{kinds[n]};base64,{base64.b64encode(files[n]).decode()}" for n in files
        ]

    page = templates().get_template("feedback.html")
    return page.render(
        standing=standing, facts=facts, pictures=pictures, is_for_a_team=is_for_a_team
    )


def report(summary: Summary) -> str:
    page = templates().get_template("report.html")
    return page.render(
        summary=summary, facts=summary.facts, statistics=statistics, outcomes=OUTCOMES
    )


def questions(facts: Facts) -> str:
    return templates().get_template("questions.html").render(facts=facts)


@cache
def templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    found.filters |= {"with_code": with_code, "markdown": markdown}
    found.filters["number"] = lambda value: shown(value and round(value, 2))
    found.filters["link"] = lambda student, held="": quote(page_name(student, bool(held)))
    return found
