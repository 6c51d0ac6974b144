"""Finds near copies of a note by an index lookup, without comparing it with every other note.

A MinHash is the least hash of a text's pairs of neighbouring terms. Two texts have the same one about as often as
they share pairs. Two MinHashes make a band, which is indexed like a term: near copies share at least one of their ten
bands, and other notes almost never do.
"""

import zlib
from collections.abc import Sequence

import numpy as np

_PREFIX = "~"  # No word starts with it.
_BANDS = 10
_LEAST_TERMS = 3
_MOST_TERMS = 4000
# Multiplying by an odd number shuffles all 64-bit values, so each of these makes another hash function.
_MULTIPLIERS = np.array(
    [zlib.crc32(b"%d" % seed) << 32 | zlib.crc32(b"-%d" % seed) | 1 for seed in range(2 * _BANDS)], np.uint64
)


def bands(terms: Sequence[str]) -> list[str]:
    """The bands of a text with these terms; none if it is too short to have a copy."""
    if len(terms) < _LEAST_TERMS:
        return []
    term_hashes = np.fromiter(map(zlib.crc32, map(str.encode, terms[:_MOST_TERMS])), np.uint64)
    pair_hashes = (term_hashes[:-1] << np.uint64(31)) ^ term_hashes[1:]
    minhashes = (_MULTIPLIERS[:, None] * pair_hashes).min(axis=1)
    combined = minhashes[:_BANDS] ^ minhashes[_BANDS:]
    return [f"{_PREFIX}{band & 0xFF_FFFF_FFFF:x}" for band in combined.tolist()]


def bands_among(keys: str) -> list[str]:
    """The bands that end a document's `keys`."""
    return [key for key in keys.rsplit(maxsplit=_BANDS)[-_BANDS:] if key.startswith(_PREFIX)]
