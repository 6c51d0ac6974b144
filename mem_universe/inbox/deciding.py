"""Approving and rejecting proposals."""

from collections.abc import Mapping
from dataclasses import dataclass

from mem_universe.errors import Conflict, Invalid, InvalidPath
from mem_universe.inbox.reviewing import Target, review
from mem_universe.memory import Draft, operations, proposals, rules
from mem_universe.note import notes


@dataclass(frozen=True)
class Rejected:
    id: str


@dataclass(frozen=True)
class Approved:
    id: str
    paths: list[str]


def approve(
    draft: Draft,
    id: str,
    *,
    texts: Mapping[str, str] | None = None,
    seen: Mapping[str, str] | None = None,
    version: str = "",
) -> Approved:
    """Put the proposal into the draft in its proposer's name, with `texts` in place of what it proposed there.

    A target in conflict is replaced only if `seen` has its present version, which says that the owner compared them.
    """
    found = review(draft.view, id)
    if found.problem:
        raise Invalid(found.problem.message)
    assert found.proposal
    if version not in ("", found.version):
        raise Conflict(f"proposal {id} changed after you opened it. Review it again.")
    draft.looked_at.update(target.path for target in found.targets)
    if stale := [t.path for t in found.targets if t.conflict and (seen or {}).get(t.path) != t.version]:
        raise Conflict(
            f"{', '.join(stale[:5])} changed after proposal {id} was made, so nothing was stored. "
            "Compare the two and approve a text that suits both, or reject it."
        )
    _apply(draft, found.targets, texts or {})
    draft.author = found.proposal.by  # Only now, so that a text which the owner edited has the owner's stamp.
    draft.close_proposal(found.proposal.path)
    draft.message.subject, draft.message.approved_by = f"approve {id}: {found.proposal.summary}", draft.caller.name
    draft.message.moves = [(target.moved_from, target.path) for target in found.targets if target.moved_from]
    return Approved(id, [target.path for target in found.shown])


def _apply(draft: Draft, targets: list[Target], texts: Mapping[str, str]) -> None:
    written = {target.path: target for target in targets if target.proposed}
    if strange := [path for path in texts if path not in written]:
        raise Invalid(f"the proposal writes no {strange[0]}. Edit one of {', '.join([*written][:5]) or 'no files'}.")
    draft.remove(target.path for target in targets if target.now and not target.proposed)
    for path, target in written.items():
        assert target.proposed
        before = target.source or target.now
        was_too_large = before is not None and len(before.data) > notes.MAX_NOTE
        if target.moved_from and not was_too_large:
            rules.check_file_size(path, target.proposed)
        if draft.put({path: target.proposed}, known=bool(target.moved_from) or was_too_large)[path] != path:
            raise InvalidPath(f"{path} is spelled otherwise in the store. Reject the proposal.")
    draft.check_packages(written)
    for path, content in texts.items():
        operations.revise(draft, path, content)


def reject(draft: Draft, id: str) -> Rejected:
    """Remove the proposal. Its text stays in git's history."""
    draft.close_proposal(proposals.path_of(review(draft.view, id).id))
    draft.describe(f"reject {id}")
    return Rejected(id)
