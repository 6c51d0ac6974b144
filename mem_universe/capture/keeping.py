"""What of a conversation is kept. Hooks and imports both go through here, before anything reaches the disk."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mem_universe.note import redaction
from mem_universe.note.journal import Entry
from mem_universe.note.secrets import Scanner
from mem_universe.recall import everyday, pack, prompts
from mem_universe.recall.shortening import shorten

# In bytes.
MAX_PROMPT = 1500
MAX_ANSWER = 4000
MAX_SUMMARY = 8000
# An answer to small talk, or to a prompt that no person typed, is kept if so many of its words are not everyday ones.
_TELLING_WORDS = 3
# A model's reasoning, and the notes that it makes before a summary. One that is never closed is only a mention.
_REASONING = re.compile(r"\A\s*<(analysis|think|thinking)>.*?</\1>", re.DOTALL)
_SUMMARY_TAG = re.compile(r"</?summary>")
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f]")


class Prompt(NamedTuple):
    """`typed` is all that a person typed, without private passages and secrets. `kept` is short, and no small talk.

    `withheld` has what was taken out, since an answer may repeat it. `is_private` says that all of it was marked so.
    """

    typed: str
    kept: str
    withheld: list[str]
    is_private: bool


class Keeper:
    """Each method gives "" or None where nothing is to be kept. `withheld` is that of earlier prompts."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def turn(self, time: float, prompt: str, answer: str) -> Entry | None:
        """A whole turn. A prompt that is all private takes its answer along."""
        asked = self.prompt(prompt)
        if asked.is_private:
            return None
        answered = self.answer(answer, was_asked=bool(asked.kept), withheld=asked.withheld)
        return Entry(int(time), asked.kept, answered) if asked.kept or answered else None

    def prompt(self, prompt: str, withheld: Iterable[str] = ()) -> Prompt:
        rest, private = redaction.split_private(prompt)
        public = prompts.typed(rest)
        typed, secrets = self._split(public, withheld)
        pieces = [piece for passage in private for piece in redaction.repeatable(passage)][: redaction.MAX_REPEATS]
        kept = "" if everyday.is_all_small_talk(typed) else shorten(typed, MAX_PROMPT)
        return Prompt(typed, kept, pieces + secrets, is_private=bool(private) and not public)

    def answer(self, answer: str, *, was_asked: bool, withheld: Iterable[str] = ()) -> str:
        """After "yes" or a client's own prompt, an answer may report real work, or be only a pleasantry."""
        said = prompts.without_client_blocks(_REASONING.sub("", answer))
        text = shorten(self.clean(said, withheld), MAX_ANSWER)
        return text if was_asked or everyday.telling_words(text) >= _TELLING_WORDS else ""

    def summary(self, summary: str, withheld: Iterable[str] = ()) -> str:
        """The summary that a client made when it compacted."""
        text = _SUMMARY_TAG.sub("", _REASONING.sub("", summary))
        return shorten(self.clean(prompts.without_client_blocks(text), withheld), MAX_SUMMARY)

    def clean(self, text: str, withheld: Iterable[str] = ()) -> str:
        """Valid text without private passages, packs of ours and secrets. It is not shortened."""
        return self._split(text, withheld)[0]

    def _split(self, text: str, withheld: Iterable[str]) -> tuple[str, list[str]]:
        """The clean text, and the secrets that it had."""
        text = _TERMINAL_CODE.sub("", text.encode(errors="replace").decode())
        text = "\n".join(redaction.split_private(text)[0].splitlines())
        # Secrets go first: with a piece of it replaced, the rest of one would not be recognised.
        text, secrets = redaction.split_secrets(pack.without_packs(text), self._scanner)
        return redaction.without_repeats(text, withheld).strip(), secrets
