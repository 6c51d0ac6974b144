"""Which messages of a conversation were kept. Editing a prompt, or asking again, leaves the old ones in the file."""

from collections.abc import Mapping


def kept_branch(parents: Mapping[str, str | None], leaf: str) -> list[str]:
    """The ids from the root down to `leaf`. `parents` has each message's parent, in the order of the file.

    A parent of None marks a root. Where a parent is missing, as after a damaged row, the message before takes its
    place, so that a gap does not cost all that came before it.
    """
    before = dict(zip(list(parents)[1:], parents, strict=False))
    branch: dict[str, None] = {}
    at: str | None = leaf
    while at is not None and at in parents and at not in branch:
        branch[at] = None
        parent = parents[at]
        at = parent if parent is None or parent in parents else before.get(at)
    return list(reversed(branch))


def newest_leaf(parents: Mapping[str, str | None], times: Mapping[str, float]) -> str:
    """The message that nothing follows and that was written last. Between equal times, the later in the file."""
    followed = set(parents.values())
    leaves = [name for name in reversed(list(parents)) if name not in followed]
    return max(leaves, key=lambda name: times[name], default="")
