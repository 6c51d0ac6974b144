"""A change being put together. Each operation sees those before it, and nothing is stored until the facade commits."""

import time
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import quote

from mem_universe.errors import Conflict, Forbidden, Invalid, InvalidPath, StaleVersion
from mem_universe.memory import guards
from mem_universe.memory.view import Json, View, version_of
from mem_universe.note import encoding, links, notes, paths
from mem_universe.store import File, Message

MODES = ("overwrite", "append", "create")
# Given strings, the notes that may hold one of them; None if every note may.
Mentions = Callable[[Sequence[str]], Iterable[str] | None]


class Draft:
    """`files` is the change. `looked_at` are the paths whose edits by hand must be committed before it counts.

    `sent` has written notes' texts before stamping, so that an error can name a line as its author counts it.
    """

    def __init__(self, view: View, mentions: Mentions, *, stamps: bool) -> None:
        self.base = view
        self.caller = view.caller
        self.author = view.caller.name
        self.files: dict[str, File | None] = {}
        self.looked_at: set[str] = set()
        self.sent: dict[str, str] = {}
        self.message = Message("")
        self.warnings: list[str] = []
        self._mentions = mentions
        self._stamps = stamps
        self._view: View | None = view

    @property
    def view(self) -> View:
        """The memory with the draft so far."""
        if self._view is None:
            self._view = self.base.of(self.base.snapshot.preview(self.files))
        return self._view

    def put(self, files: dict[str, File | None]) -> None:
        """Set or remove files as given, unstamped. New names are the caller's to pass through `new_name`."""
        self.files |= files
        self.looked_at.update(files)
        self._view = None

    def describe(self, subject: str) -> None:
        self.message.subject = f"{self.message.subject}; {subject}" if self.message.subject else subject

    def changeable(self, path: str, layer: str = "") -> str:
        """The cleaned path, if the caller may change what is there."""
        path = paths.clean(path, layer)
        if path.startswith(paths.MOUNTS + "/"):
            raise Forbidden(f"{path} is in a mount, which is read-only. Write under shared/ or personal/.")
        self.caller.check_may_change(path + "/" if self.caller.sees(path + "/") and self.view.is_folder(path) else path)
        stored = self.view.stored(path)
        self.looked_at.update(name for name in (stored, stored + ".md") if paths.safe(name))
        return path

    def new_name(self, path: str, *, known: bool = False) -> str:
        """The path as it will be stored, if a new file may have it. One `known` from history may not suit Windows."""
        self.caller.check_may_change(paths.nfc(path))
        path = self.view.stored(path)
        parts = self.view.snapshot.spelled(path, any_case=True)
        other = "/".join(name for name, _ in parts)
        paths.check_new(path, existing=paths.MAX_DEPTH if known else len(parts))
        if not (path + "/").startswith(other + "/") and parts:
            raise Conflict(
                f"{path} differs only in case from {other}, and some machines cannot hold both. Use that one."
            )
        last = parts[-1][1] if parts else None
        if last and not (last.is_file or last.is_folder):
            raise InvalidPath(f"{other} is a symlink or submodule, which the store never follows. Choose another path.")
        if last and (other == path or last.is_file):
            raise Conflict(f"{other} already exists as a {'file' if last.is_file else 'folder'}. Choose another path.")
        return path

    def write(
        self, path: str, content: str, layer: str = "", type: str = "", mode: str = "overwrite", base_version: str = ""
    ) -> Json:
        if mode not in MODES:
            raise Invalid(f"there is no mode {mode!r}. Use one of {', '.join(MODES)}.")
        guards.check_note_size(path[:200], len(encoding.encode(content)))
        path = self.changeable(path, layer)
        found = self.view.find(path)
        old = self.view.load(found) if found else None
        _check_version(found or path, old, base_version)
        if found and old and mode == "create":
            raise Conflict(f"{found} already exists, at version {version_of(old)}. Read it, then edit or append to it.")
        if not found:
            paths.check_new(path, existing=len(self.view.snapshot.spelled(path)))
        path = found or self.new_name(paths.with_suffix(path))
        previous, self.sent[path] = self._text(path, old, needed=mode == "append"), content
        if mode == "append":
            content = notes.append(previous, content, one_block=self._stamps and notes.stampable(path))
        else:
            self.warnings += guards.overwrite_warnings(path, previous, content)
        return self._store(path, content, old, previous, "append to" if mode == "append" else "write", type.strip())

    def edit(self, path: str, old: str, new: str, all: bool = False, base_version: str = "") -> Json:
        path, file = self.view.open(self.changeable(path))
        _check_version(path, file, base_version)
        previous = self._text(path, file, needed=True)
        return self._store(path, guards.replace(path, previous, old, new, every=all), file, previous, "edit")

    def _text(self, path: str, file: File | None, *, needed: bool) -> str:
        decoded = encoding.decode(file.data) if file else encoding.Decoded("", "utf-8")
        if decoded is None and needed:
            raise Invalid(f"{path} is a binary file, so its text cannot be changed. Write it whole.")
        if decoded and decoded.encoding != "utf-8":
            self.warnings.append(f"{path} was saved as {decoded.encoding.upper()}, and is now stored as UTF-8.")
        return decoded.text if decoded else ""

    def _store(self, path: str, content: str, old: File | None, previous: str, verb: str, kind: str = "") -> Json:
        # Stamps don't count against the limit, so that a note of exactly 1 MiB can be read and written back.
        guards.check_note_size(path, len(encoding.encode(notes.unstamped(path, content))))
        stamped = self._stamped(path, content, previous, kind)
        file = File((stamped or content).encode(), bool(old and old.executable))
        if "\0" in content and (read := encoding.decode(file.data)) and read.encoding != "utf-8":
            raise Invalid(f"content has so many NUL characters that {path} would read as UTF-16. Remove them.")
        if old and (
            file == old or (stamped and old.data == previous.encode() and notes.same_but_for_stamps(stamped, previous))
        ):
            return {"path": path, "version": version_of(old), "changed": False}
        self.put({path: file})
        self.check_packages([path])
        self.describe(f"{verb} {path}")
        return {"path": path, "version": version_of(file), "changed": True}

    def _stamped(self, path: str, content: str, previous: str, kind: str) -> str | None:
        meta = notes.Note.of(path, content).meta
        stamping = self._stamps and notes.stampable(path)
        stamped = notes.stamp(content, previous, self.author, time.time(), kind) if stamping else None
        if meta.problem and paths.is_markdown(path):
            self.warnings.append(
                f"The frontmatter of {path} does not parse ({meta.problem}), so it is stored as sent, unstamped."
            )
        elif stamping and stamped is None:
            self.warnings.append(
                f"The frontmatter of {path} cannot take stamps without a rewrite, so it is stored as sent."
            )
        elif kind and not stamping:
            self.warnings.append(f"type was not recorded, because {path} is stored exactly as sent.")
        return stamped

    def check_packages(self, changed: Iterable[str]) -> None:
        for package in filter(None, {paths.package_of(path) for path in changed}):
            snapshot = self.view.snapshot
            guards.check_package_size(package, [len(snapshot.read(entry)) for _, entry in snapshot.walk(package)])

    def warn_of_broken_packages(self) -> None:
        for package in filter(None, {paths.package_of(path) for path in self.files}):
            if self.view.is_folder(package.rstrip("/")) and not self.view.snapshot.file(package + "SKILL.md"):
                self.warnings.append(f"{package} has no SKILL.md, so it is not listed as a skill.")

    def files_below(self, folder: str) -> list[str]:
        """All of a folder that a change to the whole of it must cover, hidden files included."""
        self.caller.check_may_change(folder)
        return [path for path, _ in self.view.snapshot.walk(self.view.stored(folder)) if paths.safe(path)]

    def delete(self, path: str, layer: str = "", base_version: str = "") -> Json:
        path = self.changeable(path, layer)
        if paths.package_of(path + "/") == path + "/" and self.view.is_folder(path):
            _check_version(path + "/SKILL.md", self.view.load(path + "/SKILL.md"), base_version)
            self.put(dict.fromkeys(self.files_below(path + "/")))
        elif not self.view.find(path) and self.view.is_folder(path):
            raise Invalid(f"{path} is a folder. Delete takes one file, or a skill package; use batch for several.")
        else:
            path, file = self.view.open(path)
            _check_version(path, file, base_version)
            self.put({path: None})
        self.describe(f"delete {path}")
        return {"path": path}

    def move(self, path: str, to: str) -> Json:
        path = self.changeable(path)
        to = self.changeable(to + paths.name_of(path) if to.endswith(("/", "\\")) else to)
        before = self.view
        if before.is_folder(path):
            path = before.stored(path)
            if to.startswith(paths.nfc(path) + "/"):
                raise Invalid(f"{path} cannot be moved into itself. Choose a folder outside it.")
            paths.check_new(f"{to}/note.md", existing=len(before.snapshot.spelled(to)))
            wanted = {old: to + old[len(path) :] for old in self.files_below(path + "/")}
        else:
            path, _ = before.open(path)
            suffix = "." + paths.name_of(path).rpartition(".")[2].lower()
            to = to if to.lower().endswith(suffix) else paths.with_suffix(to)
            wanted = {path: to}
        if paths.nfc(path) == to:
            raise Conflict(f"{path} already has that name. Give another.")
        entries = {old: before.snapshot.file(old) for old in wanted}
        self.put(dict.fromkeys(wanted))
        # A hidden file, such as .gitkeep, goes along with its folder.
        moves = {
            old: self.new_name(new, known=old != path) if paths.served(old) else self._free(new)
            for old, new in wanted.items()
        }
        self.put(
            {moves[old]: File(before.snapshot.read(entry), entry.executable) for old, entry in entries.items() if entry}
        )
        self.check_packages(moves.values())
        mended = self._mend_links(before, moves, paths.stem(path))
        self._record_moves(moves)
        to = moves.get(path, to)
        self.describe(f"move {path} to {to}")
        file = self.files.get(to)
        return {"path": to, "version": version_of(file) if file else None, "changed": True, "links_mended": mended}

    def _record_moves(self, moves: dict[str, str]) -> None:
        """From where each file was before this draft. One that the draft itself made has no such place."""
        whereabouts = {old: old for old in moves if self.base.snapshot.file(old)} | dict(self.message.moves)
        moved = ((origin, moves.get(now, now)) for origin, now in whereabouts.items())
        self.message.moves = [(origin, now) for origin, now in moved if origin != now]

    def _free(self, path: str) -> str:
        if self.view.snapshot.entry(path) or not paths.safe(path):
            raise Conflict(f"{path} already exists, or is too long. Choose another folder.")
        return path

    def _mend_links(self, before: View, moves: dict[str, str], name: str) -> int:
        # A link may spell the name in another case, or percent-encoded.
        piece = max(name.replace("(", " ").replace(")", " ").split() or [name], key=len)
        forms = {form(paths.nfc(piece)) for form in (str, str.lower, str.upper, str.capitalize)} | {piece}
        mentioning = self._mentions([*forms, *map(quote, forms)])
        known = list(before.walk())
        names = links.Names(known), links.Names(moves.get(path, path) for path in known)
        mended: dict[str, File | None] = {}
        for source in known if mentioning is None else {*mentioning, *moves, *self.files}:
            file = (
                before.load(source) if paths.is_markdown(source) and not source.startswith(paths.MOUNTS + "/") else None
            )
            decoded = encoding.decode(file.data) if file else None
            if file and decoded and (content := links.mend(decoded.text, source, moves, *names)) != decoded.text:
                # A legacy encoding is a guess, so the note's other bytes stay as they are.
                data = encoding.resave(decoded, content) or content.encode()
                if data == content.encode():
                    self._text(source, file, needed=False)
                mended[moves.get(source, source)] = File(data, file.executable)
        self.put(mended)
        return len(mended)


def _check_version(path: str, file: File | None, base_version: str) -> None:
    current = version_of(file) if file else None
    if base_version and base_version != current:
        raise StaleVersion(path, current)
