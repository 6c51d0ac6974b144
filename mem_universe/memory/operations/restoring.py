"""Bringing back a note or a folder as it was at an earlier commit."""

from mem_universe.errors import Invalid
from mem_universe.memory.draft import Draft
from mem_universe.memory.results import Saved
from mem_universe.memory.view import version_of
from mem_universe.memory.warnings import WarningCode
from mem_universe.note import paths


def restore(draft: Draft, path: str, commit: str = "", *, whole: bool = False) -> Saved:
    """Put back the note or the folder's files, byte for byte. Only with `whole` are a folder's others removed."""
    view, history = draft.view, draft.view.history
    name = paths.folder(path).rstrip("/")
    if "/" in name and not draft.caller.sees(name + "/"):
        draft.target(name)  # Outside the scope this is forbidden, whether or not anything was ever there.
    place = history.place(path)
    if place is None:
        raise view.not_found(draft.target(path))
    is_folder = place.endswith("/")
    draft.target(place + "any" if is_folder else place)

    by_default = not commit
    commit = commit or _before_last_change(draft, place)
    files = history.folder_at(place, commit) if is_folder else {place: history.open(place, commit)[1]}
    draft.looked_at.update(files)
    changed = {path: file for path, file in files.items() if view.load(path) != file}
    extra = [path for path in draft.files_below(place) if path not in files] if whole else []
    draft.remove(extra)
    draft.put(changed, known=True)
    if by_default and not changed:
        draft.warn(
            WarningCode.NOTHING_RESTORED,
            "The last change was a move or added a file, which restore does not undo. Use move or delete, "
            "or give a commit from history.",
        )
    draft.message.action = "restore"
    draft.describe(f"restore {place} as of {commit[:12]}")
    return Saved(place.rstrip("/"), None if is_folder else version_of(files[place]), bool(changed or extra))


def _before_last_change(draft: Draft, place: str) -> str:
    last = draft.view.history.last_change(place)
    if not last or not last.parent or not (last.had_file or place.endswith("/")):
        raise Invalid(f"{place} has no earlier version, and restore never deletes. Use delete to remove it.")
    return last.parent
