"""A result, as the results.json that Gradescope reads."""

from typing import Any

from autograder.grading.results import Mark, Result


def results_json(result: Result, visibility: str) -> dict[str, Any]:
    """A student always sees at once whether their file could be read. Marks follow `visibility`."""
    if result.cause:
        lines = [
            f"COULD NOT GRADE. {result.cause}",
            "The 0 is not a mark for your work: Gradescope needs a number. Please submit again.",
        ]
    else:
        lines = [f"{result.file} was read, and graded.", *result.notes]
        if result.awaiting:
            lines.append(
                f"Written answers, worth {result.awaiting:g} more, are marked by a person."
            )
    return {
        "score": result.score or 0,
        "output": "\n".join(lines),
        "output_format": "text",
        "visibility": "visible",
        "stdout_visibility": "hidden",
        "extra_data": {
            "status": result.status,
            "flags": result.flags,
            "isolation": result.isolation,
        },
        "tests": [] if result.cause else [_test(mark, visibility) for mark in result.marks],
    }


def _test(mark: Mark, visibility: str) -> dict[str, Any]:
    return {
        "name": mark.grade_id,
        "name_format": "text",
        "score": mark.score,
        "max_score": mark.max_points,
        "status": "passed" if mark.passed else "failed",
        "output": f"{mark.message}\n{mark.remark}".strip(),
        "output_format": "text",
        "visibility": visibility,
    }
