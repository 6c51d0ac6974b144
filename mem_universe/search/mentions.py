"""Finds the notes that may link to a file, by a scan of their texts. Only those need to be parsed."""

import re
from urllib.parse import quote

from mem_universe.note import paths
from mem_universe.search.filters import Filter
from mem_universe.search.index import Index, like


def notes_that_may_link(index: Index, name: str, where: Filter) -> list[tuple[str, str, str]]:
    """The path, title and text of each note that has a link and mentions the name, newest first."""
    # A link may escape the name's spaces and brackets, so only its longest word is sought.
    word = max(re.split(r"[\s()]", name), key=len)
    # LIKE ignores case in ASCII only, and a link may be percent-encoded.
    cases = {word} | {case(paths.nfc(word)) for case in (str, str.lower, str.upper, str.capitalize)}
    spellings = {word} if word.isascii() else cases
    patterns = [like(spelling) for spelling in spellings | set(map(quote, spellings))]
    mentioned = " OR ".join(["t.text LIKE ? ESCAPE '\\'"] * len(patterns))
    test, values = where.sql()
    rows = index.select(
        f"""SELECT n.path, n.title, t.text FROM texts t CROSS JOIN notes n USING (id)
        WHERE (instr(t.text, '[[') OR instr(t.text, '](') OR instr(t.text, ']:')) AND ({mentioned}) {test}
        ORDER BY n.updated DESC""",
        [*patterns, *values],
    )
    return [(path, title, text) for path, title, text in rows]
