"""A note as HTML. The note is untrusted: its HTML stays text, and only images from the memory itself are loaded."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markupsafe import Markup

from mem_universe.note.links import EXTERNAL, Link
from mem_universe.note.markdown import new_parser

IMAGES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp", "avif": "avif", "svg": "svg+xml"}
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_ADDRESS = re.compile(r"(https?://(?:[!#-&*-;=?-~]|\([!-'*-~]{0,200}\))+(?<![.,;:!?*\]]))")
_CJK_PUNCTUATION = re.compile("[\u2018-\u201d\u2026\u3001-\u301f\uff01-\uff65]")
_TASK = re.compile(r"\[([ xX])\] ")


class Place(NamedTuple):
    """Where a link leads: the address of its page, and that of its bytes if it is an image."""

    page: str
    image: str = ""


Resolve = Callable[[Link], Place | None]


def image_type(path: str) -> str | None:
    kind = IMAGES.get(posixpath.splitext(path)[1][1:].lower())
    return kind and f"image/{kind}"


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark leaves `**注意：**先备份` unparsed, for want of a space that Chinese does not have."""
    start = state.pos
    if not emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*":
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.close |= bool(start and _CJK_PUNCTUATION.match(state.src, start - 1))
            delimiter.open |= bool(_CJK_PUNCTUATION.match(state.src, state.pos))
    return True


_PARSER = new_parser()
_PARSER.options["breaks"] = True  # Lines that agents appended one by one stay apart.
_PARSER.inline.ruler.at("emphasis", _emphasis)


def _anchor(heading: str) -> str:
    """The prefix keeps a note's headings apart from the page's own ids."""
    return "h-" + re.sub(r"[^\w-]", "", "-".join(heading.lower().split()))


def _html(markup: str) -> Token:
    return Token("html_inline", "", 0, content=markup)


def _opening(target: str, kind: str, resolve: Resolve) -> tuple[Markup, Place | None]:
    if kind != "wiki" and _WEB.match(target):
        return Markup('<a class="away" href="{}" rel="noopener noreferrer nofollow">').format(target), None
    name, _, heading = (part if kind == "wiki" else unquote(part) for part in target.partition("#"))
    place = Place("") if not name else None
    if name and (kind == "wiki" or not EXTERNAL.match(target)):
        place = resolve(Link(0, 0, name.strip(), kind))
    if place is None:
        return Markup('<a class="missing" title="{} leads to no note">').format(name), None
    return Markup('<a href="{}">').format(place.page + (f"#{_anchor(heading)}" if heading else "")), place


def _image(target: str, kind: str, label: str, resolve: Resolve, *, in_link: bool) -> Token:
    opening, place = _opening(target, kind, resolve)
    if place and place.image:
        return _html(Markup('<img src="{}" alt="{}" loading="lazy">').format(place.image, label))
    words = Markup("{}").format(label if place else f"Image not loaded: {label or target}")
    return _html(words if in_link else opening + words + Markup("</a>"))


def _inline(tokens: list[Token], resolve: Resolve) -> Iterator[Token]:
    in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
            yield _html(_opening(str(token.attrs["href"]), "bare", resolve)[0]) if in_link else token
        elif token.type == "image":
            yield _image(str(token.attrs["src"]), "bare", token.content, resolve, in_link=in_link)
        elif token.type == "wiki" and token.markup:
            yield _image(token.info, "wiki", token.info, resolve, in_link=in_link)
        elif token.type == "wiki":
            yield _html(_opening(token.info, "wiki", resolve)[0] + token.content + Markup("</a>"))
        elif token.type == "text" and not in_link:
            for at, piece in enumerate(_ADDRESS.split(token.content)):
                link = _opening(piece, "bare", resolve)[0] + piece + Markup("</a>") if at % 2 else None
                yield _html(link) if link else Token("text", "", 0, content=piece)
        else:
            yield token


def render(body: str, resolve: Resolve, title: str = "") -> Markup:
    """A first heading that only repeats the `title` is left out."""
    tokens, anchors = _PARSER.parse(body), Counter[str]()
    if tokens and tokens[0].type == "heading_open" and " ".join(tokens[1].content.split()) == title:
        tokens = tokens[3:]
    for at, token in enumerate(tokens):
        if token.type == "heading_open":
            anchor = _anchor(tokens[at + 1].content)
            token.attrs["id"] = f"{anchor}-{anchors[anchor]}" if anchors[anchor] else anchor
            anchors[anchor] += 1
        elif style := token.attrs.pop("style", None):  # A table's alignment. The policy allows no inline style.
            token.attrs["class"] = str(style).removeprefix("text-align:")
        elif token.children:
            first = token.children[0]
            if (
                tokens[at - 2].type == "list_item_open"
                and first.type == "text"
                and (task := _TASK.match(first.content))
            ):
                first.content, tokens[at - 2].attrs["class"] = first.content[task.end() :], "task"
                token.children.insert(0, _html(f'<input type="checkbox" disabled{" checked" * (task[1] != " ")}> '))
            token.children = list(_inline(token.children, resolve))
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
