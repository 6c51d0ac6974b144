"""Unicode normalisation in linear time."""

import re
import unicodedata
from typing import Literal

# 256 characters, and then on to the next ASCII character or Chinese ideograph, if one comes soon. Those two never
# combine with what stands before them, so a cut there changes nothing.
_PIECE = re.compile(r".{1,256}[^\x00-\x7f\u4e00-\u9fff]{0,256}", re.DOTALL)


def normalize(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """As `unicodedata.normalize`, which sorts a run of combining marks in quadratic time, and so gets short pieces."""
    if len(text) <= 256 or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _PIECE.findall(text))
