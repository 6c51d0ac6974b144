"""A proposal beside the memory as it is now: what it would change, and what has changed meanwhile."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from mem_universe.errors import InvalidPath, MemError, NotFound
from mem_universe.memory import File, View, pages, proposals, version_of
from mem_universe.memory.proposals import Proposal
from mem_universe.note import paths
from mem_universe.note.diff import Diff, compare
from mem_universe.note.merge import merge_note

ABSENT = "absent"
# A model reads these, and a person does not see them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\U000e0000-\U000e01ef]"
    "|[\u200c\u200d\ufe00-\ufe0f\ufeff]{3,}"  # One or two are ordinary, as in emoji.
)


def whole_diff(old: File | None, new: File | None) -> Diff:
    """A diff with nothing cut and nothing invisible, so that no part of a proposal escapes review."""
    diff = compare(old.data if old else b"", new.data if new else b"")
    remarks = [diff.remark] if diff.remark else []
    if new and new.executable and not (old and old.executable):
        remarks.append("the file becomes executable")
    hunks = tuple(
        hunk._replace(lines=[line._replace(text=_spelled_out(line.text)) for line in hunk.lines]) for hunk in diff.hunks
    )
    return replace(diff, hunks=hunks, remark="; ".join(remarks))


def _spelled_out(line: str) -> str:
    return _INVISIBLE.sub(lambda found: "".join(f"<U+{ord(char):04X}>" for char in found[0]), line)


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
    def diff(self) -> Diff:
        return whole_diff(self.source or self.base, self.proposed)

    @property
    def diff_meanwhile(self) -> Diff:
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


@dataclass
class Review:
    """`version` names the proposal's own content. With a `problem`, it can only be rejected."""

    id: str
    version: str
    proposal: Proposal | None
    targets: list[Target]
    problem: MemError | None = None

    @property
    def conflict(self) -> bool:
        return any(target.conflict for target in self.targets)

    @property
    def shown(self) -> list[Target]:
        """The targets, with each move once, unless its source changed meanwhile."""
        sources = {target.moved_from for target in self.targets}
        return [target for target in self.targets if target.conflict or target.path not in sources]


def count(view: View) -> int:
    return len(proposals.waiting(view.tree)) if view.caller.is_owner else 0


def waiting(view: View) -> list[Review]:
    """Every proposal, oldest first."""
    view.caller.check_is_owner()
    found = [review(view, id) for id in proposals.waiting(view.tree)]
    return sorted(found, key=lambda each: each.proposal.time if each.proposal else "")


def review(view: View, id: str) -> Review:
    view.caller.check_is_owner()
    entry = proposals.waiting(view.tree).get(id)
    if not entry:
        raise NotFound(f"no proposal {id[:64]!r} waits; it may have been reviewed. `mem inbox list` shows the ids.")
    file, proposal = File(view.tree.read(entry)), None
    try:
        proposal = Proposal.decode(id, file.data)
        return Review(id, version_of(file), proposal, _targets(view, proposal))
    except MemError as error:
        return Review(id, version_of(file), proposal, [], error)


def _targets(view: View, proposal: Proposal) -> list[Target]:
    tree, files = view.tree, proposal.files
    origins = {to: source for source, to in proposal.moves if files.get(to) and files.get(source, True) is None}
    carried = set()
    for to, source in origins.items():
        if paths.name_of(to) == paths.name_of(source) and (moved := files[to]) and tree.file(source) == moved.entry:
            carried |= {source, to}
    targets = {}
    for path, proposed in files.items():
        _check_path(path, carried=path in carried)
        entry, base = tree.file(path), proposal.bases[path]
        now = File(tree.read(entry), entry.executable) if entry else None
        conflict = (entry.sha if entry else None) != base and now != proposed
        targets[path] = Target(path, view.blob(base) if base else None, now, proposed, conflict)
    for to, source in origins.items():
        targets[to].moved_from, targets[to].source = source, targets[source].base
    return list(targets.values())


def _check_path(path: str, *, carried: bool) -> None:
    """A hidden file, such as .gitkeep, may only be `carried` along by a move."""
    layer, _, rest = path.partition("/")
    if layer not in paths.LAYERS or not rest or not (paths.served(path) or (carried and paths.safe(path))):
        raise InvalidPath(f"the proposal names {path[:200]!r}, which no change may touch. Reject it.")
