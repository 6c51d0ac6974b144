"""Marking a note as replaced by another."""

from mem_universe.errors import Invalid
from mem_universe.memory.draft import Draft
from mem_universe.memory.view import View, successors
from mem_universe.memory.warnings import WarningCode
from mem_universe.note import encoding, frontmatter, notes, paths
from mem_universe.note.notes import read_note
from mem_universe.store import File


def supersede(draft: Draft, path: str, successor: str, layer: str = "") -> bool:
    """Set the note's `superseded_by`, and say whether that changed it. No other byte changes, not even a stamp.

    `successor` is a file of the draft. `layer` counts only for a path that names none.
    """
    names_its_layer = path.replace("\\", "/").lstrip("./").partition("/")[0].lower() in paths.ROOTS
    view = draft.view
    path, file = view.open(draft.target(path, "" if names_its_layer else layer))
    if path == successor:
        raise Invalid(f"{path} cannot supersede itself. Leave supersedes out: the write replaces its text.")
    if path in _chain(view, successor):
        raise Invalid(
            f"{successor} cannot supersede {path}, because its own superseded_by leads there. Remove that key from it."
        )
    earlier = _successor_of(view, path)
    if earlier == successor:
        return False
    draft.put({path: _marked(path, file, successor)}, known=True)
    draft.describe(f"supersede {path}")

    if earlier and earlier not in _chain(view, successor) and not _chain(view, earlier):
        message = f"{path} was superseded by {earlier}, which stays in use. Supersede that too if it is out of date."
        draft.warn(WarningCode.SUPERSEDED, message)
    if _note(view, path).meta.flag("pinned") and not _note(view, successor).meta.flag("pinned"):
        draft.warn(WarningCode.SUPERSEDED, f"{path} was pinned, and {successor} is not.")
    if (rules := paths.rules_folder_of(path)) and not paths.rules_folder_of(successor):
        draft.warn(WarningCode.SUPERSEDED, f"{path} was a rule, and {successor} is not. Move it to {rules} to be one.")
    return True


def _marked(path: str, file: File, successor: str) -> File:
    def refusal(reason: str) -> Invalid:
        return Invalid(f"{path} cannot take superseded_by: {reason}. Leave supersedes out, and change or delete it.")

    if paths.package_of(path):
        raise refusal("a skill's files stay as they were given")
    if not path.lower().endswith(notes.PROSE):
        raise refusal("only markdown and .txt files have frontmatter")
    decoded = encoding.decode(file.data)
    if decoded is None:
        raise refusal(encoding.UNREADABLE)
    if problem := frontmatter.parse(decoded.text).problem:
        raise refusal(f"its frontmatter does not parse ({problem})")
    text = frontmatter.set_values(decoded.text, {"superseded_by": frontmatter.scalar(successor)})
    if text is None:
        raise refusal("its frontmatter would have to be rewritten")
    data = encoding.resave(decoded, text)
    if data is None:
        raise refusal(f"it is in {decoded.encoding.upper()}, which cannot hold the new note's name")
    return file._replace(data=data)


def _note(view: View, path: str) -> notes.Note:
    """Read from the file, since the index knows nothing of a draft."""
    file = view.load(path)
    return read_note(path, file.data if file else b"")


def _successor_of(view: View, path: str) -> str | None:
    target = _note(view, path).superseded_by
    return successors.resolve(view, path, target) if target else None


def _chain(view: View, path: str) -> list[str]:
    """The notes that follow this one, each superseding the one before."""
    chain: list[str] = []
    while (following := _successor_of(view, path)) and following not in chain and len(chain) < successors.MAX_CHAIN:
        chain.append(path := following)
    return chain
