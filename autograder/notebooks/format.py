"""What the build writes into a lesson's notebook, beside nbgrader's own metadata.

The notebook's metadata holds `{"decoder_course": {"format": 1, "lesson": ..., "version": ...}}`,
and each cell's holds `{"decoder_course": {"role": ...}}`.
"""

import hashlib
import re

KEY = "decoder_course"
FORMAT = 1
BUILT_ID = re.compile(r"(?:text|demo)-(?P<digest>[0-9a-f]{10})(?:-\d+)?")
#: The lessons' versions in earlier releases. Their exercises are all still there, and unchanged.
RELEASED = """
428f7da45c 5e33311944 9b09ee23a5 b43203f2ca ae16039bce b56fc5421e 6b1ecbd717 82d34f418c
a2f59d94ca d5029a6c5b b69524a763 36998733ef 481c727f50 1de7ad4a5f 57815ddf4c
""".split()  # noqa: SIM905


def digest(text: str) -> str:
    """A short fingerprint: of a cell's source in its id, and of a whole lesson in its version."""
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:10]


def is_as_built(cell_id: str, source: str) -> bool:
    """Whether a text or demo cell, of any version, is unedited. Its id remembers its source."""
    built = BUILT_ID.fullmatch(cell_id)
    return built is not None and built["digest"] == digest(source)
