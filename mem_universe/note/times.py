"""Times as users type them, and as replies and stamps show them."""

import re
import time
from datetime import UTC, datetime

from mem_universe.errors import Invalid

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LOOSE_DATE = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?")
_LAST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(moment, 0), _LAST)))


def parse(text: str) -> float | None:
    """A year-first date or ISO time, in UTC unless it says otherwise; None for anything else."""
    text = text.strip()
    if date := _LOOSE_DATE.match(text):
        text = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{text[date.end() :]}"
    try:
        moment = datetime.fromisoformat(text.upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def since(text: str) -> float:
    if span := re.fullmatch(r"(\d{1,9})\s*([smhdw])", text.strip().lower()):
        return time.time() - int(span[1]) * _SECONDS[span[2]]
    moment = parse(text)
    if moment is None:
        raise Invalid(f"since {text[:40]!r} is not a time. Use an ISO date or time (2031-02-07), or a span (24h, 7d).")
    return moment
