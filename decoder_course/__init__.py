"""What every package of the course shares. It imports none of them, and not torch."""

from pathlib import Path

PACKAGES = (
    "autograder",
    "course",
    "decoder_course",
    "decoder_models",
    "explorers",
    "figures",
    "reference",
    "translator",
)

#: The folder that holds the packages: a checkout, or site-packages.
HOME = Path(__file__).resolve().parent.parent
