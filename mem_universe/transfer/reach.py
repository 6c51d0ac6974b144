"""Tells the owner which agents will get an import unasked, where that is none or all of them."""

import shlex
from collections import Counter
from collections.abc import Iterable

from mem_universe.memory import Draft, WarningCode
from mem_universe.note import notes, paths
from mem_universe.note.text import count


def warn_of_default_folder(draft: Draft, folder: str, *, dry_run: bool) -> None:
    """The default lies in personal/, since a vault may hold anything."""
    shared = f"shared/imports/{paths.name_of(folder.rstrip('/'))}"
    how = ["--into", shared] if dry_run else ["mem", "move", folder.rstrip("/"), shared]
    draft.warn(
        WarningCode.OUT_OF_HOOKS_REACH,
        f"Hooks never bring notes from {folder}, unless they are pinned: an agent has to search for them. To have "
        f"them recalled, {'add' if dry_run else 'run'} `{shlex.join(how)}`, or use a folder in {paths.PROJECTS}.",
    )


def warn_of_rules(draft: Draft, imported: Iterable[str]) -> None:
    folders = Counter(paths.rules_folder_of(path) for path in imported if path.lower().endswith(notes.PROSE))
    for folder, rules in folders.items():
        if folder:
            whom = f"every agent that works on {project}" if (project := paths.project_of(folder)) else "every agent"
            draft.warn(
                WarningCode.BECOMES_RULE,
                f"{count(rules, 'note')} in {folder}: {whom} will get each as a rule, at the start of every session. "
                "Keep there only what you would tell them yourself.",
            )
