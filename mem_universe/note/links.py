"""Markdown links and [[wiki links]]: finding them, following them, and mending them when files move."""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from mem_universe.note import frontmatter, paths

# The start of an address that leaves the store: a scheme such as `https:`, or `//host`.
EXTERNAL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
# The `#` that starts a heading's name. Markdown can also hold one as `\#` or in `&#38;`, and there it starts none.
_FRAGMENT = re.compile(r"(?<!\\)#(?!\d{1,7};)")
# What a destination cannot hold as it is, in angle brackets and without them.
_NEEDS_QUOTING = {"angled": re.compile(r"[%#<>]"), "bare": re.compile(r"[%#<>()\s]")}
# The longest path, with each of its bytes written as `%41`.
_MAX_TYPED = 3 * paths.MAX_PATH


class Link(NamedTuple):
    """A link to a file. `start:end` is its target as typed, without `#heading` or label; `target` is that decoded.

    `kind` is one of the styles of `markdown.Destination`: wiki, angled or bare.
    """

    start: int
    end: int
    target: str
    kind: str


def find(text: str) -> Iterator[Link]:
    """A note's links to other files, outside code, in order."""
    if "[" not in text:
        return
    # Imported late: a command that reads no markdown should not wait for the parser to load.
    from markdown_it.common.utils import unescapeAll

    from mem_universe.note import markdown

    for start, end, kind in markdown.destinations(text, frontmatter.parse(text).body):
        if kind == "wiki":
            typed = text[start:end].partition("#")[0]
            target = typed.strip()
        else:
            typed = _FRAGMENT.split(text[start:end], maxsplit=1)[0]
            target = "" if EXTERNAL.match(typed) else unquote(unescapeAll(typed))
        if target and len(typed) <= _MAX_TYPED:
            yield Link(start, start + len(typed), target, kind)


def _loose(path: str) -> str:
    """A path as a wiki link may spell it: in any case, and without `.md`."""
    return paths.fold(path).removesuffix(".md")


class Names:
    """The files that links can lead to."""

    def __init__(self, known: Iterable[str]) -> None:
        self._paths = {paths.nfc(path): path for path in known}

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._paths.values():
            found.setdefault(_loose(paths.name_of(path)), []).append(path)
        return found

    def resolve(self, link: Link, source: str) -> str | None:
        """The file that a link in `source` leads to: by relative path, from the top, or by name as Obsidian does."""
        absolute = link.target.startswith("/")
        if not absolute and (found := self._at(posixpath.dirname(source), link.target)):
            return found
        from_top = link.target.lstrip("/")
        if found := self._at("", from_top):
            return found
        # An imported vault lies in some folder of the store, so its `/a/b.md` is only the end of a path here.
        return self._nearest_ending_in(from_top, source) if link.kind == "wiki" or absolute else None

    def _at(self, folder: str, target: str) -> str | None:
        path = posixpath.normpath(posixpath.join(folder, paths.nfc(target)))
        return self._paths.get(path) or self._paths.get(path + ".md")

    def _nearest_ending_in(self, target: str, source: str) -> str | None:
        """Of the paths that end so, the one that shares most folders with `source`, and then the shallowest."""

        def distance(path: str) -> tuple[int, int, str]:
            return -len(posixpath.commonpath([path, source])), path.count("/"), path

        ending = "/" + _loose(target)
        same_name = self._by_name.get(paths.name_of(ending), [])
        return min((path for path in same_name if ("/" + _loose(path)).endswith(ending)), key=distance, default=None)


def mend(text: str, source: str, moves: Mapping[str, str], before: Names, after: Names) -> str:
    """The text of `source`, with each link that the moves would break rewritten in the style it had."""
    new_source = moves.get(source, source)

    @functools.cache  # A note may repeat one link thousands of times.
    def mended(typed: str, target: str, kind: str) -> str:
        link = Link(0, 0, target, kind)
        old = before.resolve(link, source)
        if old is None:
            return typed
        new = moves.get(old, old)
        return typed if after.resolve(link, new_source) == new else _retyped(link, typed, old, new, new_source, after)

    pieces, copied = [], 0
    for link in find(text):
        pieces += [text[copied : link.start], mended(text[link.start : link.end], link.target, link.kind)]
        copied = link.end
    return "".join(pieces) + text[copied:]


def _retyped(link: Link, typed: str, old: str, new: str, source: str, after: Names) -> str:
    """What to type in `source` for a link that led to `old`, so that it leads to `new`."""
    left_out_suffix = old.endswith(".md") and not link.target.lower().endswith(".md")
    from_top = new.removesuffix(".md") if left_out_suffix else new
    if link.kind == "wiki":
        name = paths.name_of(from_top)
        name_suffices = after.resolve(link._replace(target=name), source) == new
        return name if "/" not in link.target and name_suffices else from_top

    if link.target.startswith("/"):
        target = "/" + from_top
    elif "/" in old and link.target in (old, old.removesuffix(".md")):
        target = from_top
    else:
        # With a leading slash on both, the working directory plays no part.
        target = posixpath.relpath("/" + from_top, "/" + posixpath.dirname(source))
        if link.target.startswith("./") and not target.startswith("../"):
            target = "./" + target
    was_percent_encoded = typed.isascii() and not link.target.isascii()
    return quote(target) if was_percent_encoded else _NEEDS_QUOTING[link.kind].sub(lambda c: quote(c[0]), target)
