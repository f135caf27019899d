"""The error that the commands show as it is."""


class GradingError(Exception):
    """The run as a whole cannot go on. The message says why, and what to do."""
