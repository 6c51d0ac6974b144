"""The job that compiles the dictionary, so that no search has to."""

from mem_universe.memory.home import Home
from mem_universe.memory.jobs.job import Job

_CHECK_SECONDS = 1


class CompileDictionary(Job):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        assert home.translator
        self._dictionary = home.translator.dictionary
        self._dictionary.compiled_by_a_job = True

    @classmethod
    def needed(cls, home: Home) -> bool:
        return home.translator is not None

    def work(self) -> float:
        if self.home.dictionary_is_pending():
            self._dictionary.compile()
        return _CHECK_SECONDS
