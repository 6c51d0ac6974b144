"""The owner's review of proposals: what each would change, and approving or rejecting it."""

from mem_universe.inbox.deciding import approve, reject
from mem_universe.inbox.reviewing import ABSENT, Review, count, review, waiting, whole_diff

__all__ = ["ABSENT", "Review", "approve", "count", "reject", "review", "waiting", "whole_diff"]
