"""The project of a transcript, found as a hook would have found it."""

import contextlib
import functools
import os
import re
from pathlib import Path

from mem_universe.memory import Repository, View
from mem_universe.store.git import Git, GitError

# Agents make worktrees inside a checkout, under names of their own, and remove them afterwards.
_WORKTREE = re.compile(r"[/\\]\.(claude[/\\])?worktrees[/\\].*")
# A credential stands before an `@`, or after a `?`, `#` or `;`.
_CREDENTIAL = re.compile(r"^.*@|[?#;].*")


class Projects:
    def __init__(self, view: View) -> None:
        self._view = view
        self.of = functools.cache(self._of)

    def _of(self, cwd: str, remote: str) -> str:
        """The project's name, or "" for none. `remote` is the git remote's URL, where the transcript has it."""
        repository = _repository_at(cwd)
        if not repository:
            cwd = _WORKTREE.sub("", cwd)
            repository = Repository(cwd, cwd) if remote else None
        if repository:
            repository = repository._replace(remote=_CREDENTIAL.sub("", remote or repository.remote))
        project = self._view.project(cwd, repository)
        return project.name if project and project.is_named else ""


def _repository_at(cwd: str) -> Repository | None:
    """The repository in which the agent worked, if it is still on this machine."""
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        return None
    git = Git(Path(cwd))
    # A repository of dotfiles does not own every folder below it.
    ceiling = {"GIT_CEILING_DIRECTORIES": os.path.expanduser("~")}
    with contextlib.suppress(GitError, ValueError):
        places = git.run("rev-parse", "--show-toplevel", "--git-common-dir", env=ceiling)
        top, common = places.decode(errors="replace").splitlines()
        # Git gives the common directory as a relative path in the main worktree.
        return Repository(top, common if os.path.isabs(common) else top, git.maybe("config", "remote.origin.url") or "")
    return None
