"""The owner's review of proposals: what each would change, and approving or rejecting it."""

from mem_universe.inbox.review import ABSENT, Review, approve, count, reject, review, waiting, whole_diff

__all__ = ["ABSENT", "Review", "approve", "count", "reject", "review", "waiting", "whole_diff"]
