import json
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mem_universe.clients import jsonc, toml

TRICKY = st.text('ab/*",]}\\\n é:', max_size=5)
KEYS = st.sampled_from(["a", "b", "mem", "//", ""])
VALUES = st.recursive(
    st.none() | st.integers(2, 9) | TRICKY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = st.sampled_from(["", "", " ", "\n  ", "\r\n\t", ' // "c", }\n', "/* c,\n] */"])
ENTRY = {"url": "http://new/mcp", "http_headers": {"Authorization": "Bearer new"}}


def spelled(value, draw):
    """The value with comments, spaces and trailing commas anywhere."""
    if not isinstance(value, dict | list):
        return draw(GAPS) + json.dumps(value, ensure_ascii=False) + draw(GAPS)
    if isinstance(value, dict):
        ends, items = "{}", [f"{spelled(key, draw)}:{spelled(inner, draw)}" for key, inner in value.items()]
    else:
        ends, items = "[]", [spelled(inner, draw) for inner in value]
    comma = "," if items and draw(st.booleans()) else ""
    return draw(GAPS) + ends[0] + ",".join(items) + comma + draw(GAPS) + ends[1] + draw(GAPS)


@given(OBJECTS, OBJECTS, st.data())
def test_any_jsonc_can_be_given_any_value(old, new, data):
    text = spelled(old, data.draw)
    assert jsonc.loads(text) == old
    assert jsonc.update(text, old) == text
    assert jsonc.loads(jsonc.update(text, new)) == new


@given(OBJECTS, VALUES, st.data())
def test_adding_a_member_removes_no_character(old, value, data):
    text = spelled(old, data.draw)
    changed = jsonc.update(text, old | {"new": value})
    rest = iter(changed)
    assert all(character in rest for character in text)
    assert jsonc.loads(changed) == old | {"new": value}


@given(OBJECTS, OBJECTS, st.sampled_from([None, 0, 2, "\t"]))
def test_strict_json_stays_strict(old, new, indent):
    assert json.loads(jsonc.update(json.dumps(old, indent=indent), new)) == new


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{\n  "m": [\n    1\n  ]\n}\n'),
        ("// only a comment", '// only a comment\n{\n  "m": [\n    1\n  ]\n}\n'),
        ('{"a":1.50}', '{"a":1.50, "m": [1]}'),
        ('{\n\t"a": 1 // about a\n}', '{\n\t"a": 1, // about a\n\t"m": [\n\t\t1\n\t]\n}'),
        ('{\n    "a": 1,\n}\n', '{\n    "a": 1,\n    "m": [\n        1\n    ],\n}\n'),
        ('{"m": 0, "m": [2]}', '{"m": 0, "m": [1]}'),
    ],
)
def test_a_new_member_follows_the_layout_of_the_file(before, after):
    assert jsonc.update(before, jsonc.loads(before) | {"m": [1]}) == after


@pytest.mark.parametrize("text", ["{", '{"a": 1} x', "{'a': 1}", '{"a": NaN}', '{"a": 1 /* open', '{"a": 1,,}'])
def test_what_is_not_jsonc_is_refused(text):
    with pytest.raises(ValueError):
        jsonc.loads(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "o3" # 1',
        '[mcp_servers.other] # 1\ncommand = "x"\n\n# 2\n[tui]\ntheme = "dark"\n',
        '# 1\nmcp_servers = { other = { command = "x" } } # 2\n',
        '# 1\nmcp_servers.other.command = "x"\nmodel = "o3" # 2\n',
        '[mcp_servers]\nother = { command = "x" } # 1\n',
        '[mcp_servers]\nmem = { command = "x", args = [] } # 1\n',
        'mcp_servers.mem.command = "x"\nmodel = "o3" # 1\n',
        'mcp_servers.mem.url = "x"\nmodel = "o3" # 1\n[tui]\n',
        '[mcp_servers.mem] # 1\nurl = "old" # 2\nbearer_token_env_var = "T"\n\n# 3\n[tui]\ntheme = "dark"\n',
        '[mcp_servers."mem"]\ncommand = "x"\n[mcp_servers.mem.env]\nA = "b"\n# 1\n[tui]\n',
        '[mcp_servers.mem]\nurl = "old"\n[tui] # 1\n[mcp_servers.mem.http_headers]\nAuthorization = "old" # 2\n',
        '[mcp_servers.a]\nurl = "a"\n[[profiles]] # 1\nn = 1\n[mcp_servers.mem]\nurl = "old"',
    ],
)
def test_toml_takes_the_entry_in_any_layout_and_keeps_its_comments(text):
    wanted = tomllib.loads(text)
    wanted.setdefault("mcp_servers", {})["mem"] = ENTRY

    changed = toml.update(text, wanted)

    assert tomllib.loads(changed) == wanted
    assert re.findall(r"# \d", changed) == re.findall(r"# \d", text)
    assert re.findall(r"# \d\n\[.*", changed) >= re.findall(r"# \d\n\[tui.*", text)
    assert toml.update(changed, wanted) == changed


def test_taking_an_item_from_a_list_leaves_the_others_as_typed():
    assert jsonc.update("[\n  1,\n  2.50, // two\n  3\n]", [2.5, 3]) == "[\n  2.50, // two\n  3\n]"


def test_a_comment_that_ends_in_a_wide_space_stays_whole():
    assert jsonc.update('{\n  "a": 1 // 注\u3000\n}', {"a": 1, "b": 2}) == '{\n  "a": 1, // 注\u3000\n  "b": 2\n}'


@pytest.mark.parametrize("text", ["[" * 100_000, '{"a": 1} /* open', '"open', "\u2028", "[// c\n, ]", "{,}"], ids=len)
def test_broken_jsonc_is_a_value_error(text):
    with pytest.raises(ValueError):
        jsonc.loads(text)


def as_json5(value):
    if isinstance(value, dict):
        members = (f"{key if key.isalpha() else as_json5(key)}: {as_json5(inner)}," for key, inner in value.items())
        return "{ // it's\n" + " ".join(members) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json5, value))}]"
    spelled = json.dumps(value)
    return "'" + spelled[1:-1].replace('\\"', '"').replace("'", "\\'") + "'" if isinstance(value, str) else spelled


@given(OBJECTS, OBJECTS)
def test_json5_with_bare_keys_and_single_quotes_can_be_given_any_value(old, new):
    old |= {"nullable": "it's"}
    assert jsonc.loads_json5(as_json5(old)) == old
    assert jsonc.loads_json5(jsonc.update(as_json5(old), new)) == new
