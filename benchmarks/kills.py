"""`kill -9` under writers who share their fsyncs. An acknowledged write that is missing ends the run with an error."""

import contextlib
import http.client
import itertools
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.clients import Client
from benchmarks.notes import Writer
from benchmarks.report import table
from benchmarks.systems import Ours, git
from benchmarks.writes import Writes
from mem_universe.store.journal import Journal

_WRITERS = 16


def play(writer: Writer, rounds: int) -> None:
    writes, chance = Writes(writer), random.Random(1)
    mix = itertools.cycle([writes.new_note, writes.new_note, writes.append])

    def write_until_killed(client: Client) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            for write in mix:
                write(client)

    with Ours({}) as ours, ThreadPoolExecutor(_WRITERS) as pool:
        cut_short = 0
        for _ in range(rounds):
            # Few writers leave loose objects, and many leave packs.
            clients = [ours.connect() for _ in range(chance.randint(2, _WRITERS))]
            writers = [pool.submit(write_until_killed, client) for client in clients]
            time.sleep(chance.uniform(0.05, 0.6))
            ours.stop(signal.SIGKILL)
            for done in writers:
                done.result()
            cut_short += _was_committing(ours)
            ours.start()
        ours.wait_for_index()
        unindexed = len(git(ours.store, "ls-tree", "-r", "HEAD").splitlines()) - ours.client.get("/status")["notes"]
        lost = writes.lost(ours)
    header = ["kills", "in the middle of a commit", "acknowledged writes", "lost", "missing from the index"]
    table(
        f"`kill -9` under 2 to {_WRITERS} writers", header, [[rounds, cut_short, f"{len(writes):,}", lost, unindexed]]
    )
    if lost or unindexed:
        raise SystemExit(1)


def _was_committing(ours: Ours) -> bool:
    """Whether the store's journal names a move of the branch that was not finished."""
    return Journal(ours.store / ".git/mem").read().new is not None
