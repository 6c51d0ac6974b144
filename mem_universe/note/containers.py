"""Block rules for footnotes and for Logseq's `#+BEGIN` blocks. Both decide which of a note's lines are code."""

import re

from markdown_it.rules_block import StateBlock
from mdit_py_plugins.footnote.index import footnote_def

# The blocks that hold code, each with its language, and those that hold text.
_CODE_BLOCKS = {"SRC": "", "EXAMPLE": "", "EXPORT": "", "QUERY": "clojure"}
_TEXT_BLOCKS = ("QUOTE", "NOTE", "TIP", "IMPORTANT", "CAUTION", "WARNING", "PINNED")
_BEGIN = re.compile(rf"#\+BEGIN_(?P<name>{'|'.join([*_CODE_BLOCKS, *_TEXT_BLOCKS])})\b *(?P<rest>.*)", re.IGNORECASE)


def footnote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """One footnote cannot be defined within another: moving both to the note's end would tear their blocks apart."""
    if silent:
        return footnote_def(state, line, end, silent)
    if state.env.get("in_footnote"):
        return False
    state.env["in_footnote"] = True
    found = footnote_def(state, line, end, silent)
    state.env["in_footnote"] = False
    return found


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


def begin_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A block of code becomes a fence. One of text becomes a quote, with its name in `markup` and title in `info`."""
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
        opening = state.push("blockquote_open", "blockquote", 1)
        opening.map, opening.markup, opening.info = [line, last + 1], name, begin["rest"]
        line_max, state.lineMax = state.lineMax, last  # A paragraph runs on to this line, whatever end it is given.
        state.md.block.tokenize(state, line + 1, last)
        state.lineMax = line_max
        state.push("blockquote_close", "blockquote", -1)
    state.line = last + 1
    return True
