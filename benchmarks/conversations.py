"""Time and peak memory of `mem import` on a large export of past conversations."""

import contextlib
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from benchmarks.notes import Writer
from benchmarks.report import table
from benchmarks.systems import BIN, Ours, git

_EXPORT_BYTES = 250_000_000
_MOST_MEGABYTES = 500
_TURNS = 4
_NOTES_IN_A_RESULT = 60


def _conversation(writer: Writer, number: int) -> dict[str, object]:
    """As claude.ai exports it, with each text twice."""
    messages = []
    for at in range(2 * _TURNS):
        said = "\n".join(writer.note() for _ in range(4 if at % 2 else 1))
        results = [{"type": "tool_result", "content": writer.note() * _NOTES_IN_A_RESULT}] if at % 2 else []
        messages.append(
            {
                "uuid": f"{number}-{at}",
                "sender": "assistant" if at % 2 else "human",
                "created_at": 1_700_000_000 + 3600 * number + at,
                "text": said,
                "content": [*results, {"type": "text", "text": said}],
            }
        )
    return {"uuid": str(number), "name": f"Chat {number}", "chat_messages": messages}


def _write_export(path: Path, writer: Writer) -> int:
    """One array on one line. Returns how many conversations it took."""
    size = number = 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        while size < _EXPORT_BYTES:
            size += file.write((b"," if number else b"[") + json.dumps(_conversation(writer, number)).encode())
            number += 1
        file.write(b"]")
    return number


def _run(ours: Ours, export: Path) -> tuple[float, float]:
    """Seconds of CPU, and the peak of resident memory in MB."""
    process = subprocess.Popen([BIN / "mem", "import", export], env=ours.env, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    if peak > _MOST_MEGABYTES:
        raise SystemExit(f"The import took {peak:.0f} MB, and may take {_MOST_MEGABYTES}.")
    return used.ru_utime + used.ru_stime, peak


def importing(writer: Writer) -> None:
    with contextlib.ExitStack() as stack:
        ours = Ours({})
        stack.push(ours)
        export = ours.home / "export.zip"
        made = _write_export(export, writer)
        first, again = _run(ours, export), _run(ours, export)
        journals = git(ours.store, "ls-files").splitlines()
        assert len(journals) == made
        stored = sum((ours.store / path).stat().st_size for path in journals) / 1e6
    header = ["conversations", "journals, MB", "first time, s", "peak, MB", "again, s", "peak, MB"]
    table("Importing 250 MB of conversations", header, [[f"{made:,}", *map(round, (stored, *first, *again))]])
