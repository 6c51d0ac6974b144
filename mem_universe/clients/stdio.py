"""For a client that only starts programs: its entry, a trial of that entry, and a bridge to a server elsewhere."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from mem_universe.clients.client import SERVER
from mem_universe.clients.remote import Server
from mem_universe.errors import Unavailable
from mem_universe.settings import Settings

_START_SECONDS = 120


def _program(name: str) -> str:
    """A whole path, since a desktop program does not get the shell's PATH."""
    beside = Path(sys.executable).with_name(name)
    return str(beside) if beside.exists() else shutil.which(name) or name


def local_entry(settings: Settings) -> dict[str, Any]:
    """A config entry that starts `mem-server` on this home."""
    places = {"MEM_HOME": settings.mem_home, "MEM_STORE_DIR": settings.mem_store_dir}
    return {"command": _program("mem-server"), "args": [], "env": {name: str(at) for name, at in places.items() if at}}


def bridge_entry(server: Server) -> dict[str, Any]:
    """A config entry that starts `mem bridge`, to a server elsewhere."""
    return {"command": _program("mem"), "args": ["bridge"], "env": {"MEM_URL": server.base, "MEM_TOKEN": server.token}}


def try_entry(entry: dict[str, Any], tool: str, **arguments: object) -> None:
    """Start the program as the client will, and call a tool."""
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        transport = StdioTransport(entry["command"], entry["args"], entry["env"], keep_alive=False, log_file=log)

        async def call() -> None:
            async with Client(transport, timeout=_START_SECONDS, init_timeout=_START_SECONDS) as client:
                await client.call_tool(tool, arguments)

        try:
            asyncio.run(call())
        except Exception as error:  # The SDK has no one kind for a program that dies, hangs or refuses.
            log.seek(0)
            cause = log.read().strip().rpartition("\n")[2] or error
            raise Unavailable(f"{entry['command']} did not answer: {cause}") from None


def bridge(server: Server) -> None:
    """Pass MCP between stdio and the server, until the input ends."""
    from fastmcp.client.transports import StreamableHttpTransport
    from fastmcp.server import create_proxy

    from mem_universe.tools import INSTRUCTIONS

    headers = {"Authorization": f"Bearer {server.token}"} if server.token else {}
    transport = StreamableHttpTransport(server.endpoint, headers)
    # By default the server's refusal, as of a token that has expired, would reach the client as "Unknown tool".
    proxy = create_proxy(transport, name=SERVER, instructions=INSTRUCTIONS, provider_error_strategy="raise")
    proxy.run(show_banner=False, log_level="WARNING")
