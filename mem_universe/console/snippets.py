"""A search result's snippet, without markdown's marks. What only looks like one, such as `2**8`, stays."""

from markdown_it.token import Token

from mem_universe.console.markdown.dialect import PARSER, words
from mem_universe.memory import Hit
from mem_universe.note import frontmatter, paths, text

# Further down in a note, it would take too long to find out whether a snippet lies in code.
_MAX_CHARACTERS_BEFORE = 32 * 1024
_MAX_LINES = 4


def as_read(hit: Hit) -> str:
    """The first lines of a snippet, without the title that stands above it on the page."""
    rows = [row for row in _words(hit).split("\n") if row.strip()]
    if rows[:1] == [hit.note.title]:
        del rows[0]
    return "\n".join(rows[:_MAX_LINES]) + (" …" if len(rows) > _MAX_LINES else "")


def _words(hit: Hit) -> str:
    """Code, frontmatter and files that are not markdown stay as they were typed."""
    # The note up to the end of the snippet's first line.
    head = "".join(text.lines(hit.text[: _MAX_CHARACTERS_BEFORE + 1])[: hit.line])
    body_start = frontmatter.parse(hit.text).body
    if not paths.is_markdown(hit.note.path) or not body_start < len(head) <= _MAX_CHARACTERS_BEFORE:
        return hit.snippet
    code = _code_at_end(head[body_start:])
    if not code:
        return words(PARSER.parse(hit.snippet))
    # Once its fence is opened again, the snippet reads as it does in the note.
    return words(PARSER.parse(f"{code.markup}\n{hit.snippet}")) if code.markup else hit.snippet


def _code_at_end(source: str) -> Token | None:
    """The block of code within which the last line lies, unless that line is its opening fence."""
    tokens: list[Token] = []
    source = text.cr_to_lf(source.replace("\r\n", "\n")).rstrip()
    PARSER.block.parse(source, PARSER, {}, tokens)
    last_line = source.count("\n")
    for token in tokens:
        if token.type in ("fence", "code_block") and token.map:
            first_line_within = token.map[0] + (token.type == "fence")
            if first_line_within <= last_line < token.map[1]:
                return token
    return None
