import pytest

from mem_universe.clients.catalog import CLIENTS
from mem_universe.clients.client import Client, HookFormat, Hooks, Place
from mem_universe.clients.hook_calls import reply_to
from tests.clients.support import Machine
from tests.support import TOKEN, free_port


def echo(event):
    return "|".join([event.kind, event.prompt, event.folder])


def test_a_client_with_a_format_of_its_own_needs_only_a_row(monkeypatch, tmp_path):
    format = HookFormat({"before_turn": "prompt"}, "event", "message", "directory", lambda _, text: {"context": text})
    row = Client("new", "New", "its rules", config=Place("", "new.json"), hooks=Hooks(Place("", "hooks.json"), format))
    monkeypatch.setitem(CLIENTS, "new", row)

    server = ("--url", f"http://127.0.0.1:{free_port()}", "--token", TOKEN)
    Machine(tmp_path).mem("connect", "new", "--write", "--hooks", *server, check=False)

    assert all(words in (tmp_path / "hooks.json").read_text() for words in ("before_turn", "??context*"))
    assert reply_to({"event": "before_turn", "message": "hi", "directory": "/a"}, echo) == {"context": "prompt|hi|/a"}


def test_clients_that_share_an_events_name_share_its_format():
    formats = [client.hooks.format for client in CLIENTS.values() if client.hooks]
    assert all(one == other for one in formats for other in formats if one.events.keys() & other.events.keys())


@pytest.mark.parametrize("given", [{}, {"hook_event_name": "Stop"}, {"hook_event_name": ["SessionStart"]}])
def test_an_unknown_event_gets_an_empty_reply(given):
    assert reply_to(given, echo) == {}


def test_a_field_that_is_not_text_counts_as_empty():
    reply = reply_to({"hook_event_name": "UserPromptSubmit", "prompt": 7, "cwd": None}, echo)
    assert reply == {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": "prompt||"}}
