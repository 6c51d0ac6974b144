"""One analyser for notes and queries. Any change here must raise the index's version."""

import functools
import re
import threading
from collections.abc import Callable

import Stemmer

from mem_universe.note import unicode
from mem_universe.search.irregular import BASE_FORMS
from mem_universe.search.stop_words import STOP_WORDS

STOP = "_"
_HAN = "\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Scripts that put no space between words, or, as Korean, none before a word's endings.
_UNSPACED = f"{_HAN}\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7af\u0e01-\u0e4e"
_LETTERS = f"[^\\W{_UNSPACED}]+"
_TOKEN = re.compile(
    f"[{_UNSPACED}]+|{_LETTERS}(?:[.'’-]{_LETTERS})*(?:(?:\\+\\+|#)(?![A-Za-z]))?|[\U0001f300-\U0001faff\u2600-\u27bf]"
)
_ASCII_TOKEN = re.compile(r"\w+(?:[.'-]\w+)*(?:(?:\+\+|#)(?![A-Za-z]))?", re.ASCII)  # The same, faster.
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HAS_HAN = re.compile(f"[{_HAN}]")
_JOINT = re.compile(
    r"[._+#-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d]{3})(?=\d)|(?<=\d)(?=[^\W\d]{2})"
)
_MAX_TERM = 64
_MAX_CACHED_WORD = 32
_MAX_CACHED_CHARACTERS = 30_000

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


class _Simplified(dict[int, str]):
    """Traditional to Simplified, by character: by phrase, a note and a shorter query could convert differently."""

    @functools.cached_property
    def _convert(self) -> Callable[[str], str]:
        import opencc

        return opencc.OpenCC("t2s").convert  # type: ignore[no-any-return]

    def __missing__(self, point: int) -> str:
        char = chr(point)
        simplified = self._convert(char)[:1] if _HAS_HAN.match(char) else char
        if len(self) < _MAX_CACHED_CHARACTERS:
            self[point] = simplified
        return simplified


_SIMPLIFIED = _Simplified()


def fold(text: str) -> str:
    """The text without differences of width, case, accent or Chinese script."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicode.normalize("NFKD", text.casefold()))
    return unicode.normalize("NFC", bare.lower()).replace("’", "'").translate(_SIMPLIFIED)


def unspaced(text: str) -> bool:
    return bool(_IS_UNSPACED.match(text))


def mostly_unspaced(text: str) -> bool:
    """Whether the text reads as Chinese, say, even with Latin names in it."""
    return not text.isascii() and len(_IS_UNSPACED.findall(text)) * 5 > len(re.findall("[A-Za-z]", text))


def words(text: str) -> list[str]:
    return _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(unicode.normalize("NFKC", text))


def terms(text: str) -> list[str]:
    """The text's index terms. A stop word starts with `STOP`."""
    found: list[str] = []
    for word in words(text):
        found += _run_terms(word) if word[0] > "\u0e00" and unspaced(word) else word_terms(word)
    return found


def _term(word: str) -> str:
    if word in STOP_WORDS:
        return STOP + word
    with _stemmer_lock:
        return str(_stemmer.stemWord(BASE_FORMS.get(word, word)[:_MAX_TERM]))


def word_terms(word: str) -> tuple[str, ...]:
    """The word itself and, for an identifier such as `getUserById` or `v1.2.3`, its parts."""
    # A word may be a megabyte of hex. Only short ones are cached, which bounds the cache in bytes.
    return _cached_word_terms(word) if len(word) <= _MAX_CACHED_WORD else _word_terms(word)


def _word_terms(word: str) -> tuple[str, ...]:
    word = re.sub("['’][sS]$|['’]", "", word).strip("_")
    parts = [fold(part) for part in _JOINT.split(word) if part]
    whole = "".join(fold(word).split())
    if not parts:
        return ()
    if len(parts) == 1 or word.endswith(("++", "#")):
        return (_term(whole),)
    version = [whole[1:_MAX_TERM]] if re.match(r"v\d", whole) else []
    return (_term(whole), *version, *map(_term, parts))


_cached_word_terms = functools.lru_cache(maxsize=30_000)(_word_terms)


def _run_terms(run: str) -> list[str]:
    """Bigrams find any word; jieba's words make real ones count for more."""
    run = run.translate(_SIMPLIFIED)
    found = [run[at : at + 2] for at in range(len(run) - 1)]
    words = [run] if len(run) == 1 else []
    if len(run) > 1 and _HAS_HAN.search(run):
        import rjieba  # Its dictionary takes 32 MB, which an English memory never pays.

        words = [word for word in rjieba.cut_for_search(run) if _HAS_HAN.match(word)]
    return [STOP + term if term in STOP_WORDS else term for term in found + words]


def characters(text: str) -> str:
    """Each distinct character of the unspaced scripts, so that a query of one character can find it inside a word."""
    return "" if text.isascii() else "".join(sorted(_IS_UNSPACED.findall("".join(set(text)))))


def only_stop_characters(term: str) -> bool:
    return unspaced(term) and all(char in STOP_WORDS for char in term)
