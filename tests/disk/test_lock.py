import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mem_universe.disk import Lock, LockTimeout

HOLDER = "import fcntl, sys; file = open(sys.argv[1], 'w'); fcntl.flock(file, fcntl.LOCK_EX); print(); sys.stdin.read()"


def is_free(path):
    try:
        with Lock(path, 0).held():
            return True
    except LockTimeout:
        return False


def test_its_holder_may_take_it_again_and_keeps_it_until_the_outer_block_ends(tmp_path):
    lock = Lock(tmp_path / "lock", 0)
    with lock.held():
        with lock.held():
            assert not is_free(tmp_path / "lock")
        assert not is_free(tmp_path / "lock")
    assert is_free(tmp_path / "lock")


def test_an_error_releases_it(tmp_path):
    with pytest.raises(KeyError), Lock(tmp_path / "lock").held():
        raise KeyError
    assert is_free(tmp_path / "lock")


def test_another_process_holds_it_until_it_is_killed(tmp_path):
    command = [sys.executable, "-Su", "-c", HOLDER, tmp_path / "lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(LockTimeout), Lock(tmp_path / "lock", 0.01).held():
            pass
        holder.kill()
    assert is_free(tmp_path / "lock")


@pytest.mark.parametrize("one_object", [True, False])
def test_threads_take_turns(tmp_path, one_object):
    shared, counter = Lock(tmp_path / "lock"), [0]

    def increment(_):
        with (shared if one_object else Lock(tmp_path / "lock")).held():
            seen = counter[0]
            time.sleep(0.001)
            counter[0] = seen + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(40)))
    assert counter == [40]
