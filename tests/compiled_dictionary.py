"""Spares each test's home the seconds that compiling the dictionary takes: the first is kept, and the rest copy it."""

import hashlib
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from mem_universe.search import analysis, dictionary, stop_words

really_compile = dictionary.Dictionary.compile

_CODE = b"".join(Path(module.__file__).read_bytes() for module in (analysis, dictionary, stop_words))
_KEPT = Path(__file__).parent.parent / ".pytest_cache" / f"dictionary-{hashlib.sha256(_CODE).hexdigest()[:16]}.db"


def _compile(self):
    path = self.db.path
    if _KEPT.exists() and not path.exists() and os.access(path.parent, os.W_OK):
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            os.replace(shutil.copy(_KEPT, scratch), path)
    really_compile(self)
    if not _KEPT.exists() and path.exists() and self._is_compiled():
        _KEPT.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_KEPT.parent) as scratch, closing(sqlite3.connect(path)) as db:
            db.execute("VACUUM INTO ?", (f"{scratch}/copy.db",))
            os.replace(f"{scratch}/copy.db", _KEPT)


def share():
    dictionary.Dictionary.compile = _compile
