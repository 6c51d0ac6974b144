import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mem_universe.errors import InvalidPath
from mem_universe.note import paths

PIECES = ["shared", "Personal", "mounts", "skills", "a", "..", ".", ".git", ".GIT", "git~1", "/", "/", "/", "\\", " "]
typed_paths = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join)


@given(typed_paths, st.sampled_from(["", "shared", "PERSONAL"]))
def test_no_path_leaves_its_layer(typed, layer):
    try:
        path = paths.clean(typed, layer)
    except InvalidPath:
        return
    root, *rest = path.split("/")
    assert root == layer.lower() if layer else root in paths.ROOTS
    assert os.path.normpath(f"/store/{path}") == f"/store/{path}"
    assert rest
    assert ".git" not in map(str.lower, rest)
    assert paths.clean(path) == path
    assert paths.served(path)


@pytest.mark.parametrize(
    ("typed", "layer"),
    [
        ("shared\\notes\\café.md", ""),
        ("/shared/notes/café.md", ""),
        ("./shared//notes/café.md", ""),
        ("SHARED/notes/café.md", ""),
        ("shared/notes/cafe\u0301.md", ""),
        ("notes/café.md", "Shared"),
        ("shared/notes/café", "shared"),
    ],
)
def test_a_path_is_taken_as_meant(agent, typed, layer):
    assert agent.save(typed, "text", layer=layer)["path"] == "shared/notes/café.md"
    assert agent.read(path=typed, layer=layer)["path"] == "shared/notes/café.md"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("shared/../personal/a.md", r"'\.\.'"),
        ("shared/.git/config", "git keeps"),
        ("shared/skills/a/.Git/config", "git keeps"),
        ("shared/skills/a/.g\u200cit/config", "git keeps"),
        ("shared/skills/a/.gitmodules", "submodules"),
        ("shared/.env", "hidden"),
        ("shared/a\nb.md", "control character"),
        ("shared/" + "猫" * 86, "over 255 bytes"),
        ("shared/" + "a" * 254, "over 255 bytes"),
        pytest.param("shared/a" + "\u0301\u0316" * 25_000, "over 1024 bytes", id="combining marks"),
        ("notes/a.md", "Use shared/notes/a.md"),
        ("shared", "names no note"),
        ("shared/What: why?.md", r"Use shared/What - why\.md"),
        ("shared/CON.md", r"Use shared/CON_\.md"),
        ("shared/plans./a.md", r"Use shared/plans/a\.md"),
        ("shared/plans /a.md", r"Use shared/plans/a\.md"),
    ],
)
def test_a_bad_path_is_refused_with_its_cause(agent, typed, said):
    with pytest.raises(InvalidPath, match=said):
        agent.save(typed, "text")
    assert agent.paths() == []


def test_a_layer_that_disagrees_with_the_path_is_an_error(agent):
    with pytest.raises(InvalidPath, match="layer is personal"):
        agent.save("shared/a.md", "text", layer="personal")


@given(st.text('aCON<>:"|?*. ', min_size=1, max_size=8).filter(lambda name: name.strip(". ") and name[0] != "."))
def test_the_name_offered_for_windows_is_accepted(name):
    offered = paths.portable_name(name)
    assert paths.portable_name(offered) == offered
