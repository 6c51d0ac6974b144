"""Limits on connections, which uvicorn lacks: deadlines, a cap on their number, and a size for a request's head.

Each connection takes one of the process's open files, and a write to the store needs some too. Uvicorn's own cap only
answers 503, to the owner as to anyone. Here a new connection takes the place of the one that has been idle longest.
"""

import asyncio
import resource
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 1000
MAX_HEAD = 64 * 1024
_MAX_PIPELINED = 16
_HEAD_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


def connection_cap() -> int:
    """At most half of the files that this process may open."""
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MAX_CONNECTIONS if open_files == resource.RLIM_INFINITY else min(MAX_CONNECTIONS, open_files // 2)


class LimitedConnection(HttpToolsProtocol):
    """One HTTP connection. The `on_…` methods are called as a request is parsed and answered."""

    # How long a client may take to send a request's head, and to send a body or to read a reply.
    head_seconds: ClassVar[float] = 20
    transfer_seconds: ClassVar[float] = 600
    # Every open connection, ordered by when it last began to wait for its client. A dict keeps that order.
    _open: ClassVar[dict["LimitedConnection", None]] = {}

    _timer: asyncio.TimerHandle | None = None
    # Bytes that the parser is holding on to, since it last passed on a head or a piece of a body.
    _held_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_client(self.head_seconds)
        if len(self._open) > connection_cap():
            # The new connection is the last in line, and so is itself dropped if all the others are in use.
            next(other for other in self._open if not other._in_use())._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._held_bytes += len(data)
        super().data_received(data)
        if self._held_bytes > MAX_HEAD:
            self._refuse_head()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._wait_for_client(self.head_seconds)

    def on_headers_complete(self) -> None:
        self._held_bytes = 0
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > MAX_HEAD:
            self._refuse_head()
        elif len(self.pipeline) >= _MAX_PIPELINED:  # Requests sent without waiting for replies queue up in memory.
            self._drop()
        if not self.transport.is_closing():
            super().on_headers_complete()
            self._wait_for_client(self.transfer_seconds)

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        if not self.transport.is_closing():
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.transport.is_closing():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # The reply may still be in our buffer. Once it is out, uvicorn's keep-alive timeout comes first.
        self._wait_for_client(self.transfer_seconds)

    def _answering(self) -> bool:
        """Whether a whole request is in, and it is the client that waits for us."""
        cycle = self.cycle
        return bool(cycle and not cycle.more_body and not cycle.response_complete and not self.flow.write_paused)

    def _in_use(self) -> bool:
        """Whether we are answering, or the gate has found a token in the request whose body is coming in."""
        uploading = self.cycle and not self.cycle.response_complete and "caller" in self.cycle.scope
        return self._answering() or bool(uploading)

    def _wait_for_client(self, seconds: float) -> None:
        if self not in self.connections:  # It was lost while its request was being answered.
            return
        self._forget()
        self._open[self] = None
        self._timer = self.loop.call_later(seconds, self._on_deadline)

    def _on_deadline(self) -> None:
        if self._answering():
            self._wait_for_client(self.transfer_seconds)
        else:
            self._drop()

    def _refuse_head(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(_HEAD_TOO_LARGE)
            self.transport.close()

    def _drop(self) -> None:
        self._forget()
        self.transport.abort()  # `close` would wait for the client to read what is left.

    def _forget(self) -> None:
        self._open.pop(self, None)
        if self._timer:
            self._timer.cancel()
