"""Warnings as a person is told them: an agent needs only the fact, and a person also the mend."""

from mem_universe.memory.warnings import MemWarning, WarningCode

_MENDS = {
    WarningCode.NOT_CLONED: "It is tried again by itself. On the server, `mem sync` shows why it fails.",
    WarningCode.INDEX_BEHIND: "Reload this page in a moment.",
    WarningCode.MOUNT_MISSING: (
        "Put its folder back on the server, and its notes return by themselves. "
        "Or take it out of `MEM_MOUNTS`, and restart."
    ),
    WarningCode.NOT_STAMPED: "Edit the note, and write the lines between its two `---` as `key: value`.",
    WarningCode.BROKEN_SKILL: "Write one there, or restore it under History.",
}


def mend_for(warning: MemWarning) -> str:
    """What to do about a warning. '' where its message says so, or nothing needs doing."""
    return _MENDS.get(warning.code, "")


def worded(warning: MemWarning) -> str:
    return f"{warning.message} {mend_for(warning)}".rstrip()
