"""The one parser of notes, with the rules that matter only for how a note looks."""

from collections.abc import Iterable, Iterator

from markdown_it.token import Token

from mem_universe.console.markdown import blocks, callouts, footnotes, images, logseq, marks
from mem_universe.note.markdown import new_parser

PARSER = new_parser()
for extension in (footnotes, marks, callouts, logseq, blocks):
    PARSER.use(extension.plugin)
PARSER.options["breaks"] = True  # Lines that agents appended one by one stay apart.


def words(tokens: Iterable[Token]) -> str:
    """What the tokens say, without their marks, and with each block on a line of its own."""
    return "".join(_words(tokens)).strip()


def _words(tokens: Iterable[Token]) -> Iterator[str]:
    for token in tokens:
        match token.type:
            case "inline":
                yield words(token.children or []) + "\n"
            case "softbreak" | "hardbreak":
                yield "\n"
            case "list_item_open" if token.info:  # The item's number.
                yield f"{token.info}{token.markup} "
            case "property_open":
                yield f"{token.info}: "
            case "task":
                yield f"{token.content or ('☑' if token.meta['done'] else '☐')} "
            case "s_open" | "s_close":  # Without them, a statement that was struck out would read as true.
                yield token.markup
            case "wiki" if token.markup and images.image_type(token.info.partition("#")[0]):
                pass
            case "block_id" | "bookkeeping":
                pass
            case _:
                yield token.content
