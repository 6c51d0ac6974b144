"""`--update`: which files an import may replace. What was changed here, also by deleting or moving it, is kept."""

import itertools
import shlex
from collections.abc import Iterable

from mem_universe.errors import Invalid
from mem_universe.memory import View

_NAMES_FOLLOWED = 100


def check_not_moved(view: View, folder: str, names: Iterable[str]) -> None:
    """Refuse a default folder that has been moved, as an import advises: the new files would lie apart from the rest.

    The move is not followed unasked, since the new place may be one that more agents can read.
    """
    if view.is_folder(folder):
        return
    for name in itertools.islice(names, _NAMES_FOLLOWED):
        moved = view.history.moved_to(folder + name)
        if moved and moved.endswith("/" + name):
            now = moved.removesuffix(name)
            raise Invalid(f"{folder} was moved to {now}. To update it there, add `--into {shlex.quote(now)}`.")


def obstacle(view: View, path: str, name: str, source_blob: str) -> str | None:
    """Why the source's file `name` must not be put at `path`, which holds something else or nothing."""
    here, imported = view.blob_of(path), view.history.imported_blob(path, name)
    if here == imported:
        return None
    if imported is None:
        return f"a different note is at {path}, which no import put there, and is kept"
    if here is None:
        return f"{path} was deleted or moved here: an import without --update brings it back"
    if source_blob == imported:
        return f"{path} was changed here, and is kept"
    return f"{path} was changed both here and at the source, and is kept: merge the two by hand"
