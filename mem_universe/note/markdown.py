"""A note's markdown, as markdown-it-py parses it: CommonMark with tables, strikethrough and `[[wiki links]]`.

`new_parser` is the one definition of that dialect. The console renders with it, and `headings` and `destinations` scan
with it, so all three agree on what is code. Its time is linear in the length of any text.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.helpers import parseLinkDestination, parseLinkLabel
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from mem_universe.note.text import lines

# An ordinary line is looked at two or three times before it is placed in a block.
_MAX_LOOKS_PER_LINE = 8
# What any text may spend beyond its share, so that a short one never meets the limits.
_SPARE_STEPS = 2000
_MAX_DEFINITION_LINES = 8
_MAX_LINES_WITH_HEADINGS = 20_000

_WIKI_LINK = re.compile(
    r"""
    (?P<embed> !? ) \[\[
    (?P<target> [^\[\]|\n]{1,1024}? )           # a name, and perhaps a #heading
    \\?                                         # in a table, the bar below is escaped
    (?: \| (?P<label> [^\[\]\n]{0,1024} ) )?
    \]\]
    """,
    re.VERBOSE,
)
# A line that would make a heading, if it is not in code: `## Title`, or the `===` under a title.
_HEADING_MARK = re.compile(r"^ {0,3}(?:#{1,6}[ \t]|===).*", re.MULTILINE)
# What stands before the destination in `[label]: destination`. On the next line, a quote's `>` may come first.
_DEFINITION_LABEL = re.compile(r"(?:\\.|[^\]\\])*+\]:[ \t]*(?:\n[ \t>]*)?", re.DOTALL)
_BLANKS = re.compile(r"[ \t\n]*")

LinkStyle = Literal["wiki", "angled", "bare"]


class Heading(NamedTuple):
    """`text` is as typed, with any emphasis or code marks. `level` is 1 for `#`."""

    level: int
    text: str


class Destination(NamedTuple):
    """Where a link says that it leads: `start:end` in the source, with any `#heading`, and without brackets.

    The styles are `[[wiki]]`, `[label](<angled>)` and `[label](bare)`.
    """

    start: int
    end: int
    style: LinkStyle


def new_parser() -> MarkdownIt:
    """A parser of the dialect, which the caller may extend. HTML in a note is text.

    A wiki link is a token of type `wiki`: `info` is its target, `content` its label, and `markup` is "!" for an embed.
    """
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.before("table", "budget", _over_budget, {"alt": ["paragraph", "reference", "blockquote"]})
    parser.block.ruler.at("reference", _short_definition)
    # After markdown's own links, so that `[[1]](https://example.com)` is one of those.
    parser.inline.ruler.after("image", "wiki", _wiki_link)
    return parser


def _over_budget(state: StateBlock, _line: int, _end: int, silent: bool) -> bool:
    """A block rule that ends every block at its next line, once a text has cost far more than ordinary ones do.

    The parser asks each rule, with `silent`, whether a line ends the block before it. Left alone, it can ask about
    all the remaining lines for each quote, and can pad a table of 2 KB to 65,000 cells.
    """
    if not silent:
        return False
    looks: int = state.env.get("looks", 0) + 1
    state.env["looks"] = looks
    line_count = len(state.bMarks)
    too_many_looks = looks > _MAX_LOOKS_PER_LINE * line_count + _SPARE_STEPS
    too_many_tokens = len(state.tokens) > 2 * len(state.src) + _SPARE_STEPS
    return too_many_looks or too_many_tokens


def _short_definition(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for `[label]: destination "title"`, shown only a few lines: it copies its title for each line."""
    line_max = state.lineMax
    state.lineMax = min(line_max, line + _MAX_DEFINITION_LINES)
    try:
        return rules_block.reference(state, line, end, silent)
    finally:
        state.lineMax = line_max


def _wiki_link(state: StateInline, silent: bool) -> bool:
    found = _WIKI_LINK.match(state.src, state.pos, state.posMax)
    if not found or state.linkLevel:  # A link cannot hold another.
        return False
    if not silent:
        token = state.push("wiki", "", 0)
        token.markup, token.info = found["embed"], found["target"].strip()
        token.content = (found["label"] or found["target"]).strip()
        if isinstance(state, _InlineScan):
            state.found.append(Destination(*found.span("target"), "wiki"))
    state.pos = found.end()
    return True


# Scanning runs the parser's rules and keeps few of their tokens, which take most of a parse's time and memory. The
# rules write to each token that they push, so they are handed this one, which nobody reads.
_DISCARDED = Token("discarded", "", 0)


class _BlockScan(StateBlock):
    """A block parse that keeps only the tokens of the `wanted` types."""

    def __init__(self, source: str, wanted: tuple[str, ...]) -> None:
        super().__init__(source, _SCANNER, {}, [])
        self._wanted = wanted

    def push(self, ttype: str, tag: str, nesting: Literal[-1, 0, 1]) -> Token:
        if ttype in self._wanted:
            return super().push(ttype, tag, nesting)
        self.level += nesting
        self.tokens.append(_DISCARDED)  # `_over_budget` counts it.
        return _DISCARDED

    def run(self) -> list[Token]:
        self.md.block.tokenize(self, 0, self.lineMax)
        return [token for token in self.tokens if token is not _DISCARDED]


