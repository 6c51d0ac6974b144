"""Mixes a note's keyword score with its nearness in meaning."""

from dataclasses import replace

from mem_universe.search import analysis
from mem_universe.search.embeddings import Nearness
from mem_universe.search.hits import Hit
from mem_universe.search.query import Query
from mem_universe.search.scoring import Passage

LEXICAL_SHARE = 0.6
LEAST_SIMILARITY = 0.25


def fuse(hits: list[Hit], near: Nearness, query: Query) -> list[Hit]:
    """Mix both scores, each as a share of its best."""
    best_lexical = max((hit.match for hit in hits), default=0) or 1
    in_chinese = analysis.language_of(query.text) == "zh"
    kept = []
    for hit in hits:
        lexical = hit.match / best_lexical
        match = near.of(hit.note.id)
        if match is None:  # Not embedded yet.
            kept.append(replace(hit, match=lexical))
        elif lexical or match.similarity >= LEAST_SIMILARITY:
            dense = max(match.score, 0) / near.top
            fused = LEXICAL_SHARE * lexical + (1 - LEXICAL_SHARE) * dense
            crossing = match.unspaced != in_chinese and match.similarity >= LEAST_SIMILARITY
            passages = hit.passages or [Passage(match.similarity, match.passage)]
            score = max(fused, dense) if crossing else fused
            kept.append(replace(hit, match=score, passages=passages, similarity=match.similarity))
    return kept
