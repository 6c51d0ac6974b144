"""The owner's review of proposals."""

from starlette.responses import Response

from mem_universe import inbox
from mem_universe.console import textarea
from mem_universe.console.site import Visit, status_of
from mem_universe.errors import MemError
from mem_universe.memory.proposals import MAX_WAITING


def waiting(visit: Visit) -> Response:
    return visit.render("inbox", proposals=inbox.waiting(visit.view), limit=MAX_WAITING)


def _review(visit: Visit) -> inbox.Review:
    return inbox.review(visit.memory.view(visit.caller), visit.request.path_params["id"])


def review(visit: Visit) -> Response:
    return visit.render("proposal", review=_review(visit), typed={})


def decide(visit: Visit) -> Response:
    found, back = _review(visit), visit.url("inbox")
    if visit.field("decision") != "approve":
        rejected = visit.change(lambda draft: inbox.reject(draft, found.id))
        return visit.changed(rejected, lambda _: ("Rejected.", back), if_proposed=back)
    texts = {}
    for target in found.targets:
        if target.editable is not None and (sent := visit.form.get(f"content:{target.path}")) is not None:
            content = textarea.restored(target.editable, sent)
            if content != target.editable or target.merged is not None:
                texts[target.path] = content
    seen = {target.path: visit.field(f"seen:{target.path}") for target in found.targets}
    try:
        outcome = visit.change(
            lambda draft: inbox.approve(draft, found.id, texts=texts, seen=seen, version=visit.field("version"))
        )
    except MemError as error:
        return visit.render("proposal", status_of(error), review=_review(visit), typed=texts, error=error)
    return visit.changed(outcome, lambda _: ("Approved.", back), if_proposed=back)
