"""JSON read a row or an item at a time, so that memory does not grow with the file, and damage stays where it is."""

import io
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import IO, Any

import ijson

from mem_universe.memory import Json

# Takes the place of what is damaged, such as "line 7", and the reason.
OnDamage = Callable[[str, str], None]

_CHUNK = 1 << 18
# Other tools save an export's array under a key, or one conversation with no array at all.
_OPENING = re.compile(r'\s*(\{\s*"conversations"\s*:\s*)?\[')
_FIRST_KEY = re.compile(r'\{\s*("\w+")\s*:')
_TITLE = re.compile(r'"(?:title|name)"\s*:\s*("(?:[^"\\]|\\.){1,200}")')
# ijson's parser refuses or garbles half of a surrogate pair. Group 1 is what must be passed over to find one.
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def as_text(file: "io.BufferedReader[Any]") -> IO[str]:
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="replace")


def rows(file: Iterable[str], on_damage: OnDamage) -> Iterator[tuple[str, Json]]:
    """Each object of a file of JSON lines, after its place."""
    for number, line in enumerate(file, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict):
            yield f"line {number}", row
        else:
            on_damage(f"line {number}", "it is not a whole JSON object")


def items(file: IO[str], keys: Collection[str], on_damage: OnDamage) -> Iterator[object]:
    """Each item of an export's array of conversations, which are the objects that have one of the `keys`.

    A parser cannot go on after a syntax error, so a new one is started at the next conversation. To find that, the
    file is fed in pieces that begin wherever one might. Some begin at an object inside a conversation instead: while
    we are `lost`, what such a piece gives is dropped without a word.
    """
    head = file.read(_CHUNK)
    parser, lost = _Parser(), False
    if opening := _OPENING.match(head):
        parser, head = _Parser(opening[0], "conversations.item" if opening[1] else "item"), head[opening.end() :]
    for piece in _pieces(head, file):
        found = parser.feed(piece)
        if parser.failed:
            if not lost:
                yield from found
                on_damage(parser.unfinished, "its JSON is damaged")
                lost, found = True, []
            # A missing quote or brace shows only once the next conversation begins, so its piece gets a second try.
            failed, parser = parser, _Parser()
            if failed.first_piece not in ("", piece):
                found = parser.feed(piece)
                parser = _Parser() if parser.failed else parser
        for item in found:
            lost = lost and not (isinstance(item, dict) and item.keys() & keys)
            if not lost:
                yield item
    if not lost and (parser.first_piece or (opening and not parser.closes())):
        on_damage(parser.unfinished, "the file ends too early: download the export again")


class _Parser:
    """Gives the items of an array, each as soon as it ends. `first_piece` is where the one under way began."""

    def __init__(self, opening: str = "[", place: str = "item") -> None:
        self._found = ijson.sendable_list()
        self._parser = ijson.items_coro(self._found, place)
        self._parser.send(opening.encode())
        self.first_piece = ""
        self.failed = False

    def feed(self, piece: str) -> list[object]:
        try:
            self._parser.send(piece.encode())
        except ijson.JSONError:
            self.failed = True
        found: list[object] = self._found[:]
        self._found.clear()
        self.first_piece = "" if found else self.first_piece or piece.lstrip("]} \t\r\n")
        return found

    def closes(self) -> bool:
        """Whether the array has ended."""
        try:
            self._parser.close()
        except ijson.JSONError:
            return False
        return True

    @property
    def unfinished(self) -> str:
        title = _TITLE.search(self.first_piece)
        return f"conversation {title[1]}" if title else "a conversation whose title cannot be read"


def _pieces(text: str, more_of: IO[str]) -> Iterator[str]:
    """The text and the rest of its file, cut before each object that starts with the same key as the first one."""
    first = _FIRST_KEY.search(text)
    start = re.compile(rf"\{{\s*{first[1] if first else ''}")
    while text:
        more = more_of.read(_CHUNK)
        # What follows the last brace waits for the next chunk, so that no key or escape is cut in two.
        end = max(text.rfind("{"), 0) if more else len(text)
        whole = _SURROGATE.sub(lambda escape: escape[1] or "\ufffd", text[:end])
        cuts = [0, *(found.start() for found in start.finditer(whole)), len(whole)]
        yield from (whole[begin:stop] for begin, stop in itertools.pairwise(cuts) if begin < stop)
        text = text[end:] + more
