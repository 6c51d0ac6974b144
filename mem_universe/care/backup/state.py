"""What a home holds besides its store: the files in `state/`, and its settings."""

import contextlib
import io
import os
import re
import time
from collections.abc import Mapping

from dotenv.parser import Binding, parse_stream

from mem_universe import disk
from mem_universe.access import Tokens
from mem_universe.care.backup.archive import ENV_FILE, STATE, Kept
from mem_universe.errors import Conflict, Invalid
from mem_universe.note import encoding, text
from mem_universe.settings import Settings
from mem_universe.store.signing import KEY_FILE

# Agents depend on these, so they go along even where the environment gave them.
_AGENTS_NEED = ("MEMORY_TOKEN", "MEMORY_READ_TOKEN", "MEM_OAUTH", "MEM_PUBLIC_URL")
# These name places on the old machine. On another they could stop the start, or serve files not meant for it.
_LOCAL = ("MEM_HOME", "MEM_STORE_DIR", "MEM_STORE_SSH_KEY", "MEM_MOUNTS")
_PASSING = re.compile(r"lock|.*\.lock|\.mem-.*\.tmp")


def collect(settings: Settings, tokens: Tokens) -> dict[str, Kept]:
    files = {}
    with tokens.lock():
        for path in sorted(settings.state_dir.rglob("*")):
            with contextlib.suppress(FileNotFoundError):
                if path.is_file() and not _PASSING.fullmatch(path.name):
                    name = STATE + path.relative_to(settings.state_dir).as_posix()
                    files[name] = Kept(path.read_bytes(), path.stat().st_mtime)
    given = {name: os.environ[name] for name in _AGENTS_NEED if os.environ.get(name)}
    lines = [_line(binding) for binding in _own_bindings(settings) if _name(binding) not in given]
    if content := "".join(lines + [f"{name}={value}\n" for name, value in given.items()]):
        files[ENV_FILE] = Kept(content.encode(), time.time())
    return files


def _bindings(data: bytes) -> list[Binding]:
    decoded = encoding.decode(data)
    if decoded is None:
        raise Invalid(f"{ENV_FILE} is not a text file.")
    return list(parse_stream(io.StringIO(decoded.text.removeprefix(text.BOM), newline=None)))


def _own_bindings(settings: Settings) -> list[Binding]:
    file = settings.mem_home / ENV_FILE
    return _bindings(file.read_bytes()) if file.exists() else []


def _name(binding: Binding) -> str:
    return (binding.key or "").upper()


def _line(binding: Binding) -> str:
    return binding.original.string.removesuffix("\n") + "\n"


def check_room(settings: Settings, tokens: Tokens, files: Mapping[str, Kept]) -> None:
    """A first start makes keys that nobody has used. A signing key or a named token shows that the home is in use."""
    named = any(token["created"] for token in tokens.describe())
    for name in (KEY_FILE, *(["tokens.json"] if named else [])):
        path, ours = settings.state_dir / name, files.get(STATE + name)
        if path.exists() and not (ours and ours.data == path.read_bytes()):
            raise Conflict(
                f"the home is not empty: {settings.state_dir} holds keys or tokens that the backup would replace. "
                "Set MEM_HOME to a new folder, or move that one away."
            )


def install(settings: Settings, tokens: Tokens, files: Mapping[str, Kept]) -> list[str]:
    """Write the files for the owner's eyes alone, and return what the owner should know."""
    content, warnings = _merged_settings(settings, files[ENV_FILE].data if ENV_FILE in files else b"")
    with tokens.lock():
        settings.state_dir.chmod(0o700)
        for name, kept in files.items():
            if name != ENV_FILE:
                path = settings.state_dir / name.removeprefix(STATE)
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                disk.write_file(path, kept.data, 0o600)
                os.utime(path, (kept.modified, kept.modified))
    if content:
        disk.write_file(settings.mem_home / ENV_FILE, content.encode(), 0o600)
    return warnings


def _merged_settings(settings: Settings, data: bytes) -> tuple[str, list[str]]:
    """This home's own settings win. Those of the backup that don't apply here stay as comments."""
    own, theirs = _own_bindings(settings), _bindings(data)
    here = {_name(binding): binding.value for binding in own if binding.value}
    given = here | {name: value for name, value in os.environ.items() if value}
    values = {_name(binding): binding.value for binding in theirs if binding.value}
    lines, local = [], []
    for binding in theirs:
        name = _name(binding)
        if name in _LOCAL and name not in here and binding.value:
            local.append(name)
        # A line that does not parse could, joined to the next, come to mean something else.
        unused = name in _LOCAL or name in here or binding.error
        lines.append(re.sub(r"(?m)^(?=.)", "# ", _line(binding)) if unused else _line(binding))
    warnings = [
        f"{name} is set here, and the old home had another: agents that rely on it must be set up again."
        for name in _AGENTS_NEED
        if name in given and given[name] != values.get(name) and (name in values or name == "MEMORY_TOKEN")
    ]
    if local:
        warnings.append(f"Paths of the old machine are commented out in {ENV_FILE}: {', '.join(local)}.")
    if "MEM_STORE_REMOTE" in values.keys() - given.keys():
        warnings.append(f"This home syncs with the old one's remote: see MEM_STORE_REMOTE in {ENV_FILE}.")
    return "".join([*map(_line, own), *lines]) if lines else "", warnings
