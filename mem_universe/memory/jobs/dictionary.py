"""The job that has the dictionary ready before a search needs it."""

from mem_universe.memory.home import Home
from mem_universe.memory.jobs.job import Job

_CHECK_SECONDS = 5


class CompileDictionary(Job):
    """A store in one language needs no dictionary, unless a query in the other comes, which then compiles it."""

    @classmethod
    def needed(cls, home: Home) -> bool:
        return home.translator is not None

    def work(self) -> float:
        assert self.home.translator
        if self.home.index.is_bilingual():
            self.home.translator.dictionary.compile()
        return _CHECK_SECONDS
