"""What is measured: this server, the peer and the baseline, each a process with a scratch folder."""

import functools
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Self

from benchmarks.clients import Http, exchange
from benchmarks.notes import Notes, save

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
_TOKEN = "benchmark-token-0123456789"


@functools.cache
def _rivals_bin() -> Path:
    """The environment of the peer and the baseline, installed when its pins change."""
    folder, pins = HERE.parent / ".bench", HERE / "requirements.txt"
    if not (folder / pins.name).exists() or (folder / pins.name).read_bytes() != pins.read_bytes():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "-r", pins], check=True)
        shutil.copy(pins, folder)
    return folder / "bin"


def git(folder: Path, *arguments: str, stdin: bytes | None = None) -> str:
    command = ["git", "-C", str(folder), "-c", "user.name=owner", "-c", "user.email=owner@example.com"]
    command += ["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout.decode()


def _copy_database(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)


class System(ABC):
    """Starts on entering a `with`, and leaves nothing behind."""

    name: str
    process: "subprocess.Popen[str]"

    def __init__(self, notes: Notes) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="mem-bench-"))
        self.store = self.home / "store"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        save(self.store, notes)

    def __enter__(self) -> Self:
        try:
            self.start()
            self.wait_for_index()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.home)

    def spawn(self, *command: object, piped: bool = False) -> "subprocess.Popen[str]":
        with (self.home / "log").open("a") as log:
            stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if piped else (subprocess.DEVNULL, log.fileno())
            arguments = list(map(str, command))
            return subprocess.Popen(
                arguments, stdin=stdin, stdout=stdout, stderr=log, env=self.env, cwd=self.home, encoding="utf-8"
            )

    @abstractmethod
    def start(self) -> None: ...

    def wait_for_index(self) -> None:
        self.search("ready")

    @abstractmethod
    def search(self, query: str, prefix: str = "", limit: int = 8) -> list[str]: ...

    def stop(self, how: int = signal.SIGTERM) -> None:
        if hasattr(self, "process"):
            self.process.send_signal(how)
            self.process.wait()

    def cpu_seconds(self) -> float:
        """The processor time that it has used, which a busy machine distorts less than the clock. Linux only."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = fields[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident memory now, or with `VmHWM` at its peak. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


class Server(System):
    token = ""

    @abstractmethod
    def command(self) -> list[object]: ...

    def start(self) -> None:
        """Returns when the server has answered MCP's `initialize`."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port: int = probe.getsockname()[1]
        self.launch()
        while self.is_running():
            try:
                return self.reconnect()
            except ConnectionRefusedError:
                time.sleep(0.01)
        raise SystemExit(f"{self.name} did not start:\n{(self.home / 'log').read_text()}")

    def launch(self) -> None:
        self.process = self.spawn(*self.command())

    def is_running(self) -> bool:
        return self.process.poll() is None

    def connect(self) -> Http:
        return Http(self.port, self.token)

    def reconnect(self) -> None:
        """Servers close a connection that has been idle for a few seconds."""
        self.client = self.connect()

    def write(self, path: str, content: str) -> None:
        self.client.call("write", path=path, content=content)


class Ours(Server):
    name, token = "mem-universe", _TOKEN

    def __init__(self, notes: Notes, model: str = "", *, translate: bool = True, vectors: Path | None = None) -> None:
        """`vectors` is a file that keeps the cache of embeddings between runs. They are keyed by model and text."""
        super().__init__(notes)
        self._kept_vectors, self._own_vectors = vectors, self.home / "cache/vectors.db"
        if vectors and vectors.exists():
            _copy_database(vectors, self._own_vectors)
        self.env["MEM_TRANSLATE"] = "on" if translate else "off"
        self.env |= {"MEM_HOME": str(self.home), "MEMORY_TOKEN": _TOKEN, "MEM_RATE_LIMIT": "0"}
        if model:
            hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "HOME"))}
            self.env |= hub | {"MEM_SEMANTIC": "on", "MEM_SEMANTIC_MODEL": model}
        git(self.store, "init", "--quiet", "--initial-branch=main")
        if notes:
            git(self.store, "add", "--all")
            git(self.store, "commit", "--quiet", "--message=Notes")
            git(self.store, "repack", "-adq")

    def command(self) -> list[object]:
        self.env["MEM_PORT"] = str(self.port)
        return [BIN / "mem", "serve"]

    def pending(self) -> int:
        index = self.client.get("/status")["index"]
        if index["semantic"]["error"]:
            raise SystemExit(index["semantic"]["error"])
        return int(index["pending"])

    def wait_for_index(self) -> None:
        while self.pending():
            time.sleep(0.2)
        if self._kept_vectors:
            _copy_database(self._own_vectors, self._kept_vectors)

    def search(self, query: str, prefix: str = "", limit: int = 8) -> list[str]:
        found = self.client.call("search", query=query, limit=limit, prefix=prefix or None)
        return [result["path"] for result in found["results"]]


class Peer(Server):
    name = "markdown-vault-mcp"

    def __init__(self, notes: Notes, embeddings_url: str = "") -> None:
        """With the URL of an embeddings API, `mode` may also be `hybrid` or `semantic`."""
        super().__init__(notes)
        self.mode = "hybrid" if embeddings_url else "keyword"
        if embeddings_url:
            self.env |= {
                "MARKDOWN_VAULT_MCP_EMBEDDING_PROVIDER": "openai",
                "MARKDOWN_VAULT_MCP_EMBEDDINGS_PATH": str(self.home / "embeddings"),
                "MARKDOWN_VAULT_MCP_OPENAI_BASE_URL": embeddings_url,
                "OPENAI_API_KEY": "unused",
                # By default it divides a long note's cosine, and the cosines of our model lie close together.
                "MARKDOWN_VAULT_MCP_LENGTH_DOWNWEIGHT_ALPHA": "0",
            }

    def command(self) -> list[object]:
        settings = {"SOURCE_DIR": str(self.store), "READ_ONLY": "false", "INDEX_PATH": str(self.home / "index.db")}
        self.env |= {f"MARKDOWN_VAULT_MCP_{name}": value for name, value in settings.items()}
        self.env["FASTMCP_CHECK_FOR_UPDATES"] = "off"
        return [_rivals_bin() / self.name, "serve", "--transport", "http", "--host", "127.0.0.1", "--port", self.port]

    def wait_for_index(self) -> None:
        while not self._caught_up():
            time.sleep(0.2)

    def _caught_up(self) -> bool:
        status = self.client.call("get_index_status")
        if failure := status["last_build_embeddings_error"]:
            raise SystemExit(f"{self.name} could not embed the notes: {failure}")
        busy = any(status[key] for key in ("queue_depth", "in_flight", "dirty_paths", "dirty_embeddings"))
        if status["status"] != "queryable" or busy:
            return False
        return self.mode == "keyword" or bool(self.client.call("embeddings_status")["chunk_count"])

    def search(self, query: str, prefix: str = "", limit: int = 8) -> list[str]:
        found = self.client.call("search", query=query, limit=limit, mode=self.mode, folder=prefix.rstrip("/") or None)
        return [result["path"] for result in found["result"]]


class Baseline(System):
    name = "rank-bm25 + jieba"

    def start(self) -> None:
        self.process = self.spawn(_rivals_bin() / "python", "-I", HERE / "baseline.py", self.store, piped=True)

    def search(self, query: str, prefix: str = "", limit: int = 8) -> list[str]:
        return list(json.loads(exchange(self.process, [query, prefix, limit])))
