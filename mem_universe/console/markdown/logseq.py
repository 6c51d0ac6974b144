"""What Logseq adds to markdown: properties, `#+BEGIN` blocks, references to blocks, and its own embeds and sizes.

The new inline tokens are `block_reference`, whose `info` is a block's id and whose `markup` is "!" for an embed, and
`property_open` with `property_close`. What Logseq keeps for itself, and does not show, becomes `bookkeeping`.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from mem_universe.console.markdown.callouts import make_callout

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
# The blocks that hold code, each with its language, and those that hold text.
_CODE_BLOCKS = {"SRC": "", "EXAMPLE": "", "EXPORT": "", "QUERY": "clojure"}
_TEXT_BLOCKS = ("QUOTE", "NOTE", "TIP", "IMPORTANT", "CAUTION", "WARNING", "PINNED")
_BEGIN = re.compile(rf"#\+BEGIN_(?P<name>{'|'.join([*_CODE_BLOCKS, *_TEXT_BLOCKS])})\b *(?P<rest>.*)", re.IGNORECASE)


def plugin(parser: MarkdownIt) -> None:
    parser.block.ruler.after("fence", "begin_block", _begin_block, {"alt": ["paragraph", "reference"]})
    # Before the rule for plain text, which would run past the start of a key or a reference.
    parser.inline.ruler.before("text", "property", _property)
    parser.inline.ruler.before("link", "logseq_link", _link)
    parser.inline.ruler.before("link", "image_size", _image_size)
    parser.inline.add_terminator_char("(")


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _end_of_block(state: StateBlock, line: int, end: int, name: str) -> int | None:
    """The line of the `#+END`. The search stops at the next such `#+BEGIN`, so that no line is read many times."""
    margin = min(state.blkIndent, state.sCount[line])  # The block may start by ending a list that is indented further.
    for number in range(line + 1, end):
        text = _line(state, number).rstrip().upper()
        if text.startswith(f"#+BEGIN_{name}") or (text and state.sCount[number] < margin):
            return None
        if text == f"#+END_{name}":
            return number
    return None


def _begin_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    begin = _BEGIN.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if not begin or (last := _end_of_block(state, line, end, name := begin["name"].upper())) is None:
        return False
    if silent:
        return True
    if name in _CODE_BLOCKS:
        code = state.push("fence", "code", 0)
        code.map, code.info = [line, last + 1], _CODE_BLOCKS[name] or begin["rest"]
        code.content = state.getLines(line + 1, last, state.sCount[line], True)
    else:
        opening = state.push("quote_open", "blockquote", 1)
        if name != "QUOTE":
            state.tokens += make_callout(opening, name, begin["rest"])
        line_max, state.lineMax = state.lineMax, last  # A paragraph runs on to this line, whatever end it is given.
        state.md.block.tokenize(state, line + 1, last)
        state.lineMax = line_max
        state.push("quote_close", opening.tag, -1)
    state.line = last + 1
    return True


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
