"""The tools for skill packages."""

import base64
import binascii
from typing import Annotated

from mem_universe import skills
from mem_universe.errors import Invalid
from mem_universe.memory import File, Json, pages
from mem_universe.note import paths
from mem_universe.note.encoding import encode
from mem_universe.tools.arguments import Arguments, JsonList
from mem_universe.tools.table import Call, tool

# A text file that does not fit is given in part, if at least so many bytes of it do.
_LEAST_PIECE = 512


def _skill_file(
    path: str, content: str, encoding: Annotated[str, {"enum": ("utf-8", "base64")}] = "", executable: bool = False
) -> tuple[str, File]:
    if encoding.lower() in ("", "utf-8", "utf8"):
        return path, File(encode(content, path), executable)
    if encoding.lower() != "base64":
        raise Invalid(f"{path} has the encoding {encoding!r}. Use utf-8 or base64.")
    try:
        return path, File(base64.b64decode("".join(content.split()), validate=True), executable)
    except (binascii.Error, ValueError):
        raise Invalid(f"the content of {path} is not valid base64. Encode it again, with padding.") from None


_SKILL_FILE = Arguments("each of files", _skill_file, skip=0)


@tool(destructive=True)
def put_skill(call: Call, name: str, files: Annotated[JsonList, {"items": _SKILL_FILE.schema()}]) -> Json:
    """Save a reusable procedure, replacing its whole package. Needs a SKILL.md with name and description in its
    frontmatter."""
    package = [_skill_file(**_SKILL_FILE.check(file)) for file in files]
    return call.change(lambda draft: skills.put(draft, name, package))


@tool()
def get_skill(call: Call, name: str, file: str = "") -> Json:
    """Get a skill's files, or one of them. download_url gives the package as a zip for 10 minutes."""
    folder = f"{paths.SKILLS}{name}/"
    files = _with_contents(folder, skills.load(call.view, name, only=file))
    result = {"name": name, "description": skills.description(call.view, folder), "files": files}
    if call.ticket:
        result["download_url"] = f"{call.base_url}/download/{call.ticket(call.view.commit, name)}"
    return call.reply(result)


def _with_contents(folder: str, package: dict[str, File]) -> list[Json]:
    """Every file, with as many contents as fit in one page. The rest say where `read` can go on."""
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
    return list(listed.values())


@tool()
def list_skills(call: Call) -> Json:
    """List the skills, with their descriptions."""
    found = [{"name": skill.name, "description": skill.description} for skill in skills.listing(call.view)]
    return call.reply({"skills": found})
