"""Search, and the preview of what `recall` gives an agent."""

import math
import re

from starlette.responses import Response

from mem_universe.console.highlight import Highlighter
from mem_universe.console.listing import listing
from mem_universe.console.site import Visit, status_of
from mem_universe.errors import Invalid, MemError
from mem_universe.memory import Json
from mem_universe.memory.facade import MAX_RESULTS
from mem_universe.note import paths
from mem_universe.recall import recall
from mem_universe.recall.pack import BYTES_PER_TOKEN

_FILTERS = ("prefix", "type", "tag", "since")
_FIRST_RESULTS = 20
_BUDGET = 1500
_MARKUP = re.compile(r"^(?:#{1,6} +|> ?|```.*)|`|\*\*|\[\[|\]\]", re.MULTILINE)


def search(visit: Visit) -> Response:
    query, exact = visit.query("q"), bool(visit.query("exact"))
    filters = {name: visit.query(name).strip() for name in _FILTERS}
    limit = MAX_RESULTS if visit.query("more") else _FIRST_RESULTS
    values = {"query": query, "exact": exact, "filters": filters, "asked": bool(query.strip() or any(filters.values()))}
    try:
        found = visit.memory.search(visit.caller, query, limit=limit, exact=exact, project="", layer="", **filters)
    except MemError as error:
        return visit.render("search", status_of(error), error=error, **values)
    mark = Highlighter(query, exact=exact)
    results = [
        result | {"marked_title": mark(result["title"]), "marked": mark(result["snippet"] if exact else _prose(result))}
        for result in found["results"]
    ]
    more = len(results) == limit < MAX_RESULTS
    return visit.render("search", results=results, more=more, warning=found.get("warning"), **values)


def _prose(result: Json) -> str:
    """The snippet without markdown's marks, or the title that stands above it."""
    snippet = _MARKUP.sub("", result["snippet"]) if paths.is_markdown(result["path"]) else result["snippet"]
    return str(snippet.removeprefix(result["title"] + "\n").strip())


def recall_preview(visit: Visit) -> Response:
    task, project, budget = visit.query("task"), visit.query("project"), visit.query("budget").strip() or str(_BUDGET)
    folders, _ = listing(visit.memory, visit.memory.view(visit.caller)).children(paths.PROJECTS)
    values = {"task": task, "project": project, "budget": budget, "projects": [folder for folder, _ in folders[:200]]}
    try:
        if not re.fullmatch("[0-9]{1,9}", budget):
            raise Invalid(f"the budget is a number of tokens, such as {_BUDGET}.")
        pack = recall(visit.memory, visit.caller, task, project, int(budget))
    except MemError as error:
        return visit.render("recall", status_of(error), error=error, **values)
    return visit.render(
        "recall", pack=pack, tokens=math.ceil(len(pack["context"].encode()) / BYTES_PER_TOKEN), **values
    )
