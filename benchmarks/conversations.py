"""Time and peak memory of `mem import` on a large export of past conversations."""

import contextlib
import json
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.notes import Writer
from benchmarks.report import table
from benchmarks.systems import BIN, Ours, git

_EXPORT_BYTES = 250_000_000
_MOST_MEGABYTES = 500
_TURNS = 12


def _turns(writer: Writer, number: int) -> Iterator[tuple[str, float, bool, str]]:
    """Each message's id and time, whether it is a prompt, and its text. All of it is talk, with no tool's output."""
    for at in range(2 * _TURNS):
        said = writer.note() if at % 2 == 0 else "\n".join(writer.note() for _ in range(4))
        yield f"{number}-{at}", 1_700_000_000 + 3600 * number + at, at % 2 == 0, said


def _of_chatgpt(writer: Writer, number: int) -> dict[str, object]:
    mapping: dict[str, object] = {}
    parent = None
    for name, moment, is_prompt, said in _turns(writer, number):
        author, content = {"role": "user" if is_prompt else "assistant"}, {"content_type": "text", "parts": [said]}
        mapping[name] = {"parent": parent, "message": {"author": author, "create_time": moment, "content": content}}
        parent = name
    return {"id": str(number), "title": f"Chat {number}", "mapping": mapping, "current_node": parent}


def _of_claude(writer: Writer, number: int) -> dict[str, object]:
    messages = [
        {"uuid": name, "sender": "human" if is_prompt else "assistant", "created_at": moment, "text": said}
        | {"content": [{"type": "text", "text": said}]}
        for name, moment, is_prompt, said in _turns(writer, number)
    ]
    return {"uuid": str(number), "name": f"Chat {number}", "chat_messages": messages}


def _write_export(path: Path, conversation: Callable[[int], object]) -> int:
    """One array on one line, as claude.ai has it. Returns how many conversations it took."""
    size = number = 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        while size < _EXPORT_BYTES:
            size += file.write((b"," if number else b"[") + json.dumps(conversation(number)).encode())
            number += 1
        file.write(b"]")
    return number


def _run(ours: Ours, export: Path) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and the peak of resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen([BIN / "mem", "import", export], env=ours.env, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, peak


def importing(writer: Writer) -> None:
    peaks = []

    def row(name: str, conversation: Callable[[Writer, int], object]) -> list[object]:
        with contextlib.ExitStack() as stack:
            ours = Ours({})
            stack.push(ours)
            export = ours.home / "export.zip"
            made = _write_export(export, lambda number: conversation(writer, number))
            first, again = _run(ours, export), _run(ours, export)
            journals = git(ours.store, "ls-files").splitlines()
            assert len(journals) == made
            stored = sum((ours.store / path).stat().st_size for path in journals) / 1e6
        peaks.extend([first[2], again[2]])
        return [name, f"{made:,}", *(round(figure) for figure in (stored, *first, *again[1:]))]

    header = ["export", "conversations", "journals, MB", "s", "CPU, s", "peak, MB", "again: CPU, s", "again: peak, MB"]
    exports = {"claude.ai": _of_claude, "ChatGPT": _of_chatgpt}
    table("Importing 250 MB of conversations", header, (row(*export) for export in exports.items()))
    if max(peaks) > _MOST_MEGABYTES:
        raise SystemExit(f"An import took over {_MOST_MEGABYTES} MB.")
