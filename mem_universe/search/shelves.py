"""Shelves: groups of notes of one kind. The larger a shelf, the likelier that one of its notes matches by chance."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from mem_universe.disk.cache_db import below
from mem_universe.note import journal, paths
from mem_universe.search.filters import Filter
from mem_universe.search.index import NoteRow

# A shelf is counted no further than this many notes, which bounds the time that it takes.
_MAX_COUNTED = 3000


class Shelf(NamedTuple):
    folder: str
    with_subfolders: bool
    journals: bool


def shelf_of(note: NoteRow) -> Shelf:
    """The notes that are of a kind with this one: a project, or a top folder such as `shared/lessons/`.

    Those directly in a top folder are a shelf apart: agents write there, and an import goes into a subfolder.
    Journals are never on a shelf with other notes.
    """
    path = note.path
    if project := paths.project_of(path):
        return Shelf(f"{paths.PROJECTS}{project}/", with_subfolders=True, journals=note.journal)
    if note.captured_by and note.project:
        return Shelf(path[: path.index("/", len(journal.FOLDER)) + 1], with_subfolders=True, journals=note.journal)
    folders = path.split("/")[:-1]
    return Shelf("/".join(folders[:2]) + "/", with_subfolders=len(folders) > 2, journals=note.journal)


def count_passages(db: sqlite3.Connection, shelf: Shelf, scopes: Sequence[str] | None) -> int:
    test, values = Filter([""] if scopes is None else scopes, journals=shelf.journals).sql()
    sql = f"""SELECT total(passages) FROM (SELECT passages FROM notes n
        WHERE path >= ? AND path < ? AND (? OR NOT instr(substr(path, ?), '/')) {test} LIMIT {_MAX_COUNTED})"""
    bounds = below(shelf.folder)
    return int(db.execute(sql, [*bounds, shelf.with_subfolders, len(shelf.folder) + 1, *values]).fetchone()[0])
