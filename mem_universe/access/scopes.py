"""Scopes that match no folder."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from mem_universe.note import paths
from mem_universe.settings import STORE_MOUNT, Settings


def scope_warnings(settings: Settings, scopes: Iterable[str]) -> list[str]:
    """A warning for each of these typed scopes whose folder does not exist: it may be meant as new, or be a typo.

    It looks at the disk and opens no store, since tokens may be made before the first start.
    """
    warnings = []
    for folder in sorted({paths.folder(scope) for scope in scopes}):
        parts = folder.split("/")[:-1]
        for depth, part in enumerate(parts):
            if part not in (present := _folders_in(settings, parts[:depth])):
                likely = difflib.get_close_matches(part, present, n=1, cutoff=0.7)
                hint = f" Did you mean {'/'.join([*parts[:depth], *likely, *parts[depth + 1 :]])}/?" if likely else ""
                warnings.append(f"there is no folder {folder} yet, so this scope matches no note.{hint}")
                break
    return warnings


def _folders_in(settings: Settings, parts: list[str]) -> list[str]:
    """The names of the folders in one folder of the memory, which is given by the parts of its path."""
    mounts = settings.mem_mounts | {STORE_MOUNT: settings.store_dir}
    if not parts:
        return list(paths.ROOTS)
    if parts == [paths.MOUNTS]:
        return list(mounts)
    folder = Path(mounts[parts[1]], *parts[2:]) if parts[0] == paths.MOUNTS else Path(settings.store_dir, *parts)
    return [paths.nfc(child.name) for child in folder.glob("*/")]
