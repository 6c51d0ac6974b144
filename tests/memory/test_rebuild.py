"""A long queue: its worker processes, and the merging that it puts off."""

import os
import select
import subprocess
import sys

import pytest

from mem_universe.memory import draining, worker_pool
from mem_universe.memory.worker_pool import WorkerPool
from mem_universe.search import merging, schema
from tests.support import quiet

NOTES = {f"shared/{n * 7 % 150}.md": f"# Note {n}\n\n[[{n + 1}]] is a zebra{n % 9}. #tag{n % 3}" for n in range(150)}
NOTES["shared/猫.md"] = "---\nupdated: 2019-05-06\nupdated_by: ann\n---\n猫在沙发上睡觉。"
TABLES = ("notes", "texts", "terms", "links", "words", "totals", "vocabulary")


@pytest.fixture
def queued(agent, monkeypatch):
    """A home whose notes all wait in a queue that counts as long."""
    monkeypatch.setattr(worker_pool, "usable_cores", lambda: 2)
    for name, value in {"_FILES_AT_ONCE": 10, "_FILES_FOR_WORKERS": 100, "_MANY_FILES": 100}.items():
        monkeypatch.setattr(draining, name, value)
    agent.by_hand(NOTES)
    agent.internals.indexer.follow()
    return agent


def workers_of(agent):
    return list(agent.internals.indexer.drainer._workers._processes)


def finished(agent):
    """All that the index holds in the end."""
    agent.memory.maintenance.index_everything(quiet)
    return {table: agent.internals.index.select(f"SELECT * FROM {table}") for table in TABLES}


def rebuilt_without_workers(agent, monkeypatch):
    monkeypatch.setattr(worker_pool, "usable_cores", lambda: 1)
    agent.internals.index.db.reset()
    return finished(agent)


def test_workers_parse_a_long_queue_to_the_same_index_and_end_with_it(queued, monkeypatch, caplog):
    queued.internals.indexer.drain()
    workers = workers_of(queued)
    assert [worker.poll() for worker in workers] == [None, None]
    index = finished(queued)
    assert None not in [worker.poll() for worker in workers]
    assert not caplog.text
    assert len(index["notes"]) == len(NOTES)
    assert index == rebuilt_without_workers(queued, monkeypatch)


@pytest.mark.parametrize("fault", ["killed", "hangs", "cannot start", "of another version"])
def test_indexing_finishes_without_a_worker_that_fails(queued, monkeypatch, caplog, fault):
    with monkeypatch.context() as broken:
        if fault == "cannot start":
            broken.setattr(sys, "executable", str(queued.home / "gone"))
        elif fault == "of another version":
            broken.setattr(schema, "VERSION", 0)
        elif fault == "hangs":
            broken.setattr(draining, "_WORKER_SECONDS", 0)
        queued.internals.indexer.drain()
    if fault == "killed":
        workers_of(queued)[0].kill()
    assert finished(queued) == rebuilt_without_workers(queued, monkeypatch)
    assert caplog.text.count("indexing goes on without") == 1


def test_a_note_that_changes_while_a_worker_parses_it_keeps_its_new_text(queued):
    indexer = queued.internals.indexer
    indexer.drain()
    changed, deleted = (item.path for item in indexer.drainer._batches[0].queued[:2])
    queued.save(changed, "giraffe")
    queued.delete(path=deleted)
    indexed = [row[1] for row in finished(queued)["notes"]]
    assert [found["path"] for found in queued.search(query="giraffe", exact=True)["results"]] == [changed]
    assert sorted(indexed) == sorted(NOTES.keys() - {deleted})


def test_another_process_goes_on_where_a_rebuild_stopped_and_does_its_merging(queued, open_home):
    for _ in range(9):
        queued.internals.indexer.drain()
    workers = workers_of(queued)
    queued.memory.close()
    assert None not in [worker.poll() for worker in workers]

    later = open_home()
    segments = "SELECT count(DISTINCT segid) FROM fts_idx"
    assert later.internals.index.select(segments) == [(9,)]
    assert len(finished(later)["notes"]) == len(NOTES)
    assert later.internals.index.select(segments)[0][0] <= 2
    with later.internals.index.db.reading() as db:
        assert not merging.is_put_off(db)
        assert db.execute("SELECT v FROM fts_config WHERE k = 'automerge'").fetchone() == (schema.AUTOMERGE,)


def test_a_worker_has_a_low_priority_and_imports_nothing_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    pool = WorkerPool(1)
    assert pool.submit(os.nice, 0).result() == min(os.nice(0) + 10, 19)
    pool.close()


def test_a_busy_worker_ends_when_its_server_is_killed():
    server = """
import signal, subprocess
from mem_universe.memory.worker_pool import WorkerPool
subprocess.DEVNULL = None  # So that the worker holds our stderr open for as long as it lives.
pool = WorkerPool(1)
pool.submit(exec, "import os, time; os.write(2, b'busy'); time.sleep(600)")
signal.pause()
"""
    with subprocess.Popen([sys.executable, "-c", server], stderr=subprocess.PIPE) as process:
        assert process.stderr.read(4) == b"busy"
        process.kill()
        assert select.select([process.stderr], [], [], 120)[0]
        assert process.stderr.read() == b""
