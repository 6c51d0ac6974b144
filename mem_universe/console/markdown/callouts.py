"""Callouts: a quote that starts with `[!tip] A title`. With `-` after the bracket it is folded, with `+` unfolded."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

# After a bar, themes take options of their own: `[!tip|wide]`. With a `(` next, the brackets are a link's.
_HEAD = re.compile(r"\[!(?P<name>[^\[\]|\n]{1,64})(?:\|[^\]\n]*)?\](?!\()(?P<fold>[+-]?)[ \t]*(?P<title>.*)\n?")
# Each kind has a colour and an icon in the style sheet, and these further names. An unknown name is a note.
_KINDS = {
    "note": (),
    "abstract": ("summary", "tldr"),
    "info": (),
    "todo": (),
    "tip": ("hint", "important"),
    "success": ("check", "done"),
    "question": ("help", "faq"),
    "warning": ("caution", "attention"),
    "failure": ("fail", "missing"),
    "danger": ("error",),
    "bug": (),
    "example": (),
    "quote": ("cite",),
}
_KIND_OF = {name: kind for kind, others in _KINDS.items() for name in (kind, *others)}


def plugin(parser: MarkdownIt) -> None:
    # Before the text of blocks is parsed, so that the title and the body are each parsed by themselves.
    parser.core.ruler.before("inline", "callouts", _callouts)


def _callouts(state: StateCore) -> None:
    state.tokens = list(_with_callouts(state.tokens))


def _with_callouts(tokens: list[Token]) -> Iterator[Token]:
    """The tokens are a flat list, in which a paragraph is three: its opening, its text and its closing."""
    open_quotes: list[Token] = []
    index = 0
    while index < len(tokens):
        token = tokens[index]
        index += 1
        yield token
        if token.type == "blockquote_close":
            token.tag = open_quotes.pop().tag
        elif token.type == "blockquote_open":
            open_quotes.append(token)
            if token.markup not in (">", "QUOTE"):  # Logseq's `#+BEGIN_TIP`.
                yield from _make_callout(token, token.markup, token.info)
            elif tokens[index].type == "paragraph_open" and (head := _HEAD.match(tokens[index + 1].content)):
                yield from _make_callout(token, head["name"], head["title"], head["fold"])
                text = tokens[index + 1]
                text.content = text.content[head.end() :]
                if not text.content:
                    index += 3


def _make_callout(quote: Token, name: str, title: str, fold: str = "") -> list[Token]:
    """Turn the opening of a quote into a callout's, and give the tokens of its title, which are to follow it."""
    quote.tag = "details" if fold else "div"
    quote.attrs["class"] = f"callout callout-{_KIND_OF.get(name.strip().lower(), 'note')}"
    if fold == "+":
        quote.attrs["open"] = ""
    tag, level = "summary" if fold else "p", quote.level + 1
    return [
        Token("callout_title_open", tag, 1, {"class": "callout-title"}, level=level, block=True),
        Token("inline", "", 0, level=level + 1, children=[], content=title or name.strip().capitalize()),
        Token("callout_title_close", tag, -1, level=level, block=True),
    ]
