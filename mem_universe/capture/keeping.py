"""What of a conversation is kept. Hooks and imports both go through here, before anything reaches the disk."""

import re
from collections.abc import Iterable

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
# A shorter private passage, such as "me", would be found all over an answer.
_SHORTEST_REPEAT = 4
# A model's reasoning, and the notes that it makes before a summary. One that is never closed is only a mention.
_REASONING = re.compile(r"\A\s*<(analysis|think|thinking)>.*?</\1>", re.DOTALL)
_SUMMARY_TAG = re.compile(r"</?summary>")
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f]")


class Keeper:
    """Each method gives "" or None where nothing is to be kept. `private` are passages that were marked earlier."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def turn(self, time: float, prompt: str, answer: str) -> Entry | None:
        """A whole turn. A prompt that is all private takes its answer along."""
        if is_all_private(prompt):
            return None
        asked = self.prompt(prompt)
        answered = self.answer(answer, was_asked=bool(asked), private=redaction.split_private(prompt)[1])
        return Entry(int(time), asked, answered) if asked or answered else None

    def prompt(self, prompt: str) -> str:
        """What a person typed, unless it is small talk."""
        typed = self.typed(prompt)
        return "" if everyday.is_all_small_talk(typed) else shorten(typed, MAX_PROMPT)

    def typed(self, prompt: str) -> str:
        """All that a person typed and did not mark as private, without secrets."""
        return self.clean(prompts.typed(redaction.split_private(prompt)[0]))

    def answer(self, answer: str, *, was_asked: bool, private: Iterable[str] = ()) -> str:
        """After "yes" or a client's own prompt, an answer may report real work, or be only a pleasantry."""
        text = shorten(self.clean(prompts.without_client_blocks(_REASONING.sub("", answer)), private), MAX_ANSWER)
        return text if was_asked or everyday.telling_words(text) >= _TELLING_WORDS else ""

    def summary(self, summary: str, private: Iterable[str] = ()) -> str:
        """The summary that a client made when it compacted."""
        text = _SUMMARY_TAG.sub("", _REASONING.sub("", summary))
        return shorten(self.clean(prompts.without_client_blocks(text), private), MAX_SUMMARY)

    def clean(self, text: str, private: Iterable[str] = ()) -> str:
        """Valid text without private passages, packs of ours and secrets. It is not shortened."""
        text = _TERMINAL_CODE.sub("", text.encode(errors="replace").decode())
        text = "\n".join(redaction.split_private(text)[0].splitlines())
        for passage in private:
            if len(passage) >= _SHORTEST_REPEAT:
                text = text.replace(passage, redaction.REDACTED)
        return redaction.redact(pack.without_packs(text), self._scanner).strip()


def is_all_private(prompt: str) -> bool:
    rest, private = redaction.split_private(prompt)
    return bool(private) and not prompts.typed(rest)
