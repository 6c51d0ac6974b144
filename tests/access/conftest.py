import time

import pytest

from mem_universe.access import Tokens


@pytest.fixture
def tokens(tmp_path):
    return Tokens(tmp_path / "state")


@pytest.fixture
def wait(monkeypatch):
    """`wait(seconds)` moves the clocks on."""
    now = [int(time.time())]
    for clock in ("time", "monotonic"):
        monkeypatch.setattr(time, clock, lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)
