"""Marks in a text what a query matched, by the search's own idea of a word."""

import itertools
import re

from markupsafe import Markup, escape

from mem_universe.search import analysis

_WORD = re.compile(r"[^\W_]+(?:\+\+|#)?")
_LEAST_PREFIX = 3


class Highlighter:
    def __init__(self, query: str, *, exact: bool = False) -> None:
        terms = set() if exact else set(analysis.terms(query))
        self._terms = {term for term in terms if not term.startswith(analysis.STOP)} or terms
        self._starts = tuple(term for term in self._terms if len(term) >= _LEAST_PREFIX)
        unspaced = [bare for term in self._terms if not (bare := term.lstrip(analysis.STOP))[:1].isalnum()]
        unspaced += [bare for term in self._terms if analysis.unspaced(bare := term.lstrip(analysis.STOP))]
        self._pieces = [piece for piece in (unspaced if terms else [_folded(query.strip())]) if piece]

    def __call__(self, content: str) -> Markup:
        folded, marked = _folded(content), [False] * len(content)
        spans = [found.span() for piece in self._pieces for found in re.finditer(re.escape(piece), folded)]
        spaced = "".join(" " if analysis.unspaced(char) else char for char in content)
        spans += [word.span() for word in _WORD.finditer(spaced) if self._matches(word[0])]
        for start, end in spans:
            marked[start:end] = [True] * (end - start)
        runs = itertools.groupby(zip(content, marked, strict=True), key=lambda pair: pair[1])
        pieces = (("".join(char for char, _ in run), hit) for hit, run in runs)
        return Markup().join(Markup("<mark>{}</mark>").format(run) if hit else escape(run) for run, hit in pieces)

    def _matches(self, word: str) -> bool:
        return not self._terms.isdisjoint(analysis.terms(word)) or analysis.fold(word).startswith(self._starts)


def _folded(content: str) -> str:
    """Folded character by character, so that places in it are places in the text."""
    return "".join(analysis.fold(char)[:1] or char for char in content)
