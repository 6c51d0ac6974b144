"""Kills and crowds. Each ends the run with an error if an acknowledged write is missing."""

import contextlib
import http.client
import itertools
import random
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.clients import Client, Stdio
from benchmarks.notes import Notes, Writer
from benchmarks.report import table
from benchmarks.systems import BIN, Ours, git

_JOURNAL = "shared/journal.md"


def _check(ours: Ours, written: Notes, appended: list[str]) -> int:
    """How many acknowledged writes are lost. Git's own checks raise."""
    ours.stop()
    git(ours.store, "fsck", "--strict", "--no-dangling", "--no-progress")
    if changes := git(ours.store, "status", "--porcelain"):
        raise SystemExit(f"The working copy differs from the last commit:\n{changes}")
    lines = [line for line in (ours.store / _JOURNAL).read_text().splitlines() if line.startswith("entry")]
    lost = len(set(appended) - set(lines)) + len(lines) - len(set(lines))
    for path, content in written.items():
        lost += not ((ours.store / path).exists() and (ours.store / path).read_bytes().endswith(content.encode()))
    return lost


def kills(writer: Writer, rounds: int) -> None:
    written: Notes = {}
    appended: list[str] = []
    numbers, chance = itertools.count(), random.Random(1)

    def write_until_killed(client: Client) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            for number in numbers:
                if number % 3:
                    path, content = writer.path(number), writer.note()
                    client.call("write", path=path, content=content)
                    written[path] = content
                else:
                    client.call("write", path=_JOURNAL, content=f"entry {number}", mode="append")
                    appended.append(f"entry {number}")

    with Ours({_JOURNAL: ""}) as ours, ThreadPoolExecutor(4) as pool:
        for _ in range(rounds):
            writers = [pool.submit(write_until_killed, ours.connect()) for _ in range(4)]
            time.sleep(chance.uniform(0.05, 1))
            ours.stop(signal.SIGKILL)
            for done in writers:
                done.result()
            ours.start()
        ours.wait_for_index()
        unindexed = len(git(ours.store, "ls-tree", "-r", "HEAD").splitlines()) - ours.client.get("/status")["notes"]
        lost = _check(ours, written, appended)
    header = ["kills", "acknowledged writes", "lost", "missing from the index"]
    table("`kill -9` under four writers", header, [[rounds, f"{len(written) + len(appended):,}", lost, unindexed]])
    if lost or unindexed:
        raise SystemExit(1)


def crowd(writer: Writer) -> None:
    """Half searches, a fifth reads, a tenth lists, and a fifth writes, of which half append to one note."""
    notes, calls = writer.notes(1000), 5000
    written: Notes = {}
    appended: list[str] = []
    numbers = iter(range(calls))

    def work(client: Client) -> list[float]:
        times = []
        for number in numbers:
            kind, start = number % 10, time.perf_counter()
            if kind < 5:
                client.call("search", query=writer.random.choice(writer.questions))
            elif kind < 7:
                client.call("read", path=writer.path(number % 1000))
            elif kind == 7:
                client.call("list", prefix=f"shared/notes/topic-{number % 100}")
            elif kind == 8:
                path, content = writer.path(10**6 + number), writer.note()
                client.call("write", path=path, content=content)
                written[path] = content
            else:
                client.call("write", path=_JOURNAL, content=f"entry {number}", mode="append")
                appended.append(f"entry {number}")
            times.append(1000 * (time.perf_counter() - start))
        return times

    with Ours(notes) as ours:
        with ours.spawn(BIN / "mem-server", piped=True) as one, ours.spawn(BIN / "mem-server", piped=True) as two:
            clients: list[Client] = [Stdio(one), Stdio(two), *(ours.connect() for _ in range(32))]
            start = time.perf_counter()
            with ThreadPoolExecutor(len(clients)) as pool:
                times = list(itertools.chain.from_iterable(pool.map(work, clients)))
            rate = len(times) / (time.perf_counter() - start)
        lost = _check(ours, written, appended)
    row = [f"{len(times):,}", round(rate), statistics.median(times), statistics.quantiles(times, n=100)[-1], lost]
    table("32 clients and two stdio servers", ["calls", "a second", "median, ms", "99th percentile, ms", "lost"], [row])
    if lost:
        raise SystemExit(1)
