"""The search page."""

import re

from starlette.responses import Response

from mem_universe.console.highlight import Highlighter
from mem_universe.console.visit import Visit, status_of
from mem_universe.errors import MemError
from mem_universe.memory import Hit, Selection
from mem_universe.memory.view.index import MAX_RESULTS
from mem_universe.note import paths, times

_FILTERS = ("prefix", "type", "tag", "since", "until")
_FIRST_RESULTS = 20
_MARKUP = re.compile(r"^(?:#{1,6} +|> ?|```.*)|`|\*\*|\[\[|\]\]", re.MULTILINE)


def search(visit: Visit) -> Response:
    query, exact = visit.query("q"), bool(visit.query("exact"))
    filters = {name: visit.query(name).strip() for name in _FILTERS}
    limit = MAX_RESULTS if visit.query("more") else _FIRST_RESULTS
    asked = bool(query.strip() or any(filters.values()))
    values = {"query": query, "exact": exact, "filters": filters, "asked": asked}
    try:
        since, until = times.since(filters["since"]), times.until(filters["until"])
        selection = Selection(
            paths.folder(filters["prefix"]), type=filters["type"], tag=filters["tag"], since=since, until=until
        )
        hits = visit.view.index.search(query, selection, limit, exact=exact) if asked else []
        terms = visit.view.index.terms_sought(query, selection) if hits and not exact else []
    except MemError as error:
        return visit.render("search", status_of(error), error=error, **values)
    mark = Highlighter(terms, literal=query)
    results = [(hit.note, mark(hit.note.title), mark(hit.snippet if exact else _prose(hit))) for hit in hits]
    return visit.render("search", results=results, more=len(results) == limit < MAX_RESULTS, **values)


def _prose(hit: Hit) -> str:
    """The snippet without markdown's marks, or the title that stands above it."""
    snippet = _MARKUP.sub("", hit.snippet) if paths.is_markdown(hit.note.path) else hit.snippet
    return snippet.removeprefix(hit.note.title + "\n").strip()
