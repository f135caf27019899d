"""The one palette. Pictures are drawn in these colours, on a card of their own."""

PAPER = "#fffefb"
PANEL = "#f3f1ea"
RULE = "#d4d2ca"
MUTED = "#5f6672"
INK = "#1d2430"

# Hues that people with the common kinds of colour blindness can tell apart.
COLOURS = {
    "blue": "#1f77c4",
    "orange": "#e07b12",
    "green": "#12936f",
    "purple": "#8a5cc9",
    "red": "#cf2f3f",
    "yellow": "#c9a400",
    "grey": "#7c8491",
}
BLUE, ORANGE, GREEN, PURPLE, RED, YELLOW, GREY = COLOURS.values()

# Whatever a mask blocks. Both stay as they are under a dark theme, since a heat map's image must.
BLOCKED, ON_BLOCKED = "#828a97", "#0b0e13"

# What an explorer shows in place of each colour under a dark theme.
IN_THE_DARK = {
    PAPER: "#181b21",
    PANEL: "#252a33",
    RULE: "#454c59",
    MUTED: "#aeb5c2",
    INK: "#f1f3f7",
    BLUE: "#4a9be6",
    RED: "#ff7b86",
}

FONT = "Arial, Helvetica, 'Liberation Sans', sans-serif"


def hue(name: str) -> str:
    """The palette's colour of that name."""
    if name not in COLOURS:
        raise ValueError(f"There is no colour {name!r}. Choose from {', '.join(COLOURS)}.")
    return COLOURS[name]
