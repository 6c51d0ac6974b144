"""The fields that describe an agent. The agents themselves are the rows of catalog.py."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mem_universe.clients.permissions import Files
    from mem_universe.recall.hooks import EventKind

# The name that the server goes by in a client's config.
SERVER = "mem"


@dataclass(frozen=True)
class Place:
    """The file `~/folder/name`, as a client looks for it.

    The environment variable `variable`, if set, stands for `~/folder`. A file beside it that is named `preferred` is
    used instead, if it exists and is not empty.
    """

    folder: str
    name: str
    variable: str = ""
    preferred: str = ""

    def __str__(self) -> str:
        return f"~/{Path(self.folder, self.name).as_posix()}"

    def path(self) -> Path:
        folder = os.environ.get(self.variable) or Path.home() / self.folder
        usual = Path(folder, self.name).expanduser().absolute()
        preferred = usual.with_name(self.preferred or usual.name)
        return preferred if preferred.is_file() and preferred.stat().st_size else usual


@dataclass(frozen=True)
class HookFormat:
    """What a client's hooks send, and what they take back."""

    # The client's names for the events that we answer.
    events: "Mapping[str, EventKind]"
    # The fields of the input that hold the event's name, the user's prompt and the working directory.
    event_field: str
    prompt_field: str
    folder_field: str
    # Given the event's name and some text, the JSON that makes the client add that text to the model's context.
    reply: Callable[[str, str], dict[str, Any]]
    # The fields that hold the ids of the conversation and of a subagent in it.
    session_field: str = "session_id"
    subagent_field: str = "agent_id"
    # The field that says why a session starts, and its value for one that goes on with its earlier context.
    resumed: tuple[str, str] = ("source", "resume")


@dataclass(frozen=True)
class Hooks:
    """A client's hooks: the file that lists them, their format, and what the user must still do once they are in it."""

    file: Place
    format: HookFormat
    next_step: str = ""


@dataclass(frozen=True)
class Client:
    """One agent program, and how it is set up to use the server.

    `command` and `steps` are templates, which may hold {url}, {header}, {secret_url}, {snippet} and {named_entry}.
    """

    name: str
    title: str

    # Its standing instructions: a file, or words for where the user pastes our line.
    instructions: Place | str
    # What a new instructions file must start with.
    preamble: str = ""
    # Another client's instructions, which this one reads only while it has no file of its own.
    fallback: Place | None = None

    # Its config file, and the keys that lead to the server's entry in it.
    config: Place | None = None
    keys: tuple[str, ...] = ("mcpServers", SERVER)
    # What the entry needs besides its URL, and the name of its field for HTTP headers.
    fixed: dict[str, str] = field(default_factory=dict)
    headers: str = "headers"
    # A command of the client's that adds the entry, or else what to click.
    command: str = ""
    steps: tuple[str, ...] = ()

    # A function of permissions.py that lets it call the everyday tools unasked, and what else to tell the user of that.
    grant: "Callable[[Files], list[str]] | None" = None
    approvals: str = ""

    hooks: Hooks | None = None
    # Its config can only name a program to start, and not a URL.
    stdio: bool = False
    # Its connectors are called from its maker's servers, with no header, so the token goes in the URL.
    from_cloud: bool = False

    def entry(self, url: str, token: str) -> dict[str, Any]:
        """The server's entry in this client's config."""
        return {**self.fixed, "url": f"{url}/mcp", self.headers: {"Authorization": f"Bearer {token}"}}
