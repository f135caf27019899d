"""A term: who handed in what, what it earned, and the files that go back. See docs/term.md.

The facts, each with one owner:
    settings, roster, exceptions    course.toml and the instructor's CSV files
    intake, works, kept             the downloads, and what the replays of them found
    markers, gradebook/, quiz/      the marks that people give
What is derived from them, on every reading:
    identity, lateness, standing    whose each work is, how late, and where each student stands
    facts                           all of the above, for one homework
What the commands do:
    running, replaying              `grade`
    outputs, pages, changes, lms/   the files that it writes
    handout, quiz/, totals          the commands of those names
"""
