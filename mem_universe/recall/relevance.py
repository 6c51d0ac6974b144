"""Whether a match is good enough to put in an agent's context unasked. Search shows its best; recall may show none."""

import functools
import itertools
import math
import re
from collections.abc import Iterable

from mem_universe.memory import Hit
from mem_universe.note import paths
from mem_universe.note.notes import Note
from mem_universe.search import analysis
from mem_universe.search.query import Query

_SMALL_TALK = """
hi hello hey yo howdy greetings thanks thank thx ty cheers please pls ok okay sure yes yeah yep nope alright right fine
good great nice cool awesome perfect excellent wonderful lovely well morning afternoon evening night day today bye
goodbye see later lol haha wow oh hmm sorry welcome continue go going ahead proceed keep sounds looks lgtm done got
lot help job work works really let lets
"""
_SMALL_TALK_CHINESE = """
你好 您好 你们好 大家好 嗨 哈喽 早上好 上午好 中午好 下午好 晚上好 早安 晚安 谢谢你 谢谢您 谢谢 多谢 感谢 辛苦了
辛苦 好的 好吧 好啊 很好 太好了 太棒了 不错 非常 没问题 没关系 不客气 对不起 抱歉 再见 拜拜 明天见 继续 收到
明白了 明白 知道了 在吗 今天 最近 怎么样 天气 哈哈 麻烦 帮我 帮忙 一下 请问 请 嗯 哦 好 行 呀 啦
"""

_SENTENCE_END = re.compile(r"[.?!:;]\s|[。？！；：\n]")

# Evidence is counted in words that only one note holds. A commoner word is worth less.
ENOUGH = 2.0
ENOUGH_SIDE_BY_SIDE = 1.1
LEAST_FOR_A_SENTENCE = 0.7
SHARE_OF_TASK = 1 / 3
SHARE_FOR_ONE_WORD = 0.6
SHARE_IN_A_NAME = 0.18
SHARE_OF_BEST = 0.3
SIMILARITY = 0.5
# A small store makes every word look common, so it is taken to have this many notes more, about other things.
_UNSEEN_NOTES = 100
# A passage of so few words is about each of them, so one in common is no accident.
_FEW_WORDS = 12
_JUDGED_HITS, _JUDGED_PASSAGES = 5, 2


@functools.cache
def _small_talk_terms() -> frozenset[str]:
    return frozenset(analysis.terms(_SMALL_TALK))


def _without_chinese_small_talk(task: str, shortest: int) -> str:
    for phrase in () if task.isascii() else sorted(_SMALL_TALK_CHINESE.split(), key=len, reverse=True):
        task = task.replace(phrase, " ") if len(phrase) >= shortest else task
    return task


def is_small_talk(task: str) -> bool:
    task = _without_chinese_small_talk(analysis.fold(task), shortest=1)
    words = (term for term in analysis.terms(task) if not term.startswith(analysis.STOP) and term[0].isalnum())
    return all(term in _small_talk_terms() or analysis.only_stop_characters(term) for term in words)


def _topical(text: str) -> list[str]:
    return [term for term in analysis.terms(text) if term[0] != analysis.STOP and term not in _small_talk_terms()]


def _pairs(terms: list[str]) -> set[frozenset[str]]:
    return {frozenset(pair) for pair in itertools.pairwise(terms)}


class _Task:
    """What a passage must share with the task. A wordy prompt often has its point in one sentence, or one phrase."""

    def __init__(self, query: Query, total: int) -> None:
        task = _without_chinese_small_talk(query.text, shortest=2)  # One character may be part of any word.
        sentences = [_topical(sentence) for sentence in _SENTENCE_END.split(task)]
        self._sentences = list(map(set, sentences))
        self._pairs = {pair for terms in sentences for pair in _pairs(terms)}
        self._worth: dict[str, float] = {}
        notes = total + _UNSEEN_NOTES + 1
        for term in itertools.chain(*sentences):
            holders = query.notes.get(term, 0)
            rarity = math.log(notes / (max(holders, 1) + 0.5)) / math.log(notes / 1.5)
            # A Chinese word gives about two terms, and one that no note holds is often just a pair across two words.
            self._worth[term] = rarity / (1 if not analysis.unspaced(term) else 2 if holders else 8)

    def _sum(self, terms: Iterable[str]) -> float:
        return sum(self._worth[term] for term in sorted(terms))

    def about(self, names: str) -> bool:
        """A note's title, file name and tags say what it is about, so less of the task need be there."""
        found = self._sum(self._worth.keys() & _topical(names))
        return found > 0 and found >= SHARE_IN_A_NAME * self._sum(self._worth)

    def met_by(self, passage: str) -> bool:
        terms = _topical(passage)
        shared = self._worth.keys() & terms
        found = self._sum(shared)
        share = SHARE_OF_TASK if len(shared) > 1 or len(terms) <= _FEW_WORDS else SHARE_FOR_ONE_WORD
        if found >= ENOUGH or (found and found >= share * self._sum(self._worth)):
            return True
        return any(
            len(both := shared & sentence) > 1
            and self._sum(both) >= max(LEAST_FOR_A_SENTENCE, SHARE_OF_TASK * self._sum(sentence))
            for sentence in self._sentences
        ) or any(self._sum(pair) >= ENOUGH_SIDE_BY_SIDE for pair in self._pairs & _pairs(terms))


def good_matches(hits: list[Hit], query: Query, total: int) -> list[Hit]:
    """The hits worth showing: none unless one passage meets the task, and then those not far behind the best."""
    task, ranked = _Task(query, total), sorted(hits, key=lambda hit: -hit.match)

    def convincing(hit: Hit) -> bool:
        names = " ".join([hit.note.title, paths.stem(hit.note.path), *Note.of(hit.note.path, hit.text).tags])
        if hit.similarity >= SIMILARITY or task.about(names):
            return True
        head = f"{hit.note.title} {hit.text[slice(*hit.spans[0])]}"
        passages = [hit.text[slice(*hit.spans[number])] for _, number in hit.passages[:_JUDGED_PASSAGES] if number]
        return any(task.met_by(f"{head}\n{passage}") for passage in passages or [""])

    if not any(map(convincing, ranked[:_JUDGED_HITS])):
        return []
    return [hit for hit in hits if hit.match >= SHARE_OF_BEST * ranked[0].match]
