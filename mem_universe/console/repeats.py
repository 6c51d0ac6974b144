"""A form that is sent twice, by a double click or a reload, acts once and gets its first answer again."""

import hashlib
import threading
from collections.abc import Callable

from cachetools import TTLCache
from starlette.responses import Response

_SECONDS = 600
_MAX_BYTES = 2 * 1024 * 1024
_LOCKS = 64


class Repeats:
    """The answers lie in memory alone, since one may hold a new token."""

    def __init__(self) -> None:
        self._answers: TTLCache[bytes, Response] = TTLCache(
            _MAX_BYTES, _SECONDS, getsizeof=lambda answer: len(answer.body) + 1024
        )
        self._answers_lock = threading.Lock()
        # Copies of one form take the same lock, so that the second waits for the first one's answer.
        self._form_locks = [threading.Lock() for _ in range(_LOCKS)]

    def once(self, form: object, act: Callable[[], Response]) -> Response:
        """`form` has all that was sent and by whom, with the random `once` field that each page gives its forms."""
        key = hashlib.sha256(ascii(form).encode()).digest()
        with self._form_locks[key[0] % _LOCKS]:
            with self._answers_lock:
                answer = self._answers.get(key)
            if answer is None:
                answer = act()
                if answer.status_code < 400:  # A refusal changed nothing, and its cause may have passed.
                    with self._answers_lock:
                        self._answers[key] = answer
            return answer
