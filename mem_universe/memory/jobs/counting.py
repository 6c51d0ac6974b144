"""Saves the counts of use, so that no read has to."""

from mem_universe.memory.events import BranchMoved
from mem_universe.memory.home import Home
from mem_universe.memory.jobs.job import Job

# A burst of reads or of commits shares one transaction.
_DELAY_SECONDS = 0.2
_IDLE_SECONDS = 3600


class SaveUsage(Job):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        home.usage.on_use = lambda: self.wake(within=_DELAY_SECONDS)

    def on_branch_moved(self, event: BranchMoved) -> None:
        self.wake(within=_DELAY_SECONDS)  # A note may have moved, and its ratings go with it.

    def work(self) -> float:
        self.home.usage.save()
        return _IDLE_SECONDS
