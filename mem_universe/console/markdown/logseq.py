"""What Logseq adds to markdown: properties, references to blocks, and its own embeds and sizes.

The new inline tokens are `block_reference`, whose `info` is a block's id and whose `markup` is "!" for an embed, and
`property_open` with `property_close`. What Logseq keeps for itself, and does not show, becomes `bookkeeping`.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
BLOCK_REFERENCE = re.compile(rf"\(\((?P<id>{_ID})\)\)")
_PAGE_OR_BLOCK = rf"(?:\[\[(?P<page>[^\[\]\n]{{1,1024}})\]\]|{BLOCK_REFERENCE.pattern})"
_EMBED = re.compile(rf"\{{\{{embed {_PAGE_OR_BLOCK} ?\}}\}}")
_LABELLED_LINK = re.compile(rf"\[(?P<label>[^\[\]\n]{{1,1024}})\]\({_PAGE_OR_BLOCK}\)")
_IMAGE_SIZE = re.compile(r"\{:height \d{1,4},? :width (?P<width>\d{1,4})\}")
# Obsidian's Dataview has the same form.
_PROPERTY = re.compile(r"(?P<key>[\w.-]{1,64}):: +(?P<value>.*)")
_BOOKKEEPING = re.compile(
    rf"""
      id::\ (?P<id>{_ID}) $
    | (?: collapsed | heading | background-color | (?:card|query)-[a-z-]+ | logseq\.[\w.-]+ ) ::\ .*
    | [a-z_-]{{1,20}} ::\ \d{{13}} $                    # when a block was made, changed or done, in milliseconds
    | :LOGBOOK: \n (?: \ * (?:CLOCK:|\*) .* \n )* \ * :END:
    """,
    re.VERBOSE | re.MULTILINE,
)


def plugin(parser: MarkdownIt) -> None:
    # Before the rule for plain text, which would run past the start of a key or a reference.
    parser.inline.ruler.before("text", "property", _property)
    parser.inline.ruler.before("link", "logseq_link", _link)
    parser.inline.ruler.before("link", "image_size", _image_size)
    parser.inline.add_terminator_char("(")


def _property(state: StateInline, silent: bool) -> bool:
    """A line such as `type:: [[Book]]`."""
    at_line_start = not state.pos or state.src[state.pos - 1] == "\n" or _follows_indent(state)
    if silent or not at_line_start:
        return False
    if found := _BOOKKEEPING.match(state.src, state.pos, state.posMax):
        token = state.push("block_id" if found["id"] else "bookkeeping", "", 0)
        token.info, token.content = found["id"] or "", found[0]
    elif found := _PROPERTY.match(state.src, state.pos, state.posMax):
        state.push("property_open", "span", 1).info = found["key"]
        end = state.posMax
        state.pos, state.posMax = found.span("value")
        state.md.inline.tokenize(state)
        state.posMax = end
        state.push("property_close", "span", -1)
    else:
        return False
    state.pos = found.end()
    return True


def _follows_indent(state: StateInline) -> bool:
    """The rule for a line's end also takes the next line's leading spaces."""
    return bool(state.tokens) and state.tokens[-1].type == "softbreak" and not state.pending


def _link(state: StateInline, silent: bool) -> bool:
    """`((id))`, `{{embed [[page]]}}`, `{{embed ((id))}}`, and either kind of target under a label."""
    pattern = {"(": BLOCK_REFERENCE, "{": _EMBED, "[": _LABELLED_LINK}.get(state.src[state.pos])
    found = pattern.match(state.src, state.pos, state.posMax) if pattern and not state.linkLevel else None
    if not found:
        return False
    if not silent:
        page = found.groupdict().get("page")
        token = state.push("wiki" if page else "block_reference", "", 0)
        token.info, token.markup = page or found["id"], "!" if pattern is _EMBED else ""
        token.content = found.groupdict().get("label") or page or ""
    state.pos = found.end()
    return True


def _image_size(state: StateInline, silent: bool) -> bool:
    found = _IMAGE_SIZE.match(state.src, state.pos, state.posMax)
    if silent or not found or state.pending or not state.tokens or state.tokens[-1].type != "image":
        return False
    state.tokens[-1].content += f"|{found['width']}"  # As Obsidian gives a width.
    state.pos = found.end()
    return True
