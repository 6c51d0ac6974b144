"""Lets commands see the settings that the running daemon got from its environment.

The daemon tells them through a socket in the home, which only its own user can open. So no secret is written to disk,
and the settings end with the daemon, however it ends.
"""

import contextlib
import json
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

log = logging.getLogger(__name__)

_SOCKET = "daemon.sock"
_ANSWER_SECONDS = 5
# A socket's path may have 104 bytes on macOS, and 108 on Linux.
_MAX_ADDRESS = 100


@contextlib.contextmanager
def offered(home: Path, values: Mapping[str, str]) -> Iterator[None]:
    """Answer commands with these values meanwhile. If another daemon serves this home, it goes on answering.

    Enter it before any other thread starts.
    """
    with socket.socket(socket.AF_UNIX) as listener:
        if ask(home) is not None or not _listen(listener, home):
            yield
            return
        answer = json.dumps(values).encode()
        threading.Thread(target=_answer, args=(listener, answer), name="settings", daemon=True).start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (home / _SOCKET).unlink()


def ask(home: Path) -> dict[str, str] | None:
    """The values that a daemon offers for this home, by their variables' names. None if no daemon runs."""
    with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        _at_address(home, connection.connect)
        with connection.makefile("rb") as answer:
            return dict(json.load(answer))
    return None


def _listen(listener: socket.socket, home: Path) -> bool:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / _SOCKET).unlink(missing_ok=True)  # It was left by a daemon that was killed.
        _at_address(home, listener.bind)
        (home / _SOCKET).chmod(0o600)  # Nobody can connect before `listen`.
        listener.listen()
    except OSError as error:
        log.warning("Commands will not see this server's settings: %s cannot be made (%s).", home / _SOCKET, error)
        return False
    return True


def _answer(listener: socket.socket, answer: bytes) -> None:
    while listener.fileno() != -1:
        try:
            connection, _ = listener.accept()
            with connection:
                connection.sendall(answer)
        except OSError:  # The command has gone, or we are out of descriptors for now.
            threading.Event().wait(0.1)


def _at_address(home: Path, use: Callable[[str], None]) -> None:
    """Bind or connect. Where the path is too long for a socket, it is given from inside the home."""
    path = str(home / _SOCKET)
    if len(os.fsencode(path)) <= _MAX_ADDRESS:
        use(path)
    else:
        with contextlib.chdir(home):
            use(_SOCKET)
