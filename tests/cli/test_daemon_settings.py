"""Commands in another terminal agree with the running daemon."""

import json
import signal
import stat

import pytest

from mem_universe.settings import Settings
from tests.support import TOKEN, mem

PASSWORD = "host-credential-Zq8w3k"


@pytest.mark.parametrize(("name", "end"), [("home", signal.SIGTERM), ("a long name " * 9, signal.SIGKILL)])
def test_commands_see_the_daemons_settings_for_as_long_as_it_runs(serve, remote, tmp_path, name, end):
    daemon = serve(name, MEM_STORE_REMOTE=remote, MEM_STORE_TOKEN=PASSWORD, MEM_STORE_DIR=tmp_path / "elsewhere")
    doctor = mem(daemon.home, "doctor").stdout
    assert "ok     remote" in doctor and "no remote" not in doctor
    mem(daemon.home, "write", "shared/a", stdin="alpha")
    assert (daemon.found("alpha"), mem(daemon.home, "token", "show").stdout.strip()) == (["shared/a.md"], TOKEN)

    mem(daemon.home, "backup", "create", tmp_path / "plain")
    on_disk = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert PASSWORD.encode() not in on_disk and TOKEN.encode() not in on_disk
    assert stat.S_IMODE((daemon.home / "daemon.sock").stat().st_mode) == 0o600

    daemon.stop(end)
    assert "There is no remote" in mem(daemon.home, "doctor").stdout  # The home's own store never had one.
    doctor = mem(daemon.home, "doctor", MEM_STORE_DIR=tmp_path / "elsewhere").stdout
    assert f"has synced with {remote}, but MEM_STORE_REMOTE is not set" in doctor and "no remote" not in doctor
    del daemon.settings["MEM_STORE_REMOTE"]
    daemon.settings["MEM_STORE_DIR"] = tmp_path / "third"
    daemon.start()
    status = json.loads(mem(daemon.home, "status", "--json").stdout)
    assert (status["store"], status["sync"]["state"]) == (str(tmp_path / "third"), "local")


def test_a_commands_own_environment_wins_and_borrows_no_credential(serve, remote, tmp_path, monkeypatch):
    daemon = serve(MEM_STORE_REMOTE=remote, MEM_STORE_TOKEN=PASSWORD, MEM_STAMPS="off", MEM_URL="http://127.0.0.1:1")
    (daemon.home / "mem.env").write_text("MEM_STAMPS=on\nMEM_RATE_LIMIT=7\nMEM_SYNC_SECONDS=9\n")
    monkeypatch.setenv("MEM_HOME", str(daemon.home))
    monkeypatch.setenv("MEM_RATE_LIMIT", "5")
    seen = Settings.load(with_daemon=True)
    assert (seen.mem_stamps, seen.mem_rate_limit, seen.mem_sync_seconds, seen.mem_url) == (False, 5, 9, None)
    assert (seen.base_url, seen.mem_store_token.get_secret_value()) == (daemon.url, PASSWORD)

    monkeypatch.setenv("MEM_STORE_REMOTE", str(tmp_path / "another.git"))
    assert Settings.load(with_daemon=True).mem_store_token is None
    monkeypatch.delenv("MEM_STORE_REMOTE")
    monkeypatch.setenv("MEM_STORE_DIR", str(tmp_path / "another"))
    assert Settings.load(with_daemon=True).mem_store_remote is None
