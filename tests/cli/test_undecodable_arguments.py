"""A byte that is not UTF-8 reaches Python as a lone surrogate, which neither SQLite nor a terminal takes."""

import contextlib
import json

import pytest

from mem_universe.errors import MemError
from mem_universe.tools import TOOLS
from tests.support import mem

USUAL = {"path": "shared/a", "to": "shared/b", "name": "s", "old": "text", "query": "text"}


@pytest.mark.parametrize("bad", ["\udcff", "shared/\ud800"])
def test_every_text_argument_of_every_tool_gives_a_reply_or_a_refusal(agent, bad):
    tried = 0
    for tool_name, tool in TOOLS.items():
        schema = tool.arguments.schema()
        texts = [name for name, about in schema["properties"].items() if about["type"] == "string"]
        usual = {name: USUAL.get(name, "text") for name in schema.get("required", [])}
        usual |= {"operations": [{"op": "delete", "path": "shared/a"}]} if tool_name == "batch" else {}
        for name in texts:
            agent.save("shared/a", "text")
            with contextlib.suppress(MemError):
                json.dumps(agent.call(tool_name, **usual | {name: bad}), ensure_ascii=False).encode()
            tried += 1
    assert tried > 30


def test_commands_take_such_an_argument(agent, tmp_path):
    agent.save("shared/a", "text")
    assert json.loads(mem(agent.home, "history", "--by", "\udcff", "--json").stdout)["changes"] == []
    file = tmp_path / "backup\udcff"
    assert json.loads(mem(agent.home, "backup", "create", file, "--json").stdout)["file"] == str(file)
