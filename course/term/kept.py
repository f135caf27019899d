"""What `grade` keeps between runs, in `DIR/kept.db`: a table of values, by kind and key.

run         which homework this is, its course root and options, and whether the run ended
work, file  each version of each submission, and the contents of its files
result      what the replay of one work found for one lesson, before any mark by hand
sheet, sent the LMS's last file, and the marks that were written into it
marks       the marks of the last run, and the changes before it
nbgrader    where the root's settings put the gradebook
output      the fingerprints of the files that were written, to tell them from a person's
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from autograder.errors import GradingError

FORMAT = 1
FILE = "kept.db"


class Kept:
    """Nothing is stored until `save`, and then all of it is."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def data(self, kind: str, key: str = "") -> bytes | None:
        query = "SELECT value FROM kept WHERE kind = ? AND key = ?"
        return next((value for (value,) in self.database.execute(query, (kind, key))), None)

    def put_data(self, kind: str, key: str, data: bytes) -> None:
        self.database.execute("REPLACE INTO kept VALUES (?, ?, ?)", (kind, key, data))

    def has(self, kind: str, key: str = "") -> bool:
        query = "SELECT 1 FROM kept WHERE kind = ? AND key = ?"
        return bool(self.database.execute(query, (kind, key)).fetchone())

    def get(self, kind: str, key: str = "") -> Any:
        return json.loads(self.data(kind, key) or b"null")

    def put(self, kind: str, key: str, value: object) -> None:
        self.put_data(kind, key, json.dumps(value).encode())

    def all(self, kind: str) -> dict[str, Any]:
        query = "SELECT key, value FROM kept WHERE kind = ? ORDER BY key"
        return {key: json.loads(value) for key, value in self.database.execute(query, (kind,))}

    def save(self) -> None:
        self.database.commit()


@contextmanager
def kept_in(folder: Path, create: bool = True) -> Iterator[Kept]:
    """Without `create`, a folder that has no such file gets one in memory only."""
    path = folder / FILE
    try:
        with closing(sqlite3.connect(path if create or path.exists() else ":memory:")) as database:
            [(version,)] = database.execute("PRAGMA user_version")
            if version > FORMAT:
                raise GradingError(f"{path} needs a later release of decoder-course.")
            if not version:
                table = "kept (kind TEXT, key TEXT, value BLOB, PRIMARY KEY (kind, key))"
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                database.execute(f"PRAGMA user_version = {FORMAT}")
            yield Kept(database)
    except sqlite3.Error as error:
        advice = "Check its disk or restore it from a backup, and run the command again."
        raise GradingError(f"Cannot use {path}: {error}. {advice}") from error
