"""Every path that one caller sees at one commit: for folders with their counts, and for links in both directions."""

import bisect
import itertools
import re
import threading
from functools import cached_property
from urllib.parse import quote

from cachetools import LRUCache, cached

from mem_universe.memory import Memory, View
from mem_universe.note import links, paths
from mem_universe.search import Filter
from mem_universe.search.index import like

_LAST = "\U0010ffff"


class Listing:
    def __init__(self, view: View) -> None:
        self.paths = sorted(view.walk())

    @cached_property
    def names(self) -> links.Names:
        return links.Names(self.paths)

    def below(self, folder: str) -> list[str]:
        return self.paths[bisect.bisect_left(self.paths, folder) : bisect.bisect_left(self.paths, folder + _LAST)]

    def children(self, folder: str) -> tuple[list[tuple[str, int]], list[str]]:
        """The subfolders, each with its number of files, and the files directly in the folder."""
        folders: list[tuple[str, int]] = []
        files: list[str] = []
        for inner, group in itertools.groupby(self.below(folder), lambda path: path[: path.find("/", len(folder)) + 1]):
            if inner:
                folders.append((inner, len(list(group))))
            else:
                files += group
        return sorted(folders, key=lambda pair: pair[0].casefold()), sorted(files, key=str.casefold)


def _key(memory: Memory, view: View) -> object:
    return view.snapshot.commit, view.caller.scopes, tuple(memory.home.mounts.files)


@cached(LRUCache(4), key=_key, lock=threading.Lock())
def listing(memory: Memory, view: View) -> Listing:
    return Listing(view)


def backlinks(memory: Memory, view: View, path: str, limit: int) -> list[tuple[str, str]]:
    """The path and title of notes that link to this file, newest first."""
    name = paths.nfc(paths.name_of(path)).removesuffix(".md")
    # SQL rules notes out by a piece of the name, a pattern by what stands around it, and only the rest are parsed.
    piece = max(re.split(r"[\s()]", name), key=len)
    forms = {form(piece) for form in (str, str.lower, str.capitalize)} if not piece.isascii() else {piece}
    needles = [like(needle) for needle in forms | set(map(quote, forms))]
    spelled = "".join(rf"(?:\\?{re.escape(char)}|{re.escape(quote(char))})" for char in name)
    linked = re.compile(
        rf"(?:\[\[|\]\(|\]:|[/<])\s*{spelled}(?:\.md)?(?:\s*[\]\\|#)>\"']|\s*$)", re.IGNORECASE | re.MULTILINE
    )
    test, values = Filter(view.folders()).sql()
    mentions = " OR ".join(["t.text LIKE ? ESCAPE '\\'"] * len(needles))
    rows = memory.home.index.select(
        f"""SELECT n.path, n.title, t.text FROM texts t CROSS JOIN notes n USING (id)
        WHERE (instr(t.text, '[[') OR instr(t.text, '](') OR instr(t.text, ']:')) AND ({mentions}) {test}
        ORDER BY n.updated DESC""",
        [*needles, *values],
    )
    found = (
        (source, title)
        for source, title, content in rows
        if source != path and paths.is_markdown(source) and linked.search(content) and view.sees(source)
        if any(listing(memory, view).names.resolve(link, source) == path for link in links.find(content))
    )
    return list(itertools.islice(found, limit))
