"""The first stage of a search: picks the notes that are worth scoring passage by passage."""

import json

import numpy as np

from mem_universe.search import scoring
from mem_universe.search.collection import Collection, Ids, Postings
from mem_universe.search.filters import Filter
from mem_universe.search.query import TermGroup

# How many index entries the first stage walks at first. Commoner words than that allows count only in the second.
POSTINGS = 2000


def rarest(groups: list[TermGroup], postings: Postings) -> list[TermGroup]:
    """The rarest groups, as many as can be walked cheaply however large the store is. Always at least one."""
    sizes = [sum(postings.frequencies(group.terms).values()) for group in groups]
    chosen: list[TermGroup] = []
    walked = 0
    for size, group in sorted(zip(sizes, groups, strict=True), key=lambda pair: pair[0]):
        walked += size
        if chosen and walked > POSTINGS:
            break
        chosen.append(group)
    return chosen


def ranked(groups: list[TermGroup], collection: Collection, postings: Postings) -> Ids:
    """The ids of all notes with any of these terms, by their BM25 as whole notes. Among equals, the newest first."""
    entries = [(term, number, share) for number, group in enumerate(groups) for term, share in group.terms.items()]
    if not entries:
        return np.zeros(0, np.int64)
    terms, group_numbers, shares = zip(*entries, strict=True)
    found = postings.occurrences(terms)
    found_groups, found_shares = np.take(group_numbers, found.terms), np.take(shares, found.terms)

    # Occurrences are added up for each pair of a note and a group, which is packed into one number to be told apart.
    pairs, pair_of_occurrence = np.unique(found.ids * len(groups) + found_groups, return_inverse=True)
    pair_notes, pair_groups = np.divmod(pairs, len(groups))
    in_heads = np.bincount(pair_of_occurrence, found_shares * found.in_head).astype(np.float64)
    in_bodies = np.bincount(pair_of_occurrence, found_shares * ~found.in_head).astype(np.float64)
    pair_scores = scoring.estimate(in_heads, in_bodies, collection.lengths[pair_notes], collection.totals)
    pair_scores *= np.take([group.weight for group in groups], pair_groups)

    ids, note_of_pair = np.unique(pair_notes, return_inverse=True)
    scores = np.bincount(note_of_pair, pair_scores)
    return ids[np.argsort(scores, kind="stable")[::-1]]


def passing(ids: Ids, collection: Collection, where: Filter, wanted: int, *, in_a_project: bool = False) -> list[int]:
    """The first `wanted` of these notes that pass the filter."""
    test, values = where.sql()
    test += " AND n.project != ''" if in_a_project else ""
    if not test:
        return list(ids[:wanted].tolist())
    sql = f"SELECT n.id FROM json_each(?) j CROSS JOIN notes n ON n.id = j.value WHERE 1 {test} LIMIT ?"
    return [row[0] for row in collection.db.execute(sql, [json.dumps(ids.tolist()), *values, wanted])]
