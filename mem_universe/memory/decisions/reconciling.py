"""The three-way merge of a decision with the memory as it is now. It follows moves, and only reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mem_universe.errors import Conflict
from mem_universe.memory.view import View
from mem_universe.note import encoding, frontmatter, paths
from mem_universe.note.merge import merge_file
from mem_universe.store import File


class Wish(NamedTuple):
    """One file as it was seen, and as it is wanted. None is no file.

    A move is two wishes: one that removes the file, and one at the new path that names the old in `moved_from`.
    """

    path: str
    seen: File | None
    wanted: File | None
    moved_from: str = ""


class Decision(NamedTuple):
    """`commit` is where the wishes' files were seen, or '' if that is not known."""

    commit: str
    wishes: Sequence[Wish]


@dataclass(frozen=True)
class Step:
    """What becomes of one wish. `path` and `moved_from` are where its files lie now.

    `now` is the file that `result` takes the place of, which for a move lies at `moved_from`.
    With `overlap`, the wish and a later change cannot both stand, and `result` prefers the wish where they clash.
    """

    wish: Wish
    path: str
    now: File | None
    result: File | None
    overlap: bool = False
    moved_from: str = ""

    @property
    def merged(self) -> bool:
        """Whether the result is a text that nobody has written yet."""
        return self.result not in (self.now, self.wish.wanted)

    @property
    def needs_stamps(self) -> bool:
        """Whether the result is a merge of two writes. Marking a note as superseded is no write, and sets no stamp."""
        if not self.merged:
            return False
        seen, wanted = (_frontmatter_of(file) for file in (self.wish.seen, self.wish.wanted))
        marks = seen.text("superseded_by") != wanted.text("superseded_by")
        return not (marks and seen.text("updated") == wanted.text("updated"))

    @property
    def changes_anything(self) -> bool:
        return self.result != self.now or bool(self.moved_from)


def _frontmatter_of(file: File | None) -> frontmatter.Frontmatter:
    return frontmatter.parse(encoding.text_of(file.data if file else b"") or "")


class Overlap(Conflict):
    """`steps` are the ones that clash with a later change."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        places = dict.fromkeys(paths.package_of(step.path) or step.path for step in steps)
        super().__init__(
            f"{', '.join([*places][:5])} changed meanwhile, and both changes cannot stand, so nothing was stored. "
            "Compare the two, and choose."
        )


def reconcile(view: View, decision: Decision) -> list[Step]:
    wishes = {wish.path: wish for wish in decision.wishes}
    # A move between plain files takes along what was written to the file meanwhile. A skill takes nothing along.
    carried = {
        wish.moved_from
        for wish in decision.wishes
        if wish.moved_from and not (paths.package_of(wish.path) or paths.package_of(wish.moved_from))
    }
    steps: list[Step] = []
    packages: dict[str, list[Wish]] = {}
    for wish in decision.wishes:
        if package := paths.package_of(wish.path):
            packages.setdefault(package, []).append(wish)
        elif wish.moved_from in carried:
            steps += _move(view, decision.commit, wishes[wish.moved_from], wish)
        elif wish.path not in carried:
            path, now = _locate(view, decision.commit, wish)
            steps.append(Step(wish, path, now, *_merge(path, wish.seen, now, wish.wanted), moved_from=wish.moved_from))
    for package, own in packages.items():
        steps += _package(view, decision.commit, package, own)
    # A file may have been moved to a path that another wish is about. Then its own wish stays behind, and clashes.
    taken = Counter(step.path for step in steps)
    return [
        Step(step.wish, step.wish.path, None, step.wish.wanted, overlap=True)
        if step.path != step.wish.path and taken[step.path] > 1
        else step
        for step in steps
    ]


def as_shown(view: View, steps: Sequence[Step]) -> Decision:
    """The decision to store what a page has shown of these steps, which were reconciled with this view.

    It overrules the overlaps that the page showed, and no later ones.
    """
    wishes = [Wish(step.path, view.load(step.path, hidden=True), step.result, step.moved_from) for step in steps]
    return Decision(view.commit, wishes)


def _locate(view: View, commit: str, wish: Wish) -> tuple[str, File | None]:
    """Where the file that was seen lies now, and what it holds."""
    if wish.seen and view.holds(wish.path, wish.seen):
        return wish.path, wish.seen
    now = view.load(wish.path, hidden=True)
    if wish.seen and now != wish.seen and (path := view.history.moved_since(commit, wish.path)):
        return path, view.load(path, hidden=True)
    return wish.path, now


def _merge(path: str, seen: File | None, now: File | None, wanted: File | None) -> tuple[File | None, bool]:
    """The file with both changes, and whether they overlap."""
    if now in (seen, wanted):
        return wanted, False
    if wanted == seen:
        return now, False
    if now is None or wanted is None:  # One side deleted what the other changed.
        return wanted, True
    data, overlapped = merge_file(path, seen.data if seen else b"", now.data, wanted.data)
    executable = now.executable if seen and wanted.executable == seen.executable else wanted.executable
    return File(data, executable), overlapped


def _move(view: View, commit: str, leaving: Wish, arriving: Wish) -> Iterator[Step]:
    source, now = _locate(view, commit, leaving)
    result, overlap = _merge(arriving.path, leaving.seen, now, arriving.wanted)
    if source == arriving.path:  # Someone has made the same move.
        yield Step(arriving, source, now, result, overlap)
        return
    occupant = view.load(arriving.path, hidden=True)
    if now is None or occupant not in (None, arriving.seen):
        # Nothing is left to move, or another note has taken the place.
        yield Step(arriving, arriving.path, occupant, arriving.wanted, overlap=True)
    else:
        yield Step(arriving, arriving.path, now, result, overlap, moved_from=source)
    yield Step(leaving, source, now, None)


def _package(view: View, commit: str, package: str, wishes: Sequence[Wish]) -> Iterator[Step]:
    """A skill is one unit: any change to it meanwhile is an overlap, and the result is never a mix of two versions."""
    place = package
    if not view.is_folder(package) and (moved := view.history.moved_since(commit, package + "SKILL.md")):
        place = paths.package_of(moved) or package
    now = _files_in(view, place)
    own = {wish.path.removeprefix(package): wish for wish in wishes}
    others = _files_in(view.at(commit), package) if commit else now
    # The files that no wish names are wanted as they were seen.
    everything = {name: Wish(package + name, others.get(name), others.get(name)) for name in {*others, *now}} | own
    seen = {name: wish.seen for name, wish in everything.items() if wish.seen}
    wanted = {name: wish.wanted for name, wish in everything.items() if wish.wanted}
    overlap = now not in (seen, wanted)
    for name, wish in sorted(everything.items()):
        if name in own or now.get(name) != wish.wanted:
            yield Step(wish, place + name, now.get(name), wish.wanted, overlap, wish.moved_from)


def _files_in(view: View, package: str) -> dict[str, File]:
    return {path.removeprefix(package): file for path in view.walk(package) if (file := view.load(path))}
