"""Thin MCP clients, so that a time is the server's and not a client library's."""

import http.client
import json
import subprocess
from abc import ABC, abstractmethod
from typing import Any

Json = dict[str, Any]
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


class ToolError(Exception):
    pass


class Client(ABC):
    def __init__(self) -> None:
        self._number = 0
        self.request("initialize", _HELLO)
        self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    @abstractmethod
    def _send(self, message: Json) -> str: ...

    def request(self, method: str, params: Json) -> Any:
        self._number += 1
        reply = json.loads(self._send({"jsonrpc": "2.0", "id": self._number, "method": method, "params": params}))
        if "error" in reply or reply["result"].get("isError"):
            raise ToolError(str(reply))
        return reply["result"]

    def call(self, tool: str, /, **arguments: object) -> Any:
        return self.request("tools/call", {"name": tool, "arguments": arguments})["structuredContent"]

    def tools(self) -> list[Json]:
        return list(self.request("tools/list", {})["tools"])


class Http(Client):
    """One kept-alive connection, which takes an answer as JSON or as an event stream."""

    def __init__(self, port: int, token: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        super().__init__()

    def _exchange(self, method: str, path: str, body: bytes | None = None) -> str:
        self._connection.request(method, path, body, self._headers)
        response = self._connection.getresponse()
        text = response.read().decode()
        if response.status >= 400:
            raise ToolError(f"HTTP {response.status}: {text}")
        if session := response.getheader("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session
        return text

    def _send(self, message: Json) -> str:
        text = self._exchange("POST", "/mcp", json.dumps(message).encode())
        return text if text.startswith("{") else text.rpartition("\ndata: ")[2]

    def post(self, path: str, body: Json) -> Any:
        return json.loads(self._exchange("POST", path, json.dumps(body).encode()))

    def get(self, path: str) -> Any:
        return json.loads(self._exchange("GET", path))


class Stdio(Client):
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        super().__init__()

    def _send(self, message: Json) -> str:
        return exchange(self._process, message, answered="id" in message)


def exchange(process: "subprocess.Popen[str]", message: object, *, answered: bool = True) -> str:
    """Send a process one line of JSON, and read its answer."""
    assert process.stdin and process.stdout
    print(json.dumps(message), file=process.stdin, flush=True)
    return str(process.stdout.readline()) if answered else ""
