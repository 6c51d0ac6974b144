import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from dotenv import dotenv_values

from mem_universe.errors import Invalid
from mem_universe.settings import Settings
from tests.image import Image, build_context, instructions, make_checkout
from tests.support import BIN, ROOT, Daemon, eventually, free_port, git, need

EXAMPLE = (ROOT / "deploy/mem.env.example").read_text()
SECRETS = {"MEMORY_TOKEN": "owner-secret-0123456789", "MEMORY_READ_TOKEN": "reader-secret-0123456789"}
SECRETS |= {"MEM_NOTIFY": "json://127.0.0.1:1/notify-secret", "MEM_STORE_KEY": "key-secret"}
SECRETS |= {"MEM_STORE_TOKEN": "store-secret", "MEM_STORE_REMOTE": "https://you:url-secret@example.com/memory.git"}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return make_checkout(tmp_path_factory.mktemp("checkout"))


def compose(checkout, file, **settings):
    """`docker-compose config`, after the owner has copied the example and edited it."""
    edits = "".join(f"{name}={value}\n" for name, value in settings.items())
    (checkout / "deploy/mem.env").write_text(EXAMPLE + edits)
    command = [need("docker-compose"), "--file", file, "config", "--format", "json"]
    return subprocess.run(command, cwd=checkout / "deploy", env={"HOME": str(checkout)}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "front", "published"),
    [("docker-compose.yml", "caddy", {"80", "443"}), ("docker-compose.tailscale.yml", "tailscale", set())],
)
def test_a_compose_file_takes_all_that_it_needs_from_mem_env(checkout, file, front, published):
    done = compose(checkout, file, MEM_DOMAIN="notes.example.org", MEM_SEMANTIC="on", MEM_PORT=9, **SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    config = json.loads(done.stdout)
    assert (config["name"], set(config["services"])) == ("mem-universe", {"mem", front})
    daemon, proxy = config["services"]["mem"], config["services"][front]

    assert daemon["build"] == {"context": str(checkout), "dockerfile": "deploy/Dockerfile", "args": {"SEMANTIC": "on"}}
    assert daemon["environment"].items() >= (SECRETS | {"MEM_PUBLIC_URL": "https://notes.example.org"}).items()
    assert [(volume["type"], volume["target"]) for volume in daemon["volumes"]] == [("volume", "/data")]
    assert (daemon["stop_grace_period"], "ports" in daemon) == ("30s", False)
    assert {service["restart"] for service in (daemon, proxy)} == {"unless-stopped"}
    assert {port["published"] for port in proxy.get("ports", [])} == published
    assert "secret" not in json.dumps(proxy)

    (mounted,) = (Path(volume["source"]).read_text() for volume in proxy["volumes"] if volume["type"] == "bind")
    upstream = f"mem:{daemon['environment']['MEM_PORT']}"
    if front == "caddy":
        assert proxy["environment"].items() >= {"MEM_DOMAIN": "notes.example.org", "MEM_UPSTREAM": upstream}.items()
        assert mounted == (ROOT / "Caddyfile").read_text()
    else:
        assert json.loads(mounted)["Web"]["${TS_CERT_DOMAIN}:443"]["Handlers"]["/"]["Proxy"] == f"http://{upstream}"
        assert "Funnel" not in mounted


def test_after_the_tailnets_steps_the_guides_other_commands_publish_no_port(checkout):
    guide = (ROOT / "DEPLOY.md").read_text()
    steps = re.search(r"## On a tailnet.*?```sh\n(.*?)```", guide, re.DOTALL)[1]
    assert not re.search(r"docker compose (-f|--file)", guide)
    (checkout / "deploy/mem.env").write_text(EXAMPLE)
    # In place of each `docker compose …`, it prints what Compose would act on.
    script = f"docker() {{ {need('docker-compose')} config --format json; }}\n{steps}"
    try:
        done = subprocess.run(
            ["sh", "-c", script], cwd=checkout / "deploy", env={"HOME": str(checkout)}, capture_output=True
        )
        assert git(checkout, "check-ignore", "deploy/.env")
    finally:
        (checkout / "deploy/.env").unlink()
    services = json.loads(done.stdout)["services"]
    assert {name: service.get("ports") for name, service in services.items()} == {"mem": None, "tailscale": None}


def test_compose_says_so_when_the_domain_is_missing(checkout):
    done = compose(checkout, "docker-compose.yml", MEM_DOMAIN="")
    assert (done.returncode != 0, "MEM_DOMAIN" in done.stderr) == (True, True)


def test_the_example_loads_as_it_is_but_its_placeholder_tokens_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM_HOME", str(tmp_path))
    (tmp_path / "mem.env").write_text(EXAMPLE)
    assert Settings.load().memory_token is None
    known = {name.upper() for name in Settings.model_fields} | {"MEM_DOMAIN"}
    assert set(dotenv_values(tmp_path / "mem.env")) <= known
    for name in ("MEMORY_TOKEN", "MEMORY_READ_TOKEN"):
        (tmp_path / "mem.env").write_text(EXAMPLE.replace(f"#{name}=", f"{name}="))
        with pytest.raises(Invalid, match=f"{name}: it is still a placeholder"):
            Settings.load()


def test_mem_env_reaches_neither_git_nor_the_build(checkout):
    assert git(checkout, "check-ignore", "deploy/mem.env")
    context = build_context(checkout)
    assert "mem_universe/settings.py" in context
    assert not context & {"deploy/mem.env", ".git/config"}


def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "deploy/mem-universe.service").read_text().replace("/opt/mem-universe/.venv/bin", str(BIN))
    (tmp_path / "mem-universe.service").write_text(unit)
    command = [need("systemd-analyze"), "verify", "--man=no", tmp_path / "mem-universe.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "mem-universe" in done.stdout + done.stderr) == (0, False), done.stderr


@pytest.fixture
def image(checkout):
    need("ssh-keygen")
    scratch = Path(tempfile.mkdtemp(prefix="mem-image-", dir="/tmp"))
    try:
        built = Image(scratch)
        built.build(checkout)
        # The entry point's one fixed folder moves with the others.
        script = Path(built.command("ENTRYPOINT")[-1])
        script.write_text(built.moved(script.read_text()))
        yield built
    finally:
        shutil.rmtree(scratch)


@pytest.mark.installing
def test_the_dockerfiles_commands_install_and_serve_without_root(image, checkout, tmp_path):
    assert image.stage.settings["USER"] == "mem"
    assert any(re.fullmatch(r"useradd --uid [1-9]\d+ .* mem", rest) for _, rest in instructions())
    data, daemon = image.root / "data", Daemon(tmp_path / "home")
    # Nothing listens at this remote, as at a first start whose deploy key is not yet known there.
    settings = {"MEM_HOST": "127.0.0.1", "MEM_PORT": str(free_port()), "MEM_OAUTH": "on"}
    settings["MEM_STORE_REMOTE"] = f"ssh://git@127.0.0.1:{free_port()}/memory.git"
    daemon.url = f"http://127.0.0.1:{settings['MEM_PORT']}"

    def run(*command):
        process = image.start(command, settings, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        return process.communicate()[0].strip(), process.returncode

    def healthy():
        return run(*image.command("HEALTHCHECK"))[1] == 0

    assert run("python", "-c", "import apprise")[1] == 0
    assert not healthy()
    with daemon.log_file.open("wb") as log:
        start = image.command("ENTRYPOINT") + image.command("CMD")
        daemon.process = image.start(start, settings, stdout=log, stderr=log)
    try:
        eventually(lambda: daemon.process.poll() is not None or "serves" in daemon.log, 180)
        assert eventually(lambda: daemon.process.poll() is not None or healthy()) and healthy(), daemon.log
        assert json.loads(daemon.request("/version")[1])["commit"] == git(checkout, "rev-parse", "HEAD")
        token, _ = run("mem", "token", "create", "codex", "--role", "write")
        daemon.client(token).save("shared/猫", "我家的猫很懒")
        assert daemon.client(token).found("猫") == ["shared/猫.md"]
        assert (daemon.request("/approve")[0], daemon.request("/ui")[0] < 500) == (400, True)
    finally:
        assert daemon.stop() == 0, daemon.log

    key = data / "ssh/deploy_key"
    public, _ = run(*image.command("ENTRYPOINT"), "ssh-keygen", "-y", "-f", key)
    assert public.startswith("ssh-ed25519 ")
    assert public in daemon.log
    assert not re.search(rf"Traceback|{token}|PRIVATE KEY", daemon.log)
    assert key.stat().st_mode & 0o777 == 0o600
    assert {path.stat().st_uid for path in (key, data / "home/store/shared/猫.md")} == {image.user.pw_uid} != {0}
