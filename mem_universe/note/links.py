"""Markdown links and [[wiki links]]: finding them, following them, and mending them when files move."""

import functools
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from mem_universe.note import frontmatter, paths

_LINK = re.compile(
    r"(?P<ticks>`+)(?!`)(?:(?!\n[ \t\r]*\n).){1,2000}?(?<!`)(?P=ticks)(?!`)"
    r"|(?<!\\)\[\[(?P<wiki>[^\[\]|#\n]{1,1024}?)\\?(?:[#|][^\[\]\n]{0,1024})?\]\]"
    r"|(?:(?<!\\)\]\([ \t]*|^ {0,3}\[(?!\^)[^\]\n]{1,256}\]:[ \t]*)"
    r"(?:<(?P<angled>[^<>#\n]{1,1024})[^<>\n]{0,1024}>|(?P<bare>(?:[^\s()<#\\]|\\\S|\([^\s()]{0,256}\)){1,3072}))",
    re.MULTILINE | re.DOTALL,
)
_ELSEWHERE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")


class Link(NamedTuple):
    """`start:end` is the target as typed, without its `#heading` or label. `kind` is wiki, angled or bare."""

    start: int
    end: int
    target: str
    kind: str


def find(text: str) -> Iterator[Link]:
    """Links to other files, outside code."""
    if "[" not in text:
        return
    for start, end in _outside_code_blocks(text):
        for found in _LINK.finditer(text, start, end):
            kind = found.lastgroup
            if kind == "wiki":
                yield Link(*found.span(kind), found[kind].strip(), kind)
            elif kind in ("angled", "bare") and not _ELSEWHERE.match(found[kind]):
                yield Link(*found.span(kind), unquote(re.sub(r"\\(\W)", r"\1", found[kind])), kind)


def _outside_code_blocks(text: str) -> Iterator[tuple[int, int]]:
    from markdown_it import MarkdownIt

    body = frontmatter.parse(text).body
    starts = [body, *(found.end() for found in re.compile(r"\r\n?|\n").finditer(text, body)), len(text)]
    blocks = MarkdownIt().disable("inline").parse(text[body:])
    code = [token.map for token in blocks if token.type in ("fence", "code_block") and token.map]
    cuts = [0, *(starts[line] for lines in code for line in lines), len(text)]
    return itertools.islice(itertools.pairwise(cuts), 0, None, 2)


def _bare(path: str) -> str:
    return paths.fold(path).removesuffix(".md")


class Names:
    """The files that links can lead to."""

    def __init__(self, known: Iterable[str]) -> None:
        self._paths = {paths.nfc(path): path for path in known}

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._paths.values():
            found.setdefault(_bare(paths.name_of(path)), []).append(path)
        return found

    def _at(self, folder: str, target: str) -> str | None:
        path = posixpath.normpath(posixpath.join(folder, paths.nfc(target)))
        return self._paths.get(path) or self._paths.get(path + ".md")

    def resolve(self, link: Link, source: str) -> str | None:
        """The file that a link in `source` leads to: by relative path, from the top, or by name as Obsidian does."""
        folder, target = posixpath.dirname(source), link.target
        if not target.startswith("/") and (found := self._at(folder, target)):
            return found
        if found := self._at("", target.lstrip("/")):
            return found
        if link.kind != "wiki" and not target.startswith("/"):
            return None
        ending = "/" + _bare(target.lstrip("/"))
        alike = [path for path in self._by_name.get(paths.name_of(ending), []) if ("/" + _bare(path)).endswith(ending)]
        return min(
            alike, key=lambda path: (-len(posixpath.commonpath([path, source])), path.count("/"), path), default=None
        )


def mend(text: str, source: str, moves: Mapping[str, str], before: Names, after: Names) -> str:
    """The text of `source`, with each link that the moves would break rewritten in the style it had."""
    home, pieces, end = moves.get(source, source), [], len(text)
    for link in reversed(list(find(text))):
        old = before.resolve(link, source)
        if old is not None and after.resolve(link, home) != (new := moves.get(old, old)):
            typed = text[link.start : link.end]
            pieces += [text[link.end : end], _retyped(link, typed, old, new, home, after)]
            end = link.start
    return text[:end] + "".join(reversed(pieces))


def _retyped(link: Link, typed: str, old: str, new: str, home: str, after: Names) -> str:
    full = new if link.target.lower().endswith(".md") or not old.endswith(".md") else new.removesuffix(".md")
    if link.kind == "wiki":
        short = paths.name_of(full)
        return short if "/" not in link.target and after.resolve(link._replace(target=short), home) == new else full
    if link.target.startswith("/"):
        target = "/" + full
    elif "/" in old and link.target in (old, old.removesuffix(".md")):
        target = full
    else:
        target = posixpath.relpath("/" + full, "/" + posixpath.dirname(home))
        target = "./" + target if link.target.startswith("./") and not target.startswith("../") else target
    if typed.isascii() and not link.target.isascii():
        return quote(target)
    return re.sub("[%#<>]" if link.kind == "angled" else r"[%#<>()\s]", lambda found: quote(found[0]), target)
