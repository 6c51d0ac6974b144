"""The owner's review of proposals: what each would change, and approving or rejecting it."""

from mem_universe.inbox.deciding import approve, reject
from mem_universe.inbox.reviewing import Review, count, review, waiting, whole_diff

__all__ = ["Review", "approve", "count", "reject", "review", "waiting", "whole_diff"]
