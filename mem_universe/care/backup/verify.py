"""Checks every object and signature of a store or a backup. It only reads, and needs no store that opens."""

import contextlib
import hashlib
import os
import re
import shlex
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

from dulwich.config import ConfigFile

from mem_universe.care.backup import archive
from mem_universe.care.backup.report import Report
from mem_universe.care.backup.scratch import Scratch, is_id, read_refs, scratch
from mem_universe.care.backup.signatures import Tally, Trust
from mem_universe.care.backup.walk import Lost, Walk
from mem_universe.errors import Invalid, NotFound
from mem_universe.memory.home import Progress
from mem_universe.note import paths
from mem_universe.store import File
from mem_universe.store.git import GitError
from mem_universe.store.worktree import Worktree

_OTHER_COPY = "Use another copy, or make a new backup with `mem backup create`."
_PROGRESS_EVERY = 256
_PIECE = 1 << 16


def verify_backup(file: Path, trust: Trust, progress: Progress) -> Report:
    with scratch() as place:
        return check_backup(file, place, trust, progress)[0]


def check_backup(
    file: Path, place: Scratch, trust: Trust, progress: Progress
) -> tuple[Report, archive.Contents | None]:
    """The report, and what the backup holds if it could be unpacked into `place`."""
    if not file.is_file():
        raise NotFound(f"there is no file {file}. Give a file that `mem backup create` wrote.")
    report = Report(str(file))
    progress("Checking objects", 0, 1)
    try:
        contents = archive.unpack(file, place)
    except Invalid as error:
        report.fail("damage", error.message[0].upper() + error.message[1:], _OTHER_COPY)
        return report, None
    progress("Checking objects", 1, 1)
    report.with_state = contents.state is not None
    if bundle := contents.bundle:
        report.objects = bundle.objects
        if not bundle.sealed:
            report.warning = "This is a plain git bundle, so no checksum covers the names of its branches."
        for lost in _check_history(report, place, place.objects, bundle.refs, trust, progress):
            report.fail("damage", _lost_message(lost, "missing"), _OTHER_COPY)
    return report, contents


def verify_store(folder: Path, trust: Trust, progress: Progress) -> Report:
    git_dir = folder / ".git"
    if not git_dir.is_dir():
        raise NotFound(f"there is no store at {folder}. Check MEM_HOME, or name a backup to verify.")
    report, objects = Report(str(folder)), git_dir / "objects"
    # Refs first: whatever they name is on disk by now, however a running server goes on.
    refs = read_refs(git_dir)
    with scratch() as place:
        place.borrow(objects)
        bad = _check_loose(report, objects, progress)
        _check_packs(report, place, objects, progress)
        damaged = bool(bad or report.problems)
        _check_layout(report, git_dir, refs)
        shallow = _text(git_dir / "shallow").split()
        sound = {name: sha for name, sha in refs.items() if is_id(sha)}
        for lost in _check_history(report, place, objects, sound, trust, progress, shallow, damaged=damaged):
            file = bad.pop(lost.sha, None)
            message = _lost_message(lost, "damaged" if file else "missing or unreadable")
            report.fail("damage", message, _mend(folder, lost, file))
    for sha, file in bad.items():
        report.fail(
            "damage", f"Object {sha} is damaged. No commit that can be read needs it.", f"rm -f {_quoted(file)}"
        )
    return report


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def _quoted(path: str | Path) -> str:
    return shlex.quote(str(path))


def _check_layout(report: Report, git_dir: Path, refs: Mapping[str, str]) -> None:
    head, branch = _text(git_dir / "HEAD"), _text(git_dir / "mem/branch") or "main"
    find_tip = (
        f"Stop the server and remove what is left of it. `git -C {_quoted(git_dir.parent)} fsck --lost-found` then "
        "lists dangling commits: give the newest to `git update-ref`. Or restore a backup."
    )
    if not is_id(head) and not re.fullmatch(r"ref: refs/heads/[^\s\0]+", head):
        mend = f"echo {_quoted(f'ref: refs/heads/{branch}')} > {_quoted(git_dir / 'HEAD')}"
        report.fail("damage", f"{git_dir}/HEAD is missing or damaged.", mend)
    elif not is_id(head) and head[5:] not in refs and report.objects and "refs/mem/fetched" not in refs:
        report.fail("damage", f"The branch {head[5:]} is missing.", find_tip)
    try:
        ConfigFile.from_path(git_dir / "config")
    except (OSError, ValueError):
        mend = f"rm -f {_quoted(git_dir / 'config')} && git init {_quoted(git_dir.parent)}"
        report.fail("damage", f"{git_dir}/config is missing or damaged.", mend)
    for name in (name for name, value in refs.items() if not is_id(value)):
        report.fail("damage", f"The ref {name} is damaged.", find_tip)


