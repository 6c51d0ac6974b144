"""Puts a host's refusal of a push into a few lines. Hosts explain at length, and the cause may stand anywhere."""

import re
from collections.abc import Iterable

from mem_universe.store.git import GitError

_MAX_LINE, _MAX_NAMED, _MAX_WORDS = 160, 3, 20_000
_REJECTED = re.compile(r"\[remote rejected\].*\((.*)\)")


class PushRefused(GitError):
    """A push that the host itself turned down. `details` is all that it said."""


def as_refusal(error: GitError, sent_paths: Iterable[str]) -> PushRefused | None:
    """The error of a push, reworded, if it is a refusal. `sent_paths` are those that any pushed commit changed."""
    rejected = _REJECTED.search(error.details)
    if not rejected:
        return None
    said = [line.removeprefix("remote:").strip() for line in error.details.splitlines() if line.startswith("remote:")]
    words = "\n".join(said).strip()
    named = sorted({path for path in sent_paths if path in words})[:_MAX_NAMED]
    # The lines that name a file say the most. Rules and boxes drawn with dashes say nothing.
    worded = [line for line in said if any(char.isalnum() for char in line)]
    telling = dict.fromkeys([*worded[:2], *(next(line for line in worded if path in line) for path in named[:1])])
    message = f"the remote refused the push ({rejected[1][:_MAX_LINE]})."
    if telling:
        message += f" It said: {' / '.join(line[:_MAX_LINE] for line in telling)}"
    if named:
        message += f" It names {', '.join(named)}."
    message += " `mem sync` shows all that it said. If a note is the cause, mend it, then run `mem sync --squash`."
    return PushRefused(message, error.status, words[:_MAX_WORDS])
