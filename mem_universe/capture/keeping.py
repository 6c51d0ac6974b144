"""What of a conversation is kept. Hooks and imports both go through here, before anything reaches the disk."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mem_universe.note import redaction
from mem_universe.note.secrets import Scanner
from mem_universe.recall import everyday, pack, prompts
from mem_universe.recall.shortening import shorten

# In bytes.
MAX_PROMPT = 1500
MAX_ANSWER = 4000
MAX_SUMMARY = 8000
# An answer to small talk, or to a prompt that no person typed, is kept if so many of its words are not everyday ones.
_TELLING_WORDS = 3
_LONGEST_WITHHELD = 500  # Characters.
# A model's reasoning, and the notes that it makes before a summary. One that is never closed is only a mention.
_REASONING = re.compile(r"\A\s*<(analysis|think|thinking)>.*?</\1>", re.DOTALL)
_SUMMARY_TAG = re.compile(r"</?summary>")
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f]")


class Prompt(NamedTuple):
    """`typed` is all that a person typed, without private passages and secrets. `kept` is short, and no small talk.

    `is_private` says that all of it was marked so.
    """

    typed: str
    kept: str
    is_private: bool


def clean(text: str, scanner: Scanner) -> str:
    """Valid text without private passages, packs of ours and secrets. It is not shortened."""
    return _split(text, scanner, ())[0]


class Keeper:
    """Is given one conversation's texts in their order, and gives back what is kept of each, or "".

    It remembers what it took out of the prompts, since a later text may repeat that.
    """

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._withheld: list[str] = []
        self.had_private = False  # Whether anything was marked as private.
        self._in_private_turn = self._had_private_turn = False

    def prompt(self, prompt: str) -> Prompt:
        rest, private = redaction.split_private(prompt)
        public = prompts.typed(rest)
        typed, secrets = _split(public, self._scanner, self._withheld)
        pieces = [piece for passage in private for piece in redaction.repeatable(passage)][: redaction.MAX_REPEATS]
        new = (piece for piece in (*pieces, *secrets) if len(piece) <= _LONGEST_WITHHELD)
        self._withheld = list(dict.fromkeys([*self._withheld, *new]))[-redaction.MAX_REPEATS :]
        self.had_private |= bool(private)

        kept = "" if everyday.is_all_small_talk(typed) else shorten(typed, MAX_PROMPT)
        is_private = bool(private) and not public
        if is_private:
            self.begin_private_turn()
        elif kept:
            self._in_private_turn = False
        return Prompt(typed, kept, is_private)

    def begin_private_turn(self) -> None:
        """It lasts until the next prompt that is kept, since an agent may answer more than once."""
        self._in_private_turn = self._had_private_turn = True

    def answer(self, answer: str, *, was_asked: bool) -> str:
        """After "yes" or a client's own prompt, an answer may report real work, or be only a pleasantry."""
        text = "" if self._in_private_turn else self._said(_REASONING.sub("", answer), MAX_ANSWER)
        return text if was_asked or everyday.telling_words(text) >= _TELLING_WORDS else ""

    def summary(self, summary: str) -> str:
        """The summary that a client made when it compacted. It retells every turn, a private one too."""
        text = "" if self._had_private_turn else _SUMMARY_TAG.sub("", _REASONING.sub("", summary))
        return self._said(text, MAX_SUMMARY)

    def _said(self, text: str, limit: int) -> str:
        return shorten(_split(prompts.without_client_blocks(text), self._scanner, self._withheld)[0], limit)


def _split(text: str, scanner: Scanner, withheld: Iterable[str]) -> tuple[str, list[str]]:
    """The clean text, and the secrets that it had."""
    text = _TERMINAL_CODE.sub("", text.encode(errors="replace").decode())
    text = "\n".join(redaction.split_private(text)[0].splitlines())
    # Secrets go first: with a piece of it replaced, the rest of one would not be recognised.
    text, secrets = redaction.split_secrets(pack.without_packs(text), scanner)
    return redaction.without_repeats(text, withheld).strip(), secrets
