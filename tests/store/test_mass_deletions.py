"""An `rm -r` in the store is reported, and `mem undelete` takes it back."""

import json
import re
import shlex

import pytest

from tests.support import mem

OPS = {f"shared/ops/note {number}.md": f"Step {number}.\r\n" for number in range(8)}


def reported(agent):
    """The commits that the status offers to undelete."""
    return re.findall(r"mem undelete (\w+)", json.dumps(agent.status()))


def remove(agent, paths):
    for path in paths:
        (agent.store / path).unlink()
    agent.by_hand({})


@pytest.fixture
def slip(agent):
    agent.by_hand(OPS | {"shared/kept.md": "Kept."})
    remove(agent, OPS)
    return reported(agent)[0]


def test_undelete_brings_back_every_byte_in_one_commit(agent, slip):
    before = agent.git("rev-parse", "HEAD~")
    assert json.loads(mem(agent.home, "undelete", slip, "--json").stdout) == {"restored": sorted(OPS), "skipped": {}}
    assert agent.git("rev-parse", "HEAD~2") == before
    assert agent.git("diff", "--name-only", before.strip()) == ""
    assert reported(agent) == []


def test_undelete_keeps_a_note_that_was_begun_anew_and_says_how_to_read_the_old_one(agent, slip):
    agent.save("shared/ops/note 3.md", "A later line.", mode="append")
    said = mem(agent.home, "undelete", slip).stdout
    assert "Brought back 7 files" in said and "Left out 1 file" in said
    assert "A later line." in agent.text("shared/ops/note 3.md")
    assert "Step 3." in mem(agent.home, *shlex.split(said.splitlines()[-1])[1:]).stdout


def test_a_commit_that_deleted_nothing_is_refused(agent, slip):
    assert "deleted by hand in that commit" in mem(agent.home, "undelete", "0123abcd", check=False).stderr
