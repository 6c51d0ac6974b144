"""The first page: search, what happened lately, and what needs attention."""

from collections.abc import Iterator
from typing import NamedTuple

from starlette.responses import Response

from mem_universe.console import chart
from mem_universe.console.visit import Visit
from mem_universe.errors import NotFound
from mem_universe.memory import Selection
from mem_universe.memory.status import Status
from mem_universe.note import text

_RECENT = 10
_PINS = 8
_HELD = 5


class Trouble(NamedTuple):
    what: str
    mend: str = ""
    url: str = ""


def show(visit: Visit) -> Response:
    view = visit.view
    status = visit.memory.status(visit.caller) if visit.caller.unscoped else None
    recent = view.history.changes(limit=_RECENT).entries
    present = [entry.path for entry in recent if view.find(entry.path) == entry.path]
    return visit.render(
        "home",
        status=status,
        notes=status.notes if status else len(view.listing.paths),
        empty=next(view.walk(), None) is None and not recent,
        troubles=list(_troubles(visit, status)) if status else [],
        recent=recent,
        titles={file.path: file.title for file in view.index.describe(present)},
        pinned=view.index.pins(Selection(current=True), _PINS),
        chart=chart.draw(view.history.activity(chart.start())),
    )


def _troubles(visit: Visit, status: Status) -> Iterator[Trouble]:
    sync, held = status.sync, status.held
    if sync.state == "failing":
        yield Trouble(
            f"Sync is failing: {sync.error}",
            "Changes are safe here, and are pushed once it works. `mem doctor` on the server checks the remote and "
            "its credentials; `mem sync` retries at once.",
        )
    if sync.conflicts:
        clashing = text.count(len(sync.conflicts), "note")
        yield Trouble(
            f"Two machines changed the same lines of {clashing}.", "Compare the texts", visit.url("conflicts")
        )
    for file in held[:_HELD]:
        yield Trouble(f"{file.path} is not committed: it {file.reason}.", file.mend)
    if len(held) > _HELD:
        yield Trouble(f"{len(held) - _HELD:,} more files are not committed.", "`mem doctor` lists them.")
    if error := status.index.semantic.error:
        yield Trouble(f"Search by meaning is off: {error}", "Mend that and restart, or set `MEM_SEMANTIC=off`.")
    yield from (Trouble(warning.message) for warning in status.warnings)


def nothing(visit: Visit) -> Response:
    raise NotFound("the console has no such page.")
