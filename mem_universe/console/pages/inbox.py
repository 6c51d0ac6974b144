"""The owner's review of proposals."""

from starlette.responses import Response

from mem_universe import inbox
from mem_universe.console import textarea
from mem_universe.console.site import Visit, status_of
from mem_universe.errors import MemError
from mem_universe.memory.proposals import MAX_WAITING


def waiting(visit: Visit) -> Response:
    return visit.render("inbox", proposals=inbox.waiting(visit.memory, visit.caller), limit=MAX_WAITING)


def _review(visit: Visit) -> inbox.Review:
    return inbox.review(visit.memory, visit.caller, visit.request.path_params["id"])


def review(visit: Visit) -> Response:
    return visit.render("proposal", review=_review(visit), typed={})


def decide(visit: Visit) -> Response:
    found = _review(visit)
    if visit.field("decision") != "approve":
        return visit.changed(inbox.reject(visit.memory, visit.caller, found.id), "Rejected.", visit.url("inbox"))
    texts = {}
    for target in found.targets:
        if target.editable is not None and (sent := visit.form.get(f"content:{target.path}")) is not None:
            content = textarea.restored(target.editable, sent)
            if content != target.editable or target.merged is not None:
                texts[target.path] = content
    seen = {target.path: visit.field(f"seen:{target.path}") for target in found.targets}
    try:
        result = inbox.approve(
            visit.memory, visit.caller, found.id, texts=texts, seen=seen, version=visit.field("version")
        )
    except MemError as error:
        return visit.render("proposal", status_of(error), review=_review(visit), typed=texts, error=error)
    return visit.changed(result, "Approved.", visit.url("inbox"))
