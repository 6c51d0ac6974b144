"""Notices a prompt that asks about earlier work, such as "continue where Claude left off" or "昨天做到哪了"."""

import math
import re
import time
from datetime import date, datetime, timedelta
from typing import NamedTuple

from mem_universe.recall.phrasings import any_of

# A longer prompt brings its own task.
_LONGEST = 300
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_AGENT = "(?:claude|codex|cursor|gemini|hermes|openclaw|chatgpt|copilot|opencode)"
_WHO = rf"(?:we|you|i|it|they|{_AGENT}(?: code| cli)?|the (?:other|last|previous) (?:agent|session))"
_WHEN = (
    rf"yesterday|today|last night|this morning|(?:this|last) week|(?:on |last )?(?:{'|'.join(_WEEKDAYS)})"
    r"|\d{1,2} days ago|(?:on )?\d{4}-\d\d-\d\d"
)
_EARLIER = rf"(?:{_WHEN}|last time|(?:in )?(?:the|our) (?:last|previous) (?:session|conversation|chat)|recently|lately)"
_CHINESE_WHEN = (
    "昨天|昨晚|昨日|前天|今天|今早|上午|早上|上周|上週|上星期|这周|本周|这个?星期|(?:周|星期)[一二三四五六日天]"
)
_CHINESE_EARLIER = rf"(?:{_CHINESE_WHEN}|上次|上回|之前|最近|{_AGENT})"
_WORK = r"(?:work|task|session|conversation|chat)"

_ASKS = any_of(
    # Where did we leave off?
    rf"\bwhere {_WHO} (?:had |have )?(?:left|leave) (?:it )?off\b|\b(?:from|up) where {_WHO} (?:stopped|were|was)\b",
    rf"\bwhere (?:did|had|have) {_WHO} (?:le(?:ave|ft) (?:it |things )?off|stop|get to|end up)\b",
    r"\bwhere (?:were we|was i)\b|\bcatch me up\b",
    rf"{_CHINESE_EARLIER}.{{0,10}}(?:做|干|改|弄|搞|写|聊|说|讲|进行|进展)到哪|^(?:我们|咱们)?(?:做|干|进行)到哪",
    # What did we do yesterday?
    rf"\bwhat (?:did|have|has|had) {_WHO} (?:been )?(?:do|get done|work|change|finish)\w*\b.{{0,30}}\b{_EARLIER}",
    rf"\bwhat (?:(?:were|was) {_WHO}|{_WHO} (?:were|was)) (?:working on|doing|up to)\W*(?:{_EARLIER}|here|$)",
    rf"\bwhat (?:{_WHO} did|happened|changed|got done) (?:here |since )?{_EARLIER}",
    rf"\bwhat did {_AGENT}(?: code)? do\W*$",
    rf"{_CHINESE_EARLIER}.{{0,10}}(?:做|干|改|弄|忙|聊|完成)了?(?:些|点)?(?:什么|啥|哪些)",
    # Continue yesterday's work.
    r"\b(?:continue|resume|finish|pick up|carry on|recap|summari[sz]e|take over)\b(?: with| from)? "
    rf"(?:{_EARLIER}(?:'?s {_WORK}|\W*$)|(?:the |our )?(?:last|previous) (?:session|conversation|chat)"
    rf"|what {_AGENT}\b|{_AGENT}(?: code)?(?:'?s {_WORK}|\W*$))",
    rf"(?:接着|继续|接上|接手) ?{_CHINESE_EARLIER} ?"
    r"(?:的(?:工作|活|任务|进度|地方|对话)|没[做干写]完|的?[做干来]|继续|往下|[的\W]*$)",
    rf"从 ?{_CHINESE_EARLIER}.{{0,8}}(?:继续|接着)",
)


class Question(NamedTuple):
    """The time that it is about, if it names one, and the agent, as a word of its name."""

    since: float = 0
    until: float = math.inf
    agent: str = ""


def question_in(task: str) -> Question | None:
    text = " ".join(task.lower().replace("’", "'").split()) if len(task) <= _LONGEST else ""
    if not _ASKS.search(text):
        return None
    agent, when = re.search(_AGENT, text), re.search(rf"{_WHEN}|{_CHINESE_WHEN}", text)
    since, until = _bounds(when[0]) if when else Question()[:2]
    return Question(since, math.inf if re.search(r"\bsince\b|以来", text) else until, agent[0] if agent else "")


def _bounds(when: str) -> tuple[float, float]:
    """Where the day or week begins and ends, by this machine's `TZ`."""
    today, days = date.today(), 1
    name = when.removeprefix("on ").removeprefix("last ")
    if re.search("week|^[上这本].*[周週期]$", when):
        is_last = when.startswith(("last", "上"))
        first, days = today - timedelta(today.weekday() + 7 * is_last), 7
    elif name in _WEEKDAYS or when.startswith(("周", "星期")):
        weekday = _WEEKDAYS.index(name) if name in _WEEKDAYS else min("一二三四五六日天".index(when[-1]), 6)
        first = today - timedelta((today.weekday() - weekday) % 7 or 7)
    elif name.endswith("ago"):
        first = today - timedelta(int(name.split()[0]))
    elif name[0].isdigit():
        try:
            first = datetime.strptime(name, "%Y-%m-%d").date()
        except ValueError:
            return 0, math.inf
    else:
        first = today - timedelta(2 if when == "前天" else when.startswith(("yesterday", "last", "昨")))
    return time.mktime(first.timetuple()), time.mktime(first.timetuple()) + days * 86400
