"""A quiz's files, as an instructor and a marker handle them."""

import csv
import io

from course.term.quiz.papers import Item, Paper, read_papers
from tests.support import term

FOLDER = "marks/hw1/quiz"


def make(root, *options, status=0, secret="the same papers every time"):
    """With no `secret`, the command makes its own."""
    if secret:
        root.write("quiz-secret.txt", secret)
    return term.run("quiz", "hw1", *options, "--course", root.path, status=status)


def papers(root):
    """The newest of each student, and of each spare."""
    return {paper.student: paper for paper in read_papers(root / FOLDER).values()}


def key(root, name="key.csv"):
    text = (root / FOLDER / name).read_text("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text), delimiter=text[len("student")]))


def save(root, rows, name="key.csv", **dialect):
    table = [list(rows[0]), *(row.values() for row in rows)]
    root.write(f"{FOLDER}/{name}", term.to_csv(table, **dialect))


def type_in(root, student, *cells, column="points", name="key.csv"):
    """Type down one column of a student's rows."""
    rows = key(root, name)
    for row, cell in zip([r for r in rows if r["student"] == student], cells, strict=False):
        row[column] = cell
    save(root, rows, name)


def paper(name="Student 1", code=("x = 1",), given=("a = 1",), text="What is `x`?", why=""):
    """A made-up paper, with the same question three times."""
    items = (
        Item(
            "MultiHeadAttention", kind, code, (1, len(code)), given, text, "1", (), not why, why, 2
        )
        for kind in ("trace", "mistake", "explain")
    )
    return Paper("s1", name, tuple(items))
