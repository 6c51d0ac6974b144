import re

import pytest
import yaml as pyyaml
from hypothesis import given
from hypothesis import strategies as st

from mem_universe.clients import yaml

KEYS = st.sampled_from(["a", "b", "mem", "on", "#", "- x"])
VALUES = st.recursive(
    st.none() | st.integers(2, 9) | st.text("ab#:-' ,é}", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
MAPPINGS = st.dictionaries(KEYS, VALUES, max_size=3)
HOOK = {"command": "sh 'a b' \"c\" #d", "timeout": 10}


@given(MAPPINGS, MAPPINGS, st.sampled_from([True, False, None]), st.sampled_from([2, 4]))
def test_any_yaml_can_be_given_any_value(old, new, flow, indent):
    text = pyyaml.safe_dump(old, default_flow_style=flow, indent=indent, allow_unicode=True)
    assert yaml.update(text, old) == text
    assert yaml.loads(yaml.update(text, new)) == new


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# 1",
        "---\nmodel: o3 # 1\n...\n",
        "model: 01234 # 1\nsafe: NO",
        "hooks: # 1\n# 2\nmodel: o3\n",
        "hooks: {} # 1\n\n# 2\nmodel: o3\n",
        "hooks:\n    pre_llm_call: # 1\n      - command: x # 2\n\n    # 3\n    other: []\n",
        "hooks:\n  pre_llm_call:\n  - command: |\n      # 1\n      x\n\n# 2\nmodel: o3\n",
        "hooks: {pre_llm_call: [{command: x}, # 1\n  ]} # 2\n",
        "base: &b {timeout: 5} # 1\nhooks:\n  pre_llm_call:\n    - *b # 2\n    - <<: *b\n      command: x\n",
        "名: 😀 # 1\n'hooks' :\n  other: ~\n",
    ],
)
def test_a_hook_joins_any_layout_and_its_comments_stay(text):
    wanted = yaml.loads(text)
    hooks = wanted["hooks"] = wanted.get("hooks") or {}
    hooks["pre_llm_call"] = [*hooks.get("pre_llm_call", []), HOOK]

    changed = yaml.update(text, wanted)

    assert pyyaml.safe_load(changed) == wanted
    assert re.findall(r"# \d", changed) == re.findall(r"# \d", text)
    rest = iter(changed)
    assert all(character in rest for character in text.replace("{}", ""))


def test_an_error_names_the_line_and_quotes_none_of_it():
    with pytest.raises(ValueError, match=r"^line 2 is not YAML$"):
        yaml.loads("a: 1\napi_key: secret: x\n")
