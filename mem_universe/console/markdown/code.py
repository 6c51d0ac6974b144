"""Code in colours. Pygments only names the kind of each token, and the style sheet has the colours."""

import functools
import posixpath

import pygments
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

from mem_universe.note import text

# Some lexers take time that grows with the square of a block's length, or of a line's.
MAX_BLOCK = 16 * 1024
_MAX_LINE = 500
# The prefix keeps Pygments' short names, such as `k` for a keyword, apart from the page's own classes.
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")
# Names that notes use, and Pygments does not know.
_ALIASES = {"base": "yaml", "canvas": "json", "dataviewjs": "js", "edn": "clojure", "jsonc": "json", "mathjax": "tex"}
_ALIASES |= {"yml": "yaml"}


@functools.cache
def _languages() -> frozenset[str]:
    """For any other name, Pygments would search all installed packages, each time."""
    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def coloured(source: str, language: str) -> Markup:
    """The code as HTML, with every character kept. It is plain if it is long, or its language is not known."""
    name = _ALIASES.get(language.lower(), language.lower())
    too_long = len(source) > MAX_BLOCK or any(len(line) > _MAX_LINE for line in source.split("\n"))
    if too_long or name not in _languages():
        return escape(source)
    lexer = get_lexer_by_name(name, stripnl=False)
    tokens = list(lexer.get_tokens(source))
    # A few lexers leave out or rewrite what they do not expect.
    if "".join(piece for _, piece in tokens) != source:
        return escape(source)
    return Markup(pygments.format(tokens, _FORMATTER))


def coloured_file(path: str, content: str) -> Markup:
    """A file's text as HTML, in the language that its extension names. Its lines end in LF, as lexers expect."""
    source = text.cr_to_lf(content.replace("\r\n", "\n")).removeprefix(text.BOM).removesuffix("\n") + "\n"
    return coloured(source, posixpath.splitext(path)[1].removeprefix("."))
