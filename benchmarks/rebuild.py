"""A rebuild of the index, by today's code and by the first release, on the same store."""

import contextlib
import re
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.notes import Writer
from benchmarks.report import seconds, table
from benchmarks.systems import BIN, HERE, Ours

RELEASE = "7ceea2b"
_PROBE = "shared/probe.md"


class _Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    slowest_read_ms: int
    server_megabytes: int
    all_megabytes: int


class _Rebuilding(Ours):
    """One store, which any version's `mem` can be started on."""

    program = BIN / "mem"

    def command(self) -> list[object]:
        return [self.program, *super().command()[1:]]

    def rebuild(self, program: Path) -> _Figures:
        """From the command, with nothing but the store, until nothing is pending."""
        self.program = program
        for folder in ("cache", "state"):
            shutil.rmtree(self.home / folder, ignore_errors=True)
        start, cpu_before = time.perf_counter(), _cpu_of_ended_processes()
        slowest = together = 0.0
        self.start()
        while self.pending():
            slowest = max(slowest, seconds(lambda: self.client.call("read", path=_PROBE)))
            together = max(together, self.megabytes() + self._workers_megabytes())
            time.sleep(0.25)
        taken, alone = time.perf_counter() - start, self.megabytes("VmHWM")
        self.stop()
        cpu = _cpu_of_ended_processes() - cpu_before
        return _Figures(taken, cpu, round(1000 * slowest), round(alone), round(max(alone, together)))

    def _workers_megabytes(self) -> float:
        """Their resident memory, in which libraries that they share with the server count again. Linux only."""
        kilobytes = 0
        for children in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):  # A thread or a process has just ended.
                for child in children.read_text().split():
                    if b"worker.py" in Path(f"/proc/{child}/cmdline").read_bytes():
                        status = Path(f"/proc/{child}/status").read_text()
                        kilobytes += sum(map(int, re.findall(r"VmRSS:\s+(\d+)", status)))
        return kilobytes * 1024 / 1e6


def _cpu_of_ended_processes() -> float:
    """With that of their own children: workers, and git."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _installed_release() -> Path | None:
    """The release's `mem`, in an environment of its own. None if this checkout lacks its commit."""
    folder = HERE.parent / ".bench-release"
    program = folder / "venv/bin/mem"
    if not program.exists():
        archive = subprocess.run(["git", "-C", HERE.parent, "archive", RELEASE], capture_output=True, check=False)
        if archive.returncode:
            return None
        folder.mkdir(exist_ok=True)
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", "venv"], cwd=folder, check=True)
        for wanted in (["-r", "requirements.txt"], ["--no-deps", "."]):
            subprocess.run([folder / "venv/bin/pip", "install", "--quiet", *wanted], cwd=folder, check=True)
    return program


def against_release(writer: Writer, size: int) -> None:
    release = _installed_release()
    if not release:
        print(f"\nSkipped rebuild: it needs the commit {RELEASE}, which a shallow clone or a source archive lacks.")
        return
    with contextlib.ExitStack() as stack:
        server = _Rebuilding(writer.notes(size) | {_PROBE: "Read during a rebuild."})
        stack.push(server)
        then, now = server.rebuild(release), server.rebuild(BIN / "mem")
    labels = ["seconds", "CPU seconds", "slowest read, ms", "peak memory of the server, MB", "with its workers, MB"]
    rows = [
        [label, new, old, f"{new / old:.2f}" if old else ""] for label, new, old in zip(labels, now, then, strict=True)
    ]
    table(f"A rebuild of {size:,} notes", ["", "today", RELEASE, "ratio"], rows)
