"""Numbers by day and by agent, such as changes, as the boxes of a stacked bar chart."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from mem_universe.note import times

DAYS = 28
HEIGHT = 100
# So many of the busiest agents get a colour of their own. The others share one.
_NAMED_AGENTS = 5
# A single change stays visible beside a busy day. The tallest bar leaves room for boxes that are stretched to this.
_MIN_BOX_HEIGHT = 2
_TALLEST_BAR = HEIGHT - _MIN_BOX_HEIGHT * _NAMED_AGENTS
_SECONDS_IN_A_DAY = 86400


@dataclass
class Day:
    """One bar. `counts` are changes by agent, and each box is (its agent's place in the legend, top, height)."""

    date: str
    counts: Counter[str]
    boxes: list[tuple[int, float, float]] = field(default_factory=list)


@dataclass
class Chart:
    """The bars, oldest first. `most` is the number of changes on the busiest day.

    `legend` has the busiest agents with their counts, and last the others together, under no name.
    """

    days: list[Day]
    legend: list[tuple[str, int]]
    most: int


def start() -> float:
    """Midnight, in UTC, before the chart's first day. Its last day is today."""
    today = time.time() // _SECONDS_IN_A_DAY
    return (today - DAYS + 1) * _SECONDS_IN_A_DAY


def draw(counts: list[tuple[str, str, int]], dates: list[str] | None = None) -> Chart:
    """The chart of rows of (date, agent, number). Without `dates`, it has the days from `start` on."""
    by_date = defaultdict[str, Counter[str]](Counter)
    for date, agent, number in counts:
        by_date[date][agent] += number
    dates = dates or [times.iso(start() + offset * _SECONDS_IN_A_DAY).partition("T")[0] for offset in range(DAYS)]
    days = [Day(date, by_date[date]) for date in dates]

    busiest_first = sum((day.counts for day in days), Counter[str]()).most_common()
    named = dict(busiest_first[:_NAMED_AGENTS])
    most = max(day.counts.total() for day in days)
    for day in days:
        of_named = [day.counts[agent] for agent in named]
        day.boxes = _stacked([*of_named, day.counts.total() - sum(of_named)], most)

    legend = list(named.items())
    if others := sum(number for _, number in busiest_first[_NAMED_AGENTS:]):
        legend.append(("", others))
    return Chart(days, legend, most)


def _stacked(numbers: list[int], most: int) -> list[tuple[int, float, float]]:
    """A bar's boxes from the bottom up. In SVG, y grows downwards, so the bar stands on `HEIGHT`."""
    boxes, top = [], float(HEIGHT)
    for place, number in enumerate(numbers):
        if number:
            height = max(number / most * _TALLEST_BAR, _MIN_BOX_HEIGHT)
            top -= height
            boxes.append((place, round(top, 1), round(height, 1)))
    return boxes
