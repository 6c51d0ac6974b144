"""Long lists, a page at a time."""

import math
import re
from typing import TypeVar

from mem_universe.console.site import Visit

T = TypeVar("T")


def page_number(visit: Visit) -> int:
    return int(visit.query("page")) if re.fullmatch("[1-9][0-9]{0,6}", visit.query("page")) else 1


class Paging:
    """A page past the end is the last one."""

    def __init__(self, visit: Visit, total: int, size: int) -> None:
        self.pages = max(math.ceil(total / size), 1)
        self.number = min(page_number(visit), self.pages)
        self._size = size

    def of(self, items: list[T], after: int = 0) -> list[T]:
        """This page's part of a list that comes `after` so many other items."""
        end = self.number * self._size - after
        return items[max(end - self._size, 0) : max(end, 0)]
