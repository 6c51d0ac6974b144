"""`since` and `until`, in search and history."""

import json
import time
from datetime import date, datetime, timedelta

import pytest

from mem_universe.errors import Invalid
from mem_universe.note import times
from tests.support import git, mem, put


@pytest.fixture
def zone(monkeypatch):
    """`zone(name)` sets this process's time zone. POSIX names count hours west, and need no zone files."""

    def change(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield change
    monkeypatch.undo()
    time.tzset()


def commit_at(agent, path, when):
    put(agent.store, {path: "budget"})
    agent.git("add", path)
    git(agent.store, "commit", "-qm", "Add", env={"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when})


def both(agent, **period):
    """What search finds, which history must agree with."""
    found = sorted(agent.found("budget", **period))
    assert sorted(change["path"] for change in agent.history(**period)["changes"]) == found
    return [path.removeprefix("shared/").removesuffix(".md") for path in found]


def test_until_includes_the_whole_of_the_servers_day(agent, zone):
    zone("CST-8")
    for name, when in {"a": "04T23:59:59", "b": "05T00:00:00", "c": "05T23:59:59", "d": "06T00:00:00"}.items():
        commit_at(agent, f"shared/{name}.md", f"2024-03-{when}+08:00")
    assert both(agent, since="2024-03-05", until="2024年3月5日") == ["b", "c"]
    assert both(agent, until="2024-03-04T16:00Z") == ["a", "b"]
    assert both(agent, since="2024-03-06", until="2024-03-05") == []
    assert both(agent, since="0001-01-01", until="9999-12-31") == both(agent, until="7d") == ["a", "b", "c", "d"]
    assert agent.found("", until="2024-03-04") == ["shared/a.md"]

    for command, key in ((["search", "budget"], "results"), (["history"], "changes")):
        printed = mem(agent.home, *command, "--until", "2024-03-04", "--json", TZ="UTC0").stdout
        assert sorted(row["path"] for row in json.loads(printed)[key]) == ["shared/a.md", "shared/b.md"]


@pytest.mark.parametrize("name", ["LINT-14", "AOE12"])
def test_days_by_name_are_the_servers(agent, zone, name):
    zone(name)
    today = date.today()
    noon = datetime.combine(today - timedelta(days=1), datetime.min.time()).replace(hour=12).astimezone()
    commit_at(agent, "shared/old.md", noon.isoformat())
    agent.save("shared/new", "budget")
    for day in ("today", "今天", today.isoformat()):
        assert both(agent, since=day) == ["new"]
    assert both(agent, since="Yesterday") == both(agent, until="today") == ["new", "old"]
    assert both(agent, until="昨天") == ["old"]


def test_a_day_on_which_the_clocks_change_has_its_true_length(zone):
    zone("CET-1CEST,M3.5.0,M10.5.0/3")
    assert times.until("2024-03-31") - times.since("2024-03-31") == 23 * 3600


def test_a_stamp_reads_the_same_in_every_zone(zone):
    zone("LINT-14")
    assert times.iso(times.parse("2024-03-05")) == "2024-03-05T00:00:00Z"


def test_a_wrong_time_is_refused_by_its_arguments_name(agent):
    with pytest.raises(Invalid, match="until 'soon' is not a time"):
        agent.history(until="soon")
