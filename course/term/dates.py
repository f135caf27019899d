"""Dates as people type them, and as spreadsheets save them again."""

import re
from datetime import date, datetime, timedelta

from dateutil import parser

EXCELS_FIRST_DAY = datetime(1899, 12, 30)


def meanings(text: str) -> list[date]:
    """What a cell may mean: nothing, one day or moment, or two where 03/04 could be either."""
    if re.fullmatch(r"[4-6]\d{4}([.,]\d+)?", text):  # a date in a cell that has lost its format
        days = float(text.replace(",", "."))
        moment = EXCELS_FIRST_DAY + timedelta(seconds=round(days * 86_400))
        return [moment if days % 1 else moment.date()]
    orders = [False] if re.match(r"\d{4}", text) else [True] if "." in text[:3] else [False, True]
    return list(dict.fromkeys(filter(None, (_parse(text, order) for order in orders))))


def _parse(text: str, is_day_first: bool) -> date | None:
    """The parser fills in what is missing, so two defaults show what that was."""
    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=is_day_first, tzinfos=_zone)
            for default in (datetime(2001, 1, 1, 0), datetime(2002, 3, 3, 1))
        )
    except (ValueError, OverflowError):
        return None
    return None if one.date() != other.date() else one if one == other else one.date()


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # IST is India's, Ireland's and Israel's
        raise ValueError(name)
    return offset
