from hypothesis import given
from hypothesis import strategies as st

from mem_universe.console.textarea import restored, shown

TEXTS = st.builds(str.__add__, st.sampled_from(["", "\ufeff"]), st.text("ab中 \r\n\0", max_size=30))


def sent(text):
    """A browser submits every line end as CRLF."""
    return text.replace("\n", "\r\n")


@given(TEXTS)
def test_a_text_that_was_not_touched_comes_back_byte_for_byte(original):
    assert restored(original, sent(shown(original))) == original


@given(TEXTS, st.text("ab中 \n", max_size=30))
def test_what_is_stored_shows_as_what_was_typed(original, typed):
    assert shown(restored(original, sent(typed))) == typed
