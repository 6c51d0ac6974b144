"""The owner's review of proposals: what each would change, and approving or rejecting it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from mem_universe.access import Caller
from mem_universe.errors import Conflict, Invalid, InvalidPath, MemError, NotFound
from mem_universe.memory import Draft, Json, Memory, View, guards, pages, proposals
from mem_universe.memory.proposals import Proposal
from mem_universe.memory.view import version_of
from mem_universe.note import encoding, notes, paths, text
from mem_universe.note.diff import compare
from mem_universe.note.merge import merge_note
from mem_universe.store import File, Message
from mem_universe.store.objects import MissingObject

ABSENT = "absent"
_MAX_COMPARED_LINES = 10_000
# A model reads these, and a person does not see them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\U000e0000-\U000e01ef]|\r(?!\n|$)"
    "|[\u200c\u200d\ufe00-\ufe0f\ufeff]{3,}"  # One or two are ordinary, as in emoji.
)


def whole_diff(old: File | None, new: File | None) -> str:
    """A unified diff with nothing cut and nothing invisible, so that no part of a proposal escapes review."""
    before, after = (file.data if file else b"" for file in (old, new))
    if max(before.count(b"\n"), after.count(b"\n")) > _MAX_COMPARED_LINES and before and after and before != after:
        return whole_diff(old, None) + whole_diff(None, new)
    decoded = encoding.decode(before or after)
    if decoded and not (before and after):
        lines, sign = text.lines(decoded.text), "-" if before else "+"
        header = f"@@ -1,{len(lines)} +0,0 @@\n" if before else f"@@ -0,0 +1,{len(lines)} @@\n"
        diff = "".join([header, *(sign + line.removesuffix("\n") + "\n" for line in lines)]) if lines else ""
    else:
        diff = compare(before, after).unified()
    if new and new.executable and not (old and old.executable):
        diff = f"(the file becomes executable)\n{diff}"
    return _INVISIBLE.sub(lambda found: "".join(f"<U+{ord(char):04X}>" for char in found[0]), diff)


@dataclass
class Target:
    """One file of a proposal: as its proposer found it, as it is now, and as proposed. None is no file."""

    path: str
    base: File | None
    now: File | None
    proposed: File | None
    conflict: bool
    moved_from: str = ""
    source: File | None = None

    @property
    def action(self) -> str:
        return "move" if self.moved_from else "delete" if not self.proposed else "update" if self.base else "create"

    @property
    def version(self) -> str:
        return version_of(self.now) if self.now else ABSENT

    @property
    def diff(self) -> str:
        return whole_diff(self.source or self.base, self.proposed)

    @property
    def diff_meanwhile(self) -> str:
        return whole_diff(self.base, self.now)

    @cached_property
    def merged(self) -> str | None:
        """In a conflict, a text with both changes, if they touch different lines."""
        base, now, proposed = map(self._text, (self.base, self.now, self.proposed))
        if not self.conflict or base is None or now is None or proposed is None:
            return None
        result = merge_note(base, now, proposed)
        return None if result.overlapped else result.text

    @property
    def editable(self) -> str | None:
        """The text that an edit starts from. None for a deletion or a binary file."""
        return self._text(self.proposed) if self.merged is None else self.merged

    def _text(self, file: File | None) -> str | None:
        return pages.as_text(self.path, file.data) if file else None

    def describe(self) -> Json:
        row: Json = {"path": self.path, "action": self.action, "conflict": self.conflict}
        return row | ({"from": self.moved_from} if self.moved_from else {})


@dataclass
class Review:
    """`version` names the proposal's own content. With a `problem`, it can only be rejected."""

    id: str
    version: str
    proposal: Proposal | None
    targets: list[Target]
    problem: str = ""

    @property
    def conflict(self) -> bool:
        return any(target.conflict for target in self.targets)

    @property
    def shown(self) -> list[Target]:
        """The targets, with each move once, unless its source changed meanwhile."""
        sources = {target.moved_from for target in self.targets}
        return [target for target in self.targets if target.conflict or target.path not in sources]

    def describe(self, *, diffs: bool = False) -> Json:
        by, time, summary = (getattr(self.proposal, key, "") for key in ("by", "time", "summary"))
        changes = [target.describe() for target in self.shown]
        for row, target in zip(changes, self.shown if diffs else [], strict=False):
            row |= {"diff": target.diff} | ({"changed_meanwhile": target.diff_meanwhile} if target.conflict else {})
        said = {"id": self.id, "by": by, "time": time, "summary": summary, "conflict": self.conflict}
        return said | {"changes": changes, "problem": self.problem or None}


def count(memory: Memory, caller: Caller) -> int:
    return len(proposals.waiting(memory.view(caller).snapshot)) if caller.is_owner else 0


def waiting(memory: Memory, caller: Caller) -> list[Json]:
    """Every proposal, oldest first, without its contents."""
    caller.check_is_owner()
    view = memory.view(caller)
    found = [_review(memory, view, id).describe() for id in proposals.waiting(view.snapshot)]
    return sorted(found, key=lambda proposal: proposal["time"])


def review(memory: Memory, caller: Caller, id: str) -> Review:
    caller.check_is_owner()
    return _review(memory, memory.view(caller), id)


