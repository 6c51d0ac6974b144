import sqlite3

import pytest

from mem_universe.disk.cache_db import CacheDb, below, get_meta, set_meta
from mem_universe.errors import Unavailable


@pytest.fixture
def open_cache(tmp_path):
    opened = []

    def opener(version=1):
        opened.append(CacheDb(tmp_path / "cache/a.db", version, "CREATE TABLE meta(key PRIMARY KEY, value)"))
        return opened[-1]

    yield opener
    for cache in opened:
        cache.close()


def save(cache, value):
    with cache.writing() as db:
        set_meta(db, "key", value)


def load(cache):
    with cache.reading() as db:
        return get_meta(db, "key")


def test_a_read_does_not_see_what_is_written_meanwhile(open_cache):
    cache = open_cache()
    save(cache, "old")
    with cache.reading() as db:
        assert get_meta(db, "key") == "old"
        save(cache, "new")
        assert get_meta(db, "key") == "old"
    assert load(cache) == "new"


@pytest.mark.parametrize("trouble", ["junk", "another version"])
def test_a_file_that_cannot_be_used_is_made_again(open_cache, trouble):
    old = open_cache()
    save(old, "old")
    old.close()
    if trouble == "junk":
        old.path.write_bytes(b"junk" * 999)
    cache = open_cache(1 if trouble == "junk" else 2)
    assert cache.rebuild_if_damaged(lambda: load(cache), lambda: save(cache, "refilled")) == "refilled"


def test_a_mistake_in_a_query_undoes_its_transaction_and_keeps_the_file(open_cache):
    def work():
        with cache.writing() as db:
            set_meta(db, "key", "half done")
            db.execute("NOT SQL")

    cache = open_cache()
    save(cache, "kept")
    with pytest.raises(sqlite3.OperationalError):
        cache.rebuild_if_damaged(work)
    assert load(cache) == "kept"


def test_a_file_that_another_process_made_again_is_followed(open_cache):
    ours, theirs = open_cache(), open_cache()
    save(ours, "old")
    theirs.reset()
    save(theirs, "new")
    assert load(ours) == "new"


def test_without_a_folder_for_it_the_cache_lives_in_memory(open_cache, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    cache = open_cache()
    save(cache, "value")
    assert load(cache) == "value"


def test_a_folders_bounds_hold_its_paths_and_no_others():
    low, high = below("a/b/")
    paths = ["a/b", "a/b.md", "a/b/c", "a/b/猫", "a/b0", "a/bc/d"]
    assert [path for path in paths if low <= path < high] == ["a/b/c", "a/b/猫"]


def test_a_process_of_another_version_that_takes_the_new_file_first_is_named_as_the_cause(open_cache):
    old, new = open_cache(1), open_cache(2)
    save(old, "first")

    with pytest.raises(Unavailable, match="another version of mem-universe"):
        new.rebuild_if_damaged(lambda: load(new), refill=lambda: save(old, "again"))
