"""Ways in which a store's repository can be set up that we cannot handle in full, each with its mend."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from mem_universe.store import attributes
from mem_universe.store.git import GitError
from mem_universe.store.repository import Repository


class Defect(NamedTuple):
    """What is wrong and what to do, each in whole sentences."""

    problem: str
    mend: str


def defects_of(repository: Repository) -> Iterator[Defect]:
    for kind, command in repository.missing_parts():
        yield Defect(f"The store is a {kind} clone, so older versions are missing.", f"Complete it with `{command}`.")
    with contextlib.suppress(GitError):  # Git's index is damaged, and the next look for edits rebuilds it.
        for name in attributes.files_with_filters(repository):
            yield Defect(
                f"The store's {name} sets a git filter, which mem-universe cannot apply. "
                "Files that have it are served as git stores them, and changes to them are refused.",
                "Take the filter out of that file, then run `git add --renormalize .` and commit. "
                "The remote then gets those files unfiltered.",
            )
