"""Skill packages: a folder under `shared/skills/` with a SKILL.md, kept byte for byte."""

import base64
import binascii
import io
import re
import zipfile
from collections.abc import Sequence

from mem_universe.access import Caller
from mem_universe.errors import Conflict, Invalid, InvalidPath, NotFound
from mem_universe.memory import Draft, Json, Memory, View, guards, pages
from mem_universe.memory.indexer import read_note
from mem_universe.note import paths
from mem_universe.note.encoding import encode
from mem_universe.store import File

MAIN = "SKILL.md"
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_MAX_NAME = 64
_MAX_DESCRIPTION = 1024
_LEAST_PIECE = 512


def decode(path: str, content: str, encoding: str) -> bytes:
    if encoding.lower() in ("", "utf-8", "utf8"):
        return encode(content, path)
    if encoding.lower() != "base64":
        raise Invalid(f"{path} has the encoding {encoding!r}. Use utf-8 or base64.")
    try:
        return base64.b64decode("".join(content.split()), validate=True)
    except (binascii.Error, ValueError):
        raise Invalid(f"the content of {path} is not valid base64. Encode it again, with padding.") from None


def _inside(folder: str, relative: str) -> str:
    path = paths.clean(folder + relative)
    if not path.startswith(folder):
        raise InvalidPath(f"{relative!r} names no file in the package. Give a path such as scripts/run.sh.")
    return path


def put(memory: Memory, caller: Caller, name: str, files: Sequence[tuple[str, File]]) -> Json:
    if not _NAME.fullmatch(name) or len(name) > _MAX_NAME:
        raise Invalid(f"{name[:80]!r} cannot name a skill. Use up to 64 lower-case letters, digits and single hyphens.")
    folder = f"{paths.SKILLS}{name}/"
    caller.check_may_change(folder)
    guards.check_package_size(name, [len(file.data) for _, file in files])
    package = {_inside(folder, path): file for path, file in files}
    if len(package) < len(files):
        raise Invalid("files names one path twice. Send each file once.")
    if folder + MAIN not in package:
        raise Invalid(f"the package has no {MAIN}. Add one at its top, with name and description in its frontmatter.")
    _check_names(package)

    def plan(draft: Draft) -> Json:
        draft.put(dict.fromkeys(draft.files_below(folder)))
        draft.put({draft.new_name(path): file for path, file in package.items()})
        draft.describe(f"put the skill {name}")
        meta = read_note(MAIN, package[folder + MAIN].data).meta
        if not meta.text("description"):
            cause = f"its frontmatter does not parse ({meta.problem})" if meta.problem else "it has no description"
            draft.warnings.append(f"Agents may not load this {MAIN}: {cause}.")
        return {"name": name}

    return memory.change(caller, plan)


def _check_names(package: dict[str, File]) -> None:
    seen: dict[str, str] = {}
    for path in package:
        for name in [path[: found.start()] for found in re.finditer("/", path)] + [path]:
            other = seen.setdefault(paths.fold(name), name)
            if other != name or (name != path and name in package):
                raise Conflict(f"{path} and {other} cannot both be in one folder. Rename one.")


def description(view: View, folder: str) -> str:
    note = read_note(MAIN, (view.load(folder + MAIN) or File(b"")).data)
    # A description with a colon in it is not valid YAML, yet clients accept it.
    typed = re.search(r"^description:(.*)", note.text[:4096], re.MULTILINE) if note.meta.problem else None
    return (typed[1].strip() if typed else note.meta.text("description"))[:_MAX_DESCRIPTION]


def _packages(view: View) -> dict[str, str]:
    return {folder.split("/")[2]: folder for folder in view.children(paths.SKILLS)[0] if view.find(folder + MAIN)}


def listing(memory: Memory, caller: Caller) -> Json:
    view = memory.view(caller)
    found = [
        {"name": name, "description": description(view, folder)} for name, folder in sorted(_packages(view).items())
    ]
    return memory.reply({"skills": found})


def load(view: View, name: str) -> dict[str, File]:
    """The package's files by their paths inside it, SKILL.md first."""
    if not name.strip(".") or re.search(r"[/\\]", name):
        raise Invalid(f"{name[:80]!r} cannot name a skill. Use a name from list_skills.")
    folder = view.stored(paths.folder(paths.SKILLS + name))
    if not view.find(folder + MAIN):
        from rapidfuzz import process

        near = [match for match, _, _ in process.extract(name.lower(), list(_packages(view)), score_cutoff=65, limit=3)]
        raise NotFound(
            f"there is no skill {name}. " + (f"Did you mean {', '.join(near)}?" if near else "Use list_skills.")
        )
    ordered = sorted(view.walk(folder), key=lambda path: path != folder + MAIN)
    return {path[len(folder) :]: file for path in ordered if (file := view.load(path))}


def get(memory: Memory, view: View, name: str, file: str = "") -> Json:
    package, folder = load(view, name), f"{paths.SKILLS}{name}/"
    if file:
        wanted = view.open(_inside(folder, file.removeprefix(folder)))[0].split("/", 3)[3]
        package = {wanted: package[wanted]}
    listed = {path: {"path": path, "size": len(data), "executable": runs} for path, (data, runs) in package.items()}
    # After the first, the smallest files get the room, so that one large asset does not crowd out every script.
    first, *rest = package
    room = pages.PAGE
    for path in [first, *sorted(rest, key=lambda path: len(package[path].data))]:
        page = pages.page(folder + path, package[path].data, room=room)
        if page.next_offset is None or path == first or (page.encoding == "utf-8" and room >= _LEAST_PIECE):
            listed[path] |= {"content": page.content, "encoding": page.encoding}
            listed[path] |= {"next_offset": page.next_offset} if page.next_offset else {}
            room -= len(page.content.encode())
        else:
            listed[path]["next_offset"] = 0
    return memory.reply({"name": name, "description": description(view, folder), "files": list(listed.values())})


def archive(name: str, package: dict[str, File]) -> bytes:
    """A zip that unpacks to `<name>/`, with run bits."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for path, file in package.items():
            entry = zipfile.ZipInfo(f"{name}/{path}")
            entry.create_system, entry.external_attr = 3, file.entry.mode << 16
            zipped.writestr(entry, file.data, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()
