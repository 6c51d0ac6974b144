"""Runs a slow plan before the store's lock is taken, so that other writes do not wait for it."""

from collections.abc import Callable
from typing import TypeVar

from mem_universe.errors import MemError
from mem_universe.memory.draft import Draft

T = TypeVar("T")


def rehearse(trial: Draft, plan: Callable[[Draft], T]) -> Callable[[Draft], T]:
    """Run the plan on the trial, and return a plan with the same effect that repeats as little of that as it can.

    On the trial's own commit it repeats nothing. On a later one it runs again, but parses only the notes that differ.
    """

    def again(draft: Draft) -> T:
        draft.parse = trial.parse
        return plan(draft)

    try:
        result = plan(trial)
    except MemError:  # It may be due to an edit by hand, which is looked for only under the lock.
        return again

    def rehearsed(draft: Draft) -> T:
        if draft.base.commit != trial.base.commit:
            return again(draft)
        draft.take_over(trial)
        return result

    return rehearsed
