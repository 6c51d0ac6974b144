"""Git's own lock files. To change the file X, git creates `X.lock`, fills it, and renames it to X. We do the same."""

import contextlib
import logging
import os
import time
from collections.abc import Callable

from mem_universe.errors import Unavailable

log = logging.getLogger(__name__)

_WAIT_SECONDS = 2
_ABANDONED_SECONDS = 60


def take(lock: str, create: Callable[[], None]) -> None:
    """Take a lock, waiting a moment for the owner's git. `create` raises FileExistsError while another holds it."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        with contextlib.suppress(FileExistsError):
            return create()
        with contextlib.suppress(FileNotFoundError):  # The holder has let go, so try again at once.
            if _abandoned(lock):
                log.warning("Removed the abandoned lock %s", lock)
                os.unlink(lock)
            elif time.monotonic() > deadline:
                raise Unavailable(
                    f"{lock} is held by another git command. Let it finish; if none runs, delete that file."
                )
            else:
                time.sleep(0.02)


def _abandoned(lock: str) -> bool:
    """Whether a git that died left this lock: it is old, and still empty.

    An old lock with content may be alive, since `git commit` keeps one for as long as its editor is open.
    """
    status = os.stat(lock)
    return status.st_size == 0 and time.time() - status.st_mtime > _ABANDONED_SECONDS
