"""From the text sources in solutions/ and lectures/ to notebooks: see docs/writing-lessons.md."""


class BuildError(Exception):
    """A source breaks a rule. The message says which, for the lesson's author."""
