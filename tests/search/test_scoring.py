from hypothesis import given
from hypothesis import strategies as st

from mem_universe.search import scoring

# Some are parts of others, which must not count.
TERMS = st.sampled_from(["a", "ab", "b", "_a", "a.b", "猫", "猫狗"])


@given(st.lists(st.lists(TERMS, max_size=6), min_size=1, max_size=5), st.lists(TERMS, min_size=1, max_size=4))
def test_both_ways_to_find_terms_give_every_occurrence(lines, sought):
    expected = sorted(
        (row, position)
        for row, line in enumerate(lines)
        for word in line
        for position, term in enumerate(sought)
        if term == word
    )
    text, encoded = "\n".join(map(" ".join, lines)).encode(), [term.encode() for term in sought]
    for find in (scoring._by_seeking, scoring._by_splitting):
        assert sorted(zip(*find(text, encoded), strict=True)) == expected
