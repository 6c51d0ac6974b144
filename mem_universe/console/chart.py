"""Changes by day and by agent, as the boxes of a stacked bar chart."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from mem_universe.note import times

DAYS = 28
HEIGHT = 100
_NAMED = 5


@dataclass
class Day:
    """Each box is (its agent's place in the legend, top, height)."""

    date: str
    counts: Counter[str]
    boxes: list[tuple[int, float, float]] = field(default_factory=list)


@dataclass
class Chart:
    """`legend` has the busiest agents with their counts, and last the others together, under no name."""

    days: list[Day]
    legend: list[tuple[str, int]]
    most: int


def start() -> float:
    return (time.time() // 86400 - DAYS + 1) * 86400


def draw(counts: list[tuple[str, str, int]]) -> Chart:
    by_day = defaultdict[str, Counter[str]](Counter)
    for date, agent, number in counts:
        by_day[date][agent] += number
    days = [Day(date := times.iso(start() + at * 86400)[:10], by_day[date]) for at in range(DAYS)]
    ranked = sum((day.counts for day in days), Counter[str]()).most_common()
    named, most = dict(ranked[:_NAMED]), max(day.counts.total() for day in days)
    for day in days:
        shares = [day.counts[agent] for agent in named]
        top = float(HEIGHT)
        for place, share in enumerate([*shares, day.counts.total() - sum(shares)]):
            if share:
                height = max(share / most * (HEIGHT - 2 * _NAMED), 2)
                top -= height
                day.boxes.append((place, round(top, 1), round(height, 1)))
    others = sum(number for _, number in ranked[_NAMED:])
    return Chart(days, [*named.items(), *([("", others)] if others else [])], most)
