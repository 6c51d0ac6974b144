"""Moving a note or a folder, and mending the links that would break."""

from mem_universe.errors import Conflict, Invalid
from mem_universe.memory import rules
from mem_universe.memory.draft import Draft
from mem_universe.memory.results import Moved
from mem_universe.memory.view import View, version_of
from mem_universe.memory.warnings import WarningCode
from mem_universe.note import encoding, links, paths


def move(draft: Draft, path: str, to: str) -> Moved:
    path = draft.target(path)
    to = draft.target(to + paths.name_of(path) if to.endswith(("/", "\\")) else to)
    before = draft.view
    if is_folder := before.is_folder(path):
        path = before.stored(path)
        if to.startswith(paths.nfc(path) + "/"):
            raise Invalid(f"{path} cannot be moved into itself. Choose a folder outside it.")
        files = draft.files_below(path + "/")
    else:
        path, file = before.open(path)
        files = {path: file}
        own_suffix = "." + paths.name_of(path).rpartition(".")[2].lower()
        to = to if to.lower().endswith(own_suffix) else paths.with_suffix(to)
    if paths.nfc(path) == to:
        raise Conflict(f"{path} already has that name. Give another.")

    # The caller chose only this much of the new paths. The names inside a folder go along as they are.
    draft.check_portable(f"{to}/note.md" if is_folder else to)
    wanted = {old: to + old[len(path) :] for old in files}
    draft.remove(files)
    stored = draft.add({wanted[old]: file for old, file in files.items()}, known=True)
    moves = {old: stored[new] for old, new in wanted.items()}
    draft.check_packages(moves.values())
    mended = _mend_links(draft, before, moves, paths.stem(path))
    draft.record_moves(moves)
    to = moves.get(path, to)
    draft.describe(f"move {path} to {to}")
    moved = draft.files.get(to)
    return Moved(to, version_of(moved) if moved else None, changed=True, links_mended=mended)


def _mend_links(draft: Draft, before: View, moves: dict[str, str], name: str) -> int:
    """Rewrite the links to and from the moved files, and return how many notes that changed."""
    everything = list(before.walk())
    old_names, new_names = links.Names(everything), links.Names(moves.get(path, path) for path in everything)
    mentioning = before.index.mentioning(name)
    # The index knows nothing of this draft's own files yet.
    sources = everything if mentioning is None else {*mentioning, *moves, *draft.files}
    mended = {}
    for source in sources:
        if not paths.is_markdown(source) or source.startswith(paths.MOUNTS + "/"):
            continue
        file = before.load(source)
        decoded = encoding.decode(file.data) if file else None
        if not file or not decoded:
            continue
        content = links.mend(decoded.text, source, moves, old_names, new_names)
        if content == decoded.text:
            continue
        if source not in moves and rules.is_locked(draft.caller, source, file):
            message = f"The links in {source} are not mended: it is pinned, so only the owner can change it."
            draft.warn(WarningCode.LINKS_NOT_MENDED, message)
        elif data := encoding.resave(decoded, content):
            mended[moves.get(source, source)] = file._replace(data=data)
        else:
            message = f"The links in {source} are not mended: it is not UTF-8, and its encoding cannot hold the name."
            draft.warn(WarningCode.LINKS_NOT_MENDED, message)
    draft.put(mended, known=True)
    return len(mended)
