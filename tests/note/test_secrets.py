import base64
import random
import string

import pytest

from mem_universe.errors import Conflict, Secret
from mem_universe.note.secrets import Scanner
from tests.support import TOKEN


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Made up at run time, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(alphabet, k=length))


GITHUB = "ghp_" + noise(36)
SECRETS = {
    "GitHub": GITHUB,
    "GitLab": "glpat-" + noise(20),
    "AWS access": "AKIA" + noise(16, string.ascii_uppercase),
    "Anthropic": "sk-ant-api03-" + noise(90),
    "OpenAI": "sk-proj-" + noise(80),
    "Stripe": "sk_live_" + noise(24),
    "Google": "AIza" + noise(35),
    "Slack": "xoxb-1234567890-" + noise(24),
    "Hugging Face": "hf_" + noise(34),
    "private key": f"-----BEGIN OPENSSH {'PRIVATE'} KEY-----\n{noise(70)}",
    "password in a URL": f"postgres://app:{noise(12)}@db.test/app",
    "this server": "mem_" + noise(43),
}


@pytest.mark.parametrize("kind", SECRETS)
def test_a_secret_is_refused_by_kind_and_line_never_by_value(agent, kind):
    with pytest.raises(Secret, match=f"line 3 holds .*{kind}") as refusal:
        agent.save("shared/a", f"# Set-up\n\n密钥是{SECRETS[kind]}。\n")
    assert SECRETS[kind][-12:] not in str(refusal.value)
    assert agent.paths() == []


@pytest.mark.parametrize(
    "harmless",
    [
        "ghp_" + "x" * 36,
        "AKIAIOSFODNN7EXAMPLE",
        "sk-your-key-goes-here-and-is-long-enough-to-match",
        "postgres://user:password@localhost/db and https://me:${TOKEN}@host and redis://:<secret>@host",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, sha256 " + noise(64, "0123456789abcdef"),
        "The file starts with -----BEGIN RSA PRIVATE KEY----- and is kept in the vault.",
        "GitHub tokens start with ghp_ and live in the keychain; see task-" + noise(40),
        "http://localhost:8080/@me and ssh://git@host:22/repo",
    ],
)
def test_placeholders_hashes_and_talk_pass(harmless):
    assert Scanner().find(harmless.encode()) is None


def test_every_way_in_is_filtered(open_home):
    agent = open_home(MEMORY_TOKEN=TOKEN)
    agent.save("shared/a", f"{GITHUB[:20]} {GITHUB[20:]}")
    skill = {"path": "SKILL.md", "content": base64.b64encode(GITHUB.encode("utf-16")).decode(), "encoding": "base64"}
    write = {"op": "write", "path": "shared/b", "content": "fine"}
    for tool, arguments in [
        ("write", {"path": "shared/b", "content": f"My token is {TOKEN}."}),
        ("write", {"path": f"shared/{GITHUB}", "content": "fine"}),
        ("write", {"path": "shared/b", "content": "fine", "type": GITHUB}),
        ("edit", {"path": "shared/a", "old": f" {GITHUB[20:]}", "new": GITHUB[20:]}),
        ("move", {"path": "shared/a", "to": f"shared/{GITHUB}"}),
        ("batch", {"operations": [write | {"content": GITHUB}]}),
        ("batch", {"operations": [write], "message": GITHUB}),
        ("put_skill", {"name": "s", "files": [skill]}),
    ]:
        with pytest.raises(Secret) as refusal:
            agent.call(tool, **arguments)
        assert GITHUB not in str(refusal.value)
    assert agent.git("rev-list", "--count", "HEAD") == "1"


def test_a_secret_that_a_batch_takes_out_again_is_in_no_commit_message(agent):
    operations = [
        {"op": "write", "path": f"shared/{GITHUB}", "content": "fine"},
        {"op": "move", "path": f"shared/{GITHUB}", "to": "shared/b"},
    ]
    with pytest.raises(Secret):
        agent.batch(operations=operations)


def test_a_hand_edit_with_a_secret_is_held_back_named_and_not_overwritten(agent):
    agent.by_hand({"shared/a.md": f"key: {GITHUB}", "shared/b.md": "fine", f"shared/{GITHUB}.md": "fine"})
    held = agent.status()["held"]
    assert {"path": "shared/a.md", "reason": "holds a secret (line 1 holds a GitHub token)"} in held
    assert agent.paths() == ["shared/b.md"]
    with pytest.raises(Conflict, match="edit by hand"):
        agent.save("shared/a", "text")
    agent.by_hand({"shared/a.md": "key: in the vault"})
    assert agent.found("vault") == ["shared/a.md"]


def test_the_filter_can_be_turned_off(open_home):
    assert open_home(MEM_SECRETS="off").save("shared/a", GITHUB)["changed"]
