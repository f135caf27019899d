"""A homework's notebooks, as an instructor hands them out. course.term.handout makes them.

archive    the zip
terms      what a handed-out notebook remembers: its homework, points and skips
notices    the cells that say so
screening  what must not be handed out
receiving  `start --handout`
checking   `check`, by the handout's points
"""

FORMAT = 1
MANIFEST = "handout.json"
LATER = "It needs a later release of decoder-course."


class HandoutError(Exception):
    """A handout cannot be used. The message says why."""
