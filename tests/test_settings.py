import json
import stat

import pytest

from mem_universe.settings import Settings
from tests.support import ROOT, TOKEN, mem, put


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MEMORY_TOKEN", "short-secret"),
        ("MEMORY_TOKEN", "has spaces in it, sixteen"),
        ("MEMORY_TOKEN", "change-me-to-a-long-random-token"),
        ("MEM_PORT", "eighty"),
        ("MEM_STAMPS", "perhaps"),
        ("MEM_SYNC_SECONDS", "-1"),
        ("MEM_PUSH_SECONDS", "soon"),
        ("MEM_STORE_REMOTE", "ext::sh -c secret"),
        ("MEM_STORE_BRANCH", "a..b"),
        ("MEM_PUBLIC_URL", "mem.example.test"),
        ("MEM_MOUNTS", "/no/name"),
        ("MEM_STORE_DIR", ROOT / "store"),
    ],
)
def test_a_bad_value_stops_the_start_with_one_line_that_names_it(tmp_path, name, value):
    done = mem(tmp_path / "home", "serve", check=False, **{name: value})
    assert done.returncode
    (line,) = done.stderr.splitlines()
    assert name in line
    assert name != "MEMORY_TOKEN" or value not in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_environment_outranks_the_file_unless_it_is_empty(tmp_path, encoding):
    put(tmp_path, {"mem.env": f'# mine\r\nexport MEMORY_TOKEN="{TOKEN}"\r\nMEM_PORT=\r\n'.encode(encoding)})
    assert mem(tmp_path, "token", "show", MEMORY_TOKEN="").stdout == TOKEN + "\n"
    assert mem(tmp_path, "token", "show", MEMORY_TOKEN="x" * 16).stdout == "x" * 16 + "\n"


def test_the_file_is_taken_literally_and_cannot_move_the_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM_HOME", str(tmp_path))
    put(tmp_path, {"mem.env": "MEM_STORE_TOKEN=pa${HOME}ss\nMEM_HOME=/elsewhere\nmem_port=9000\nMEM_HOST=\n"})
    settings = Settings.load()
    assert settings.mem_store_token.get_secret_value() == "pa${HOME}ss"
    assert (settings.mem_home, settings.mem_port, settings.mem_host) == (tmp_path, 9000, "127.0.0.1")


def test_the_owners_token_is_made_once_and_kept_private(tmp_path):
    first = mem(tmp_path, "token", "show").stdout
    assert mem(tmp_path, "token", "show").stdout == first
    assert stat.S_IMODE((tmp_path / "state").stat().st_mode) == 0o700
    for file in (tmp_path / "state").glob("*.json"):
        assert (stat.S_IMODE(file.stat().st_mode), json.loads(file.read_text())["format"]) == (0o600, 1)
