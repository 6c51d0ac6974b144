"""Puts a reconciled decision into a draft."""

from collections.abc import Collection, Sequence

from mem_universe.errors import InvalidPath
from mem_universe.memory import operations, rules
from mem_universe.memory.decisions.reconciling import Decision, Overlap, Step, reconcile
from mem_universe.memory.draft import Draft
from mem_universe.note import encoding, notes


def apply(draft: Draft, decision: Decision, *, typed: Collection[str] = (), known: bool = False) -> Sequence[Step]:
    """Change the draft, or raise `Overlap` and leave it alone.

    The wishes at the paths `typed` are texts that a person wrote, and get stamps. `known` is as for `Draft.put`.
    """
    steps = reconcile(draft.view, decision)
    draft.looked_at.update(path for step in steps for path in (step.path, step.wish.path))
    if overlaps := [step for step in steps if step.overlap]:
        raise Overlap(overlaps)
    changing = [step for step in steps if step.changes_anything]
    draft.remove(step.path for step in changing if step.result is None)
    for step in changing:
        _store(draft, step, stamp=step.needs_stamps or step.wish.path in typed, known=known)
    if not known:
        draft.check_packages(step.path for step in changing)
    draft.record_moves({step.moved_from: step.path for step in steps if step.moved_from})
    return steps


def _store(draft: Draft, step: Step, *, stamp: bool, known: bool) -> None:
    if step.result is None:
        return
    was_too_large = step.now is not None and len(step.now.data) > notes.MAX_NOTE
    if step.moved_from and not (known or was_too_large):
        rules.check_file_size(step.path, step.result)  # `known` spares a moved file this check too.
    known = known or was_too_large or bool(step.moved_from)
    old, new = (encoding.decode(file.data if file else b"") for file in (step.now, step.result))
    # Stamps go in as text, which is safe only where both versions are read in the same encoding.
    stamp = stamp and old is not None and new is not None and old.encoding == new.encoding
    # `revise` changes a file that is in the draft, so the present file goes to the step's path first.
    file = step.now if stamp and step.now else step.result
    if draft.put({step.path: file}, known=known)[step.path] != step.path:
        raise InvalidPath(f"{step.path} is spelled otherwise in the store, so nothing was stored.")
    if stamp and new:
        operations.revise(draft, step.path, new.text)