class _InlineScan(StateInline):
    """An inline parse that keeps only the links' destinations."""

    def __init__(self, source: str) -> None:
        super().__init__(source, _SCANNER, {}, [])
        self.found: list[Destination] = []

    def push(self, ttype: str, tag: str, nesting: Literal[-1, 0, 1]) -> Token:
        self.level += nesting
        return _DISCARDED

    def append_pending(self, text: str) -> None:
        """Plain text is not kept."""

    def run(self) -> list[Destination]:
        self.md.inline.tokenize(self)
        return sorted(self.found)


def _noting_destination(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """The rule for links or for images, made to note where the destination stands, which its token does not say."""

    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if not rule(state, silent):
            return False
        if not silent and isinstance(state, _InlineScan):
            # A scan knows no definitions, so only the form `[label](destination)` gets here.
            label_end = parseLinkLabel(state, state.src.index("[", start))
            state.found += _destination_at(state.src, label_end + len("]("), state.pos)
        return True

    return noting


def _destination_at(source: str, start: int, end: int) -> list[Destination]:
    """The destination that follows `start` and any blanks, if there is one."""
    blanks = _BLANKS.match(source, start)
    start = blanks.end() if blanks else start
    parsed = parseLinkDestination(source, start, end)
    if not parsed.ok:
        return []
    if source[start] == "<":
        return [Destination(start + 1, parsed.pos - 1, "angled")]
    return [Destination(start, parsed.pos, "bare")]


def _new_scanner() -> MarkdownIt:
    scanner = new_parser().disable(["emphasis", "strikethrough", "entity", "newline"])  # None can hide a link.
    scanner.options["inline_definitions"] = True
    scanner.inline.ruler.at("link", _noting_destination(rules_inline.link))
    scanner.inline.ruler.at("image", _noting_destination(rules_inline.image))
    return scanner


_SCANNER = _new_scanner()


def _with_lf(text: str) -> str:
    """The text with LF for every line end. CRLF becomes a space and LF, so that every offset stays as it is."""
    return text.replace("\r\n", " \n").replace("\r", "\n")


def headings(body: str) -> list[Heading]:
    """The `#` headings outside code, quotes and lists, and a first line with `===` under it.

    Text above a line of `---` is a heading to CommonMark, but not here: in a note, that line is nearly always a rule.
    """
    source = _with_lf(body)
    # Every note is scanned when it is indexed, and most have one heading, at the top. So the scan stops at the last
    # line that could be one.
    end = max((mark.end() for mark in _HEADING_MARK.finditer(source)), default=0)
    if not end:
        return []
    source = "\n".join(source[:end].split("\n", _MAX_LINES_WITH_HEADINGS)[:_MAX_LINES_WITH_HEADINGS])
    tokens = _BlockScan(source, wanted=("heading_open", "inline")).run()
    found = []
    for opening, content in itertools.pairwise(tokens):
        if opening.type != "heading_open" or opening.level or not content.content:
            continue
        underlined_title = opening.markup == "=" and opening is tokens[0] and "\n" not in content.content
        if opening.markup.startswith("#") or underlined_title:
            found.append(Heading(int(opening.tag[1]), content.content))
    return found


def destinations(text: str, body: int = 0) -> Iterator[Destination]:
    """The destination of every link, image and definition outside code, in order.

    Frontmatter, which ends at `body`, is not markdown. But its values may be links, so each line is scanned by itself.
    """
    source = _with_lf(text)
    start = 0
    for line in lines(source[:body]):
        yield from _inline_destinations(source, start, start + len(line))
        start += len(line)

    line_starts = list(itertools.accumulate(map(len, lines(source[body:])), initial=body))
    scanned = None
    for token in _BlockScan(source[body:], wanted=("inline", "definition")).run():
        if token.map is None or token.map == scanned:  # The cells of a table's row share its line.
            continue
        scanned = token.map
        start, end = (line_starts[line] for line in token.map)
        # The parser takes the footnote `[^1]: [[note]]` for a definition.
        if token.type == "definition" and not token.meta["label"].startswith("^"):
            label = _DEFINITION_LABEL.match(source, start, end)
            yield from _destination_at(source, label.end(), end) if label else []
        else:
            yield from _inline_destinations(source, start, end)


def _inline_destinations(source: str, start: int, end: int) -> Iterator[Destination]:
    """The destinations in one block's lines.

    The block's own token has its text without the marks of quotes, lists and tables, so offsets in it would not be
    those of the source. The lines are scanned as typed instead: none of those marks can open a link or a code span.
    """
    typed = source[start:end]
    if "](" in typed or "[[" in typed:
        for found in _InlineScan(typed).run():
            yield Destination(start + found.start, start + found.end, found.style)