def _check_loose(report: Report, objects: Path, progress: Progress) -> dict[str, Path]:
    """The files that don't hold the object that they are named for."""
    bad = {}
    for number in range(256):
        progress("Checking loose objects", number + 1, 256)
        for file in (objects / f"{number:02x}").glob("?" * 38):
            sha = file.parent.name + file.name
            with contextlib.suppress(FileNotFoundError):  # It was packed just now, and packs are checked next.
                if is_id(sha) and _loose_id(file) != sha:
                    bad[sha] = file
                report.objects += 1
    return bad


def _loose_id(path: Path) -> str | None:
    digest, stream = hashlib.sha1(usedforsecurity=False), zlib.decompressobj()
    with path.open("rb", buffering=0) as file:
        try:
            while piece := file.read(_PIECE):
                digest.update(stream.decompress(piece))
        except (zlib.error, OSError):
            return None
    return digest.hexdigest() if stream.eof and not stream.unused_data else None


def _check_packs(report: Report, place: Scratch, objects: Path, progress: Progress) -> None:
    done: set[Path] = set()
    # A repack may replace packs meanwhile.
    while waiting := sorted(set(objects.glob("pack/pack-*.idx")) - done):
        progress("Checking packs", len(done), len(done) + len(waiting))
        index, pack = waiting[0], waiting[0].with_suffix(".pack")
        done.add(index)
        try:
            with pack.open("rb") as file:
                report.objects += int.from_bytes(file.read(12)[8:]) if not _fault(place, pack, report) else 0
        except FileNotFoundError:
            continue  # If the history needs what it held, the walk says so.
    progress("Checking packs", len(done), len(done))


def _fault(place: Scratch, pack: Path, report: Report) -> bool:
    """Check a pack against its index, and say which of the two is damaged."""
    index = pack.with_suffix(".idx")
    # On its own: git would compare each object with the copies that it finds in a repository, damaged or not.
    with scratch(place.folder) as alone:
        try:
            alone.git("index-pack", "--verify", str(pack))
            return False
        except GitError:
            if not (pack.exists() and index.exists()):
                return True
        try:
            alone.git("index-pack", "-o", "objects/fresh.idx", str(pack))
            mend = f"rm -f {_quoted(index)} && git index-pack {_quoted(pack)}"
            report.fail("damage", f"The pack index {index} is damaged.", mend)
        except GitError:
            mend = f"Move it and its .idx out of the store. {_refill(pack.parents[3])}"
            report.fail("damage", f"The pack {pack} is damaged.", mend)
    return True


def _check_history(
    report: Report,
    place: Scratch,
    objects: Path,
    refs: Mapping[str, str],
    trust: Trust,
    progress: Progress,
    shallow: Collection[str] = (),
    *,
    damaged: bool = False,
) -> list[Lost]:
    """Count the signatures, and return the objects that the history needs and cannot have."""
    total = 0
    with contextlib.suppress(GitError):
        total = int(place.git("rev-list", "--count", "--stdin", given=refs.values()))
    with contextlib.closing(Walk(objects)) as walk:
        tally = Tally(report, trust)
        for done, (sha, commit) in enumerate(walk.commits(refs.items(), shallow)):
            tally.add(sha, commit)
            if not done % _PROGRESS_EVERY:
                progress("Checking signatures", done, max(total, done))
        progress("Checking signatures", report.commits, report.commits)
        tally.finish()
        refusal = ""
        try:
            place.git("rev-list", "--objects", "--quiet", "--stdin", given=walk.roots)
        except GitError as error:
            refusal = error.message[:300]
        if refusal or damaged:
            walk.find_lost_files(lambda done, total: progress("Tracing the damage", done, total))
        if refusal and not walk.lost and not damaged:
            report.fail("damage", f"Git cannot read the history: {refusal}.", "Restore another backup.")
        return list(walk.lost.values())


def _lost_message(lost: Lost, state: str) -> str:
    if lost.kind == "commit":
        return f"Commit {lost.sha}, which {lost.holder} leads to, is {state}. The history behind it is out of reach."
    return f"Object {lost.sha} is {state}: it is the {lost.kind} {lost.path or '/'} as of commit {lost.holder[:12]}."


def _refill(folder: Path) -> str:
    # A fetch or an unbundle would stop at a branch whose commit is among the lost.
    copy = f"git clone --bare --no-local SOURCE spare && cp -f spare/objects/pack/* {_quoted(folder)}/.git/objects/pack"
    return f"Take the objects from a backup or the remote: `{copy}`."


def _mend(folder: Path, lost: Lost, file: Path | None) -> str:
    working = Worktree(folder, tracks_executable_bit=False).read(lost.path) if paths.safe(lost.path) else None
    if isinstance(working, File) and working.entry.sha == lost.sha:
        again = f"git -C {_quoted(folder)} hash-object -w --no-filters -- {_quoted(lost.path)}"
        return f"rm -f {_quoted(file)} && {again}" if file else again
    return f"Remove {file}. {_refill(folder)}" if file else _refill(folder)
