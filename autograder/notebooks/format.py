"""What the build writes into a lesson's notebook, beside nbgrader's own metadata.

The notebook's metadata holds `{"decoder_course": {"format": 1, "lesson": ..., "version": ...}}`,
and each cell's holds `{"decoder_course": {"role": ...}}`.
"""

import hashlib

KEY = "decoder_course"
FORMAT = 1


def digest(text: str) -> str:
    """A short fingerprint: of a cell's source in its id, and of a whole lesson in its version."""
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:10]
