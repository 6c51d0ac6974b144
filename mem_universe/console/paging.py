"""Long lists, a page at a time."""

import math
import re
from typing import TypeVar

from mem_universe.console.visit import Visit

T = TypeVar("T")

# From 1 to 9,999,999, in plain digits.
_PAGE_NUMBER = re.compile("[1-9][0-9]{0,6}")


def page_number(visit: Visit) -> int:
    """The page that the address asks for, or else the first."""
    asked = visit.query("page")
    return int(asked) if _PAGE_NUMBER.fullmatch(asked) else 1


class Paging:
    """The current page of `total` items, `size` to a page. A page past the end is the last one."""

    def __init__(self, visit: Visit, total: int, size: int) -> None:
        self.pages = max(math.ceil(total / size), 1)
        self.number = min(page_number(visit), self.pages)
        self._size = size

    def of(self, items: list[T], after: int = 0) -> list[T]:
        """The items on this page. `after` counts the items of another list that is shown first, such as folders."""
        end = self.number * self._size - after
        start = end - self._size
        return items[max(start, 0) : max(end, 0)]
