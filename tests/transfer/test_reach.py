import json
import re
import shlex

from tests.support import mem, put


def warning(home, *arguments):
    return json.loads(mem(home, "import", *arguments, "--json").stdout).get("warning", "")


def test_an_import_with_no_folder_says_that_hooks_miss_it_and_gives_a_command_that_works(tmp_path):
    home, vault = tmp_path / "home", tmp_path / "Bo's vault"
    put(vault, {"a.md": "One.", "rules/b.md": "Two."})
    assert "add `--into " in warning(home, vault, "--dry-run")

    said = mem(home, "import", vault).stderr

    assert "Hooks never bring" in said and "as a rule" not in said
    assert warning(home, vault) == ""
    mem(home, *shlex.split(re.search("`mem (.*)`", said)[1]))
    assert (home / "store/shared/imports/Bo's vault/a.md").exists()


def test_an_import_that_makes_rules_says_who_will_get_them(tmp_path):
    home, vault = tmp_path / "home", tmp_path / "vault"
    put(vault, {"a.md": "One.", "rules/b.md": "Two.", "rules/c.png": b"\x89PNG\0"})
    assert "2 notes in shared/rules/: every agent will" in warning(home, vault, "--into", "shared/rules/team")
    said = warning(home, vault, "--into", "shared/projects/shop", "--dry-run")
    assert "1 note in shared/projects/shop/rules/: every agent that works on shop" in said
    assert warning(home, vault, "--into", "shared/handbook") == ""
