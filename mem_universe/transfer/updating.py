"""`--update`: which files an import may replace. What was changed here, also by deleting or moving it, is kept."""

from mem_universe.memory import View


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
