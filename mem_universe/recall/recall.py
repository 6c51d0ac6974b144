"""Chooses what goes into a pack: pins, then passages, then skills; or, with no task, a briefing."""

from dataclasses import replace

from mem_universe import skills
from mem_universe.errors import Invalid
from mem_universe.memory import Hit, NoteRow, Repository, Selection, View
from mem_universe.memory.view.index import MAX_QUERY
from mem_universe.memory.view.projects import Project
from mem_universe.note import paths
from mem_universe.note.notes import Note
from mem_universe.note.text import clip
from mem_universe.recall import relevance
from mem_universe.recall.pack import Item, Pack

DEFAULT_BUDGET = 1500
MAX_BUDGET = 8000
_MAX_PINS = 500
_MAX_SKILLS = 3
_LATEST = 8
_LEAST = 80
_BYTES_PER_HIT = 320
_WHOLE_NOTE = 600


def recall(
    view: View,
    task: str,
    project: str,
    budget: int,
    *,
    pins: bool = True,
    personal: bool = True,
    repository: Repository | None = None,
) -> Pack:
    """Without `pins`, pinned notes stay out altogether. Without `personal`, only pins come from that layer."""
    if budget < 1:
        raise Invalid(f"budget is {budget}, and must be at least 1 token.")
    pack, chosen = Pack(min(budget, MAX_BUDGET)), view.project(project, repository)
    where = Selection(project=chosen.name if chosen else None, current=True)
    if pins:
        _add_pins(view, pack, where)
    if chosen and not chosen.known and pins:
        pack.close_with(chosen.hint)
    where = replace(where, personal=personal)
    task = task.strip().encode(errors="replace").decode()
    if len(task) > MAX_QUERY:  # A long prompt says what it wants at its start or its end.
        task = f"{task[: MAX_QUERY // 2]} {task[-MAX_QUERY // 2 :]}"
    if not task:
        _add_briefing(view, pack, where, chosen if chosen and chosen.known else None)
    elif not relevance.is_small_talk(task):
        hits = relevance.good_matches(*view.index.rank(task, where, min(pack.size // _BYTES_PER_HIT + 2, 50)))
        pinned = set(pack.sources) if pins else {hit.note.path for hit in hits if hit.note.pinned}
        _add_matches(view, pack, [hit for hit in hits if hit.note.path not in pinned], where)
    return pack


def _body(view: View, note: NoteRow) -> str:
    return Note.of(note.path, view.index.text(note)).body.strip() or note.title


def _add_pins(view: View, pack: Pack, where: Selection) -> None:
    """Pins share half the pack. Short ones go in whole, and the rest are cut to equal parts of what remains."""
    pinned = view.index.pins(where, _MAX_PINS)
    pinned.sort(key=lambda note: not (where.project and note.project))
    items = [Item(note, "pinned", {0: clip(_body(view, note), pack.size)}) for note in pinned]
    room = pack.room - (pack.size + 1) // 2
    chosen, spare = [], room
    for item in items:
        least = min(item.size, Item(item.note, item.label).size + 2 * _LEAST)
        if least <= spare:
            chosen.append(item)
            spare -= least
    pack.left_out += len(items) - len(chosen)
    for done, item in enumerate(sorted(chosen, key=lambda item: item.size)):
        if pack.add(item, within=room // (len(chosen) - done), least=_LEAST // 2):
            room -= item.size
    pack.items.sort(key=chosen.index)


def _add_briefing(view: View, pack: Pack, where: Selection, project: Project | None) -> None:
    index, shown = view.index, set(pack.sources)
    if project:
        where = replace(where, folder=paths.nfc(project.folder))
        overviews = index.rows([project.folder + name for name in ("README.md", "readme.md", "Readme.md")])
        for path, note in overviews.items():
            if not note.outdated and path not in shown:
                pack.add(Item(note, "overview", {0: _body(view, note)}), within=pack.room * 2 // 3, least=_LEAST)
                shown.add(path)
    latest = index.latest(where, 4 * _LATEST + len(shown))
    latest = [note for note in latest if note.path not in shown and not paths.package_of(note.path)]
    for note in latest[:_LATEST]:
        item = Item(note, "changed lately")
        room = item.size + 2 * _LEAST
        item.passages[0] = _body(view, note)
        pack.add(item, within=room, least=_LEAST // 2)


def _add_matches(view: View, pack: Pack, hits: list[Hit], where: Selection) -> None:
    """Each note's best passage first, and second passages only in the room that is left."""
    hits.sort(key=lambda hit: -round(hit.score, 6))
    fitting = [_skill(view, hit, package) for hit in hits if (package := paths.package_of(hit.note.path))][:_MAX_SKILLS]
    reserved = min(sum(item.size for item in fitting), pack.room // 4)
    pack.room -= reserved
    first, said = len(pack.items), {_gist(text) for item in pack.items for text in item.passages.values()}
    taken: list[tuple[Item, list[tuple[int, str]]]] = []
    for hit in hits:
        passages = [] if paths.package_of(hit.note.path) else _passages(hit)
        if passages and _gist(passages[0][1]) not in said:
            item = Item(hit.note, passages=dict(passages[:1]))
            if pack.add(item, least=None if taken else _LEAST):
                said.add(_gist(passages[0][1]))
                taken.append((item, passages[1:]))
    for item, more in taken:
        for at, passage in more:
            if _gist(passage) not in said and pack.extend(item, at, passage):
                said.add(_gist(passage))
    pack.items[first:] = sorted(pack.items[first:], key=lambda item: not (where.project and item.note.project))
    pack.room += reserved
    for item in fitting:
        pack.add(item, least=_LEAST // 2)


def _passages(hit: Hit) -> list[tuple[int, str]]:
    """The note's passages that are worth showing, best first. A short note is one passage."""
    body = hit.text[hit.spans[1][0] :] if len(hit.spans) > 1 else hit.text[slice(*hit.spans[0])] or hit.note.title
    if len(body) <= _WHOLE_NOTE and len(body.encode()) <= _WHOLE_NOTE:
        return [(1, body)]
    numbers = [number for score, number in hit.passages[:3] if number and score * 3 >= hit.passages[0][0] * 2] or [1]
    return [(number, hit.text[slice(*hit.spans[min(number, len(hit.spans) - 1)])]) for number in numbers]


def _gist(passage: str) -> str:
    """What two passages that say the same have in common, whatever their headings and spacing."""
    lines = [line for line in passage.splitlines() if not line.startswith("#")]
    return "".join("".join(lines).casefold().split()) or passage


def _skill(view: View, hit: Hit, package: str) -> Item:
    name = package.split("/")[2]
    note = hit.note._replace(path=package + skills.MAIN)
    return Item(note, f"skill: get_skill {name}", {0: clip(skills.description(view, package), 200)})
