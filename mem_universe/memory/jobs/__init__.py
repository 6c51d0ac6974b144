"""What a server does in the background. To add a job, write a `Job` and list it in `JOBS`."""

import time

from mem_universe.memory.home import Home
from mem_universe.memory.jobs.counting import SaveUsage
from mem_universe.memory.jobs.dictionary import CompileDictionary
from mem_universe.memory.jobs.embedding import Embedding
from mem_universe.memory.jobs.hand_edits import WatchWorkingCopy
from mem_universe.memory.jobs.indexing import Indexing, IndexingHistory
from mem_universe.memory.jobs.job import Job
from mem_universe.memory.jobs.notifying import Notifying
from mem_universe.memory.jobs.repository import Packing, UpdateGitIndex, WatchBranch
from mem_universe.memory.jobs.syncing import Syncing

# At a stop they finish in this order, so the last edits by hand are committed before the last push.
JOBS: list[type[Job]] = [
    WatchWorkingCopy,
    WatchBranch,
    UpdateGitIndex,
    Indexing,
    IndexingHistory,
    CompileDictionary,
    Embedding,
    SaveUsage,
    Packing,
    Syncing,
    Notifying,
]
_STOP_SECONDS = 1.5


class Jobs:
    """Starts the jobs that a home needs."""

    def __init__(self, home: Home) -> None:
        self._jobs = [kind(home) for kind in JOBS if kind.needed(home)]
        for job in self._jobs:
            home.events.subscribe(job.on_branch_moved)
        for job in self._jobs:
            job.start()

    def wait_until_ready(self, deadline: float) -> None:
        for job in self._jobs:
            job.wait_until_ready(max(deadline - time.monotonic(), 0))

    def stop(self) -> None:
        for job in self._jobs:
            job.interrupt()
        deadline = time.monotonic() + _STOP_SECONDS
        for job in self._jobs:
            job.join(max(deadline - time.monotonic(), 0))
        for job in self._jobs:
            job.finish()
