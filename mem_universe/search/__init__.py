"""Text analysis, the index and ranking. It knows paths and texts, and nothing of git or callers."""

from mem_universe.search.embeddings import Embeddings
from mem_universe.search.filters import Filter
from mem_universe.search.index import Index, NoteRow, Queued
from mem_universe.search.searcher import Hit, Searcher

__all__ = ["Embeddings", "Filter", "Hit", "Index", "NoteRow", "Queued", "Searcher"]
