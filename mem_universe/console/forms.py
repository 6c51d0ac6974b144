"""Reading a form, at a cost that is bounded by who sends it."""

from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from starlette.requests import Request

from mem_universe.errors import Invalid

MAX_SIGN_IN = 32 * 1024
# Enough to show most texts again to an owner whose session has ended, so that they are not lost.
MAX_WITHOUT_RIGHTS = 256 * 1024
MAX_FORM = 24 * 1024 * 1024
_MAX_FIELDS = 50_000
_PIECE = 64 * 1024


async def read(request: Request, limit: int) -> bytes | None:
    """A request's body, or None if it is over the limit. The rest of it is then never held."""
    declared = request.headers.get("content-length", "").lstrip("0")
    if declared.isdecimal() and int(declared) > limit:
        return None
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            return None
    return bytes(body)


def parse(body: bytes) -> dict[str, str]:
    """The fields of a URL-encoded form."""
    if body.count(b"&") >= _MAX_FIELDS:
        raise Invalid(f"the form has over {_MAX_FIELDS:,} fields. Send it from the console's own page.")
    fields = (field.partition(b"=") for field in body.split(b"&") if field)
    try:
        return {_unquoted(name): _unquoted(value) for name, _, value in fields}
    except UnicodeDecodeError:
        raise Invalid("the form is not URL-encoded UTF-8. Send it from the console's own page.") from None


def _unquoted(value: bytes) -> str:
    """In pieces: unquoting makes an object of each `%41`, and so takes 80 times the memory of what it is given."""
    return b"".join(map(unquote_to_bytes, _pieces(value.replace(b"+", b" ")))).decode()


def _pieces(value: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(value):
        end = value.find(b"%", start + _PIECE)  # A cut before a `%` splits no escape.
        end = len(value) if end < 0 else end
        yield value[start:end]
        start = end