def _file_of(view: View, id: str) -> File:
    entry = proposals.waiting(view.snapshot).get(id)
    if not entry:
        raise NotFound(f"no proposal {id[:64]!r} waits; it may have been reviewed. `mem inbox list` shows the ids.")
    return File(view.snapshot.read(entry))


def _review(memory: Memory, view: View, id: str) -> Review:
    file, proposal = _file_of(view, id), None
    try:
        proposal = Proposal.decode(id, file.data)
        return Review(id, version_of(file), proposal, _targets(memory, view, proposal))
    except MemError as error:
        return Review(id, version_of(file), proposal, [], str(error))


def _targets(memory: Memory, view: View, proposal: Proposal) -> list[Target]:
    files, targets = proposal.files, {}
    origins = {to: source for source, to in proposal.moves if files.get(to) and files.get(source, True) is None}
    carried = {
        path
        for to, source in origins.items()
        if paths.name_of(to) == paths.name_of(source) and (old := view.snapshot.file(source)) and (new := files[to])
        if old == new.entry
        for path in (source, to)
    }
    for path, proposed in files.items():
        _check_path(path, carried=path in carried)
        entry, base = view.snapshot.file(path), proposal.bases[path]
        now = File(view.snapshot.read(entry), entry.executable) if entry else None
        conflict = (entry.sha if entry else None) != base and now != proposed
        targets[path] = Target(path, _blob(memory, base), now, proposed, conflict)
    for to, source in origins.items():
        targets[to].moved_from, targets[to].source = source, targets[source].base
    return list(targets.values())


def _check_path(path: str, *, carried: bool) -> None:
    """A hidden file, such as .gitkeep, may only be `carried` along by a move."""
    layer, _, rest = path.partition("/")
    if layer not in paths.LAYERS or not rest or not (paths.served(path) or (carried and paths.safe(path))):
        raise InvalidPath(f"the proposal names {path[:200]!r}, which no change may touch. Reject it.")


def _blob(memory: Memory, sha: str | None) -> File | None:
    try:
        return File(memory.home.store.objects.read(sha)) if sha else None
    except MissingObject:
        return None


def approve(
    memory: Memory,
    caller: Caller,
    id: str,
    *,
    texts: Mapping[str, str] | None = None,
    seen: Mapping[str, str] | None = None,
    version: str = "",
) -> Json:
    """Commit the proposal in its proposer's name, with `texts` in place of what it proposed for those paths.

    A target in conflict is replaced only if `seen` has its present version, which says that the owner compared them.
    """
    caller.check_is_owner()

    def plan(draft: Draft) -> Json:
        found = _review(memory, draft.view, id)
        if found.problem or not found.proposal:
            raise Invalid(found.problem.partition(": ")[2])
        if version not in ("", found.version):
            raise Conflict(f"proposal {id} changed after you opened it. Review it again.")
        draft.looked_at.update(target.path for target in found.targets)
        if stale := [t.path for t in found.targets if t.conflict and (seen or {}).get(t.path) != t.version]:
            raise Conflict(
                f"{', '.join(stale[:5])} changed after proposal {id} was made, so nothing was stored. "
                "Compare the two and approve a text that suits both, or reject it."
            )
        _apply(draft, found.targets, texts or {})
        draft.put({found.proposal.path: None})
        draft.author = found.proposal.by
        moves = [(target.moved_from, target.path) for target in found.targets if target.moved_from]
        draft.message = Message(f"approve {id}: {found.proposal.summary}", approved_by=caller.name, moves=moves)
        return {"id": id, "paths": [target.path for target in found.shown]}

    return memory.change(caller, plan)


def _apply(draft: Draft, targets: list[Target], texts: Mapping[str, str]) -> None:
    kept = {target.path: target for target in targets if target.proposed}
    if strange := [path for path in texts if path not in kept]:
        raise Invalid(f"the proposal writes no {strange[0]}. Edit one of {', '.join([*kept][:5]) or 'no files'}.")
    draft.put({target.path: None for target in targets if target.now and not target.proposed})
    for path, target in kept.items():
        assert target.proposed
        before = target.source or target.now
        if not paths.package_of(path) and not (before and len(before.data) > notes.MAX_NOTE):
            unstamped = notes.unstamped(path, target.proposed.data.decode(errors="surrogateescape"))
            guards.check_note_size(path, len(unstamped.encode(errors="surrogateescape")))
        if not target.now and paths.served(path) and draft.new_name(path, known=bool(target.moved_from)) != path:
            raise InvalidPath(f"{path} is spelled otherwise in the store. Reject the proposal.")
        draft.put({path: target.proposed})
    draft.check_packages(kept)
    for path, content in texts.items():
        draft.write(path, content)
    draft.warnings.clear()  # They compare an edit with the proposal, which was never stored.


def reject(memory: Memory, caller: Caller, id: str) -> Json:
    """Remove the proposal. Its text stays in git's history."""
    caller.check_is_owner()

    def plan(draft: Draft) -> Json:
        _file_of(draft.view, id)
        draft.put({proposals.path_of(id): None})
        draft.describe(f"reject {id}")
        return {"id": id}

    return memory.change(caller, plan)
