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
# A web address in running text. The group around all of it makes `split` keep the addresses.
_ADDRESS = re.compile(
    r"(https?://(?:"
    r"[!#-&*-;=?-~]"  # Printable ASCII, but no quote, parenthesis, < or >, which usually stand around an address.
    r"|\([!-'*-~]{0,200}\)"  # Parentheses belong to it where they pair up, as in Wikipedia's addresses.
    r")+(?<![.,;:!?*\]]))"  # Punctuation at the end belongs to the sentence.
)
# Curly quotes, the ellipsis, CJK stops and brackets, and the full-width forms of ASCII.
_CJK_PUNCTUATION = re.compile("[\u2018-\u201d\u2026\u3001-\u301f\uff01-\uff65]")
# The box at the start of a task: `[ ] ` or `[x] `.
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
    """The parser's rule for `*` and `_`, changed so that stars also work beside CJK punctuation.

    In CommonMark, stars after punctuation close only if a space or more punctuation follows. Chinese has no spaces,
    so `**注意：**先备份` would stay unparsed. The same goes for stars that open before punctuation.
    """
    start = state.pos
    if not emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*":
        stars = state.pos - start
        for delimiter in state.delimiters[-stars:]:  # The rule has just added one for each star.
            delimiter.close |= bool(start and _CJK_PUNCTUATION.match(state.src, start - 1))
            delimiter.open |= bool(_CJK_PUNCTUATION.match(state.src, state.pos))
    return True


_PARSER = new_parser()
_PARSER.options["breaks"] = True  # Lines that agents appended one by one stay apart.
_PARSER.inline.ruler.at("emphasis", _emphasis)


def _anchor(heading: str) -> str:
    """A heading's id: `Set up, fast` has `h-set-up-fast`. The prefix keeps it apart from the page's own ids."""
    return "h-" + re.sub(r"[^\w-]", "", "-".join(heading.lower().split()))


def _html(markup: str) -> Token:
    return Token("html_inline", "", 0, content=markup)


def _link_tag(target: str, kind: str, resolve: Resolve) -> tuple[Markup, Place | None]:
    """The opening `<a>` of a link, and its place if it leads into the memory. `kind` is as in `Link`."""
    if kind != "wiki" and _WEB.match(target):
        return Markup('<a class="away" href="{}" rel="noopener noreferrer nofollow">').format(target), None
    name, _, heading = (part if kind == "wiki" else unquote(part) for part in target.partition("#"))
    place = Place("") if not name else None  # With no name, the link leads to a heading of this page.
    if name and (kind == "wiki" or not EXTERNAL.match(target)):
        place = resolve(Link(0, 0, name.strip(), kind))
    if place is None:
        return Markup('<a class="missing" title="{} leads to no note">').format(name), None
    return Markup('<a href="{}">').format(place.page + (f"#{_anchor(heading)}" if heading else "")), place


def _image(target: str, kind: str, label: str, resolve: Resolve, *, in_link: bool) -> Token:
    """An image from the memory, or else a link in its stead. Inside a link, which can hold no other, just words."""
    opening, place = _link_tag(target, kind, resolve)
    if place and place.image:
        return _html(Markup('<img src="{}" alt="{}" loading="lazy">').format(place.image, label))
    words = Markup("{}").format(label if place else f"Image not loaded: {label or target}")
    return _html(words if in_link else opening + words + Markup("</a>"))


def _inline(tokens: list[Token], resolve: Resolve) -> Iterator[Token]:
    """The tokens of one block, with its links, images and bare web addresses as finished HTML."""
    in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
            yield _html(_link_tag(str(token.attrs["href"]), "bare", resolve)[0]) if in_link else token
        elif token.type == "image":
            yield _image(str(token.attrs["src"]), "bare", token.content, resolve, in_link=in_link)
        elif token.type == "wiki" and token.markup:  # An embed: `![[name]]`.
            yield _image(token.info, "wiki", token.info, resolve, in_link=in_link)
        elif token.type == "wiki":
            yield _html(_link_tag(token.info, "wiki", resolve)[0] + token.content + Markup("</a>"))
        elif token.type == "text" and not in_link:
            yield from _with_addresses_linked(token.content, resolve)
        else:
            yield token


def _with_addresses_linked(text: str, resolve: Resolve) -> Iterator[Token]:
    for index, piece in enumerate(_ADDRESS.split(text)):
        is_address = index % 2 == 1  # The pieces alternate between plain text and an address.
        if is_address:
            yield _html(_link_tag(piece, "bare", resolve)[0] + piece + Markup("</a>"))
        else:
            yield Token("text", "", 0, content=piece)


def _add_checkbox(item: Token, children: list[Token]) -> None:
    """If a list item's text, which is in `children`, starts with a task's box, draw that as a checkbox."""
    first = children[0]
    if first.type == "text" and (task := _TASK.match(first.content)):
        first.content = first.content[task.end() :]
        item.attrs["class"] = "task"
        checked = "" if task[1] == " " else " checked"
        children.insert(0, _html(f'<input type="checkbox" disabled{checked}> '))


def render(body: str, resolve: Resolve, title: str = "") -> Markup:
    """A note's body as HTML. A first heading that only repeats the `title` is left out."""
    # The tokens are a flat list. A heading is three of them: its opening, its text and its closing.
    tokens = _PARSER.parse(body)
    if tokens and tokens[0].type == "heading_open" and " ".join(tokens[1].content.split()) == title:
        tokens = tokens[3:]
    times_used = Counter[str]()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            anchor = _anchor(tokens[index + 1].content)
            token.attrs["id"] = f"{anchor}-{times_used[anchor]}" if times_used[anchor] else anchor
            times_used[anchor] += 1
        elif style := token.attrs.pop("style", None):
            # A table cell's alignment becomes a class, since the Content-Security-Policy allows no inline style.
            token.attrs["class"] = str(style).removeprefix("text-align:")
        elif token.children:
            container = tokens[index - 2]  # Between a list item and its text stands the opening of a paragraph.
            if container.type == "list_item_open":
                _add_checkbox(container, token.children)
            token.children = list(_inline(token.children, resolve))
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
