"""Mixes each note's keyword score with its nearness in meaning."""

from dataclasses import replace

from mem_universe.search.hits import Hit
from mem_universe.search.vectors import Nearness

KEYWORD_SHARE = 0.35
# A note that shares no word with the query must be at least this near.
LEAST_SIMILARITY = 0.3
# Where no note is this near, meaning does not get its full share. A search for an error code is then led by keywords.
CONVINCING_SIMILARITY = 0.5


def fuse(hits: list[Hit], nearness: Nearness) -> list[Hit]:
    """The hits with `match` from 0 to 1. Each of the two scores counts as a share of the best of its kind."""
    best_similarity = max([*nearness.nearest(1).values(), CONVINCING_SIMILARITY])
    best_by_keyword = max((hit.match for hit in hits), default=0) or 1
    matches = nearness.matches([hit.note.id for hit in hits])
    fused = []
    for hit in hits:
        by_keyword = hit.match / best_by_keyword
        if hit.note.id not in matches:  # It is not embedded yet.
            fused.append(replace(hit, match=by_keyword))
            continue
        similarity, passage = matches[hit.note.id]
        if by_keyword or hit.phrases or similarity >= LEAST_SIMILARITY:
            by_meaning = max(similarity, 0) / best_similarity
            fused.append(
                replace(
                    hit,
                    match=KEYWORD_SHARE * by_keyword + (1 - KEYWORD_SHARE) * by_meaning,
                    passages=hit.passages or [passage],
                    similarity=similarity,
                    by_meaning_alone=not hit.passages,
                )
            )
    return fused
