"""The parts of one home, wired together, and their state as one record."""

import contextlib
import logging
import shutil
import time
from collections.abc import Callable, Iterator

from mem_universe.access import Caller, Tokens
from mem_universe.errors import MemError, Unavailable
from mem_universe.memory.indexer import Indexer
from mem_universe.memory.mounts import Mounts
from mem_universe.memory.view import Json, View
from mem_universe.note import paths
from mem_universe.note.secrets import Scanner
from mem_universe.note.text import count
from mem_universe.search import Embeddings, Index, Searcher
from mem_universe.settings import Settings, reveal
from mem_universe.store import HandEdits, History, Remote, Signer, Store, Sync
from mem_universe.store.repository import Repository

log = logging.getLogger(__name__)

# Called with what is being done, how much is done, and how much there is.
Progress = Callable[[str, int, int], None]


class Home:
    def __init__(self, settings: Settings) -> None:
        if not shutil.which("git"):
            raise Unavailable("the git program is not on PATH. Install git.")
        self.settings = settings
        self.tokens = Tokens(settings.state_dir, reveal(settings.memory_token), reveal(settings.memory_read_token))
        self.signer = Signer(settings.state_dir)
        url, token = reveal(settings.mem_store_remote), reveal(settings.mem_store_token)
        remote = Remote(url, settings.state_dir, token, settings.mem_store_ssh_key) if url else None
        try:
            settings.mem_home.mkdir(mode=0o700, parents=True, exist_ok=True)
            repository = Repository(settings.store_dir, settings.mem_store_branch, branch_from_remote=bool(remote))
        except OSError as error:
            raise Unavailable(
                f"{error.filename} cannot be used ({error.strerror}). Check MEM_HOME and MEM_STORE_DIR."
            ) from None
        self.store = Store(repository, self.signer.sign)
        self.scanner = Scanner(
            lambda: self.tokens.values() + (remote.secrets() if remote else []), enabled=settings.mem_secrets != "off"
        )
        self.hand = HandEdits(self.store, self.scanner.find)
        self.sync = Sync(self.store, self.hand, remote) if remote else None
        self.history = History(self.store, settings.cache_dir)
        self.index = Index(settings.cache_dir)
        self.embeddings = (
            Embeddings(self.index, settings.cache_dir, settings.mem_semantic_model) if settings.mem_semantic else None
        )
        self.searcher = Searcher(self.index, self.embeddings)
        self.mounts = Mounts(settings)
        self.indexer = Indexer(self.store, self.history, self.index, self.mounts)
        self.blocked: str | None = None

    def view(self, caller: Caller) -> View:
        return View(caller, self.store.snapshot(), self.mounts, self.store.worktree)

    def recover(self) -> None:
        """Finish what a crash cut short. Where the store cannot be written, reads go on."""
        with self._noting_trouble():
            with self.store.changing():
                for layer in paths.LAYERS:
                    with contextlib.suppress(FileExistsError):
                        (self.store.folder / layer).mkdir()
            self.store.update_git_index()

    def take_in_edits(self) -> None:
        """Commit what the owner changed by hand, and look at the mounts again."""
        self.mounts.scan()
        with self._noting_trouble():
            self.hand.commit_all()

    @contextlib.contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
            self.blocked = None
        except MemError as error:
            if error.message != self.blocked:
                log.warning("Changes wait: %s", error.message)
            self.blocked = error.message

    def index_everything(self, progress: Progress, *, meaning: bool = True) -> None:
        self.indexer.follow()
        steps = [("Indexing", self.indexer.pending, self.indexer.drain)]
        if meaning and (model := self.embeddings) and model.load():
            steps.append(("Embedding", lambda: model.pending(in_this_process=True), model.step))
        for label, pending, step in steps:
            done, total = 0, pending()
            while taken := step():
                done += taken
                progress(label, done, max(total, done))

    def sync_state(self) -> Json:
        return self.sync.state() if self.sync else {"state": "local", "error": None}

    def status(self, *, serving: bool) -> Json:
        """`serving` says whether this process keeps the vectors, or must go by what another has recorded."""
        pending = self.indexer.refresh(drain=False)
        semantic: Json = {"state": "off", "error": None}
        if self.embeddings:
            pending += self.embeddings.pending(in_this_process=serving)
            semantic = {"state": "failing" if self.embeddings.error else "on", "error": self.embeddings.error}
        sql = "SELECT count(*) FROM (SELECT path FROM notes UNION SELECT path FROM queue) WHERE path >= 'personal/'"
        conflicts = [
            {"path": change.path, "commit": change.other} for change in self.history.open_conflicts(wait=not pending)
        ]
        return {
            "notes": self.index.select(sql)[0][0],
            "index": {"pending": pending, "semantic": semantic},
            "sync": self.sync_state() | {"ahead": self.sync.ahead() if self.sync else 0, "conflicts": conflicts},
            "held": [
                {"path": path.encode(errors="replace").decode(), "reason": reason}
                for path, reason in self.hand.held.items()
            ],
            "inbox": sum(1 for _ in self.store.snapshot().children(paths.INBOX)),
            "warnings": self.warnings(),
        }

    def warnings(self) -> list[str]:
        found = [f"Changes wait: {reason}" for reason in [self.store.repository.busy() or self.blocked] if reason]
        found += [
            f"The mount {name} is missing: {self.mounts.folders[name]} cannot be read." for name in self.mounts.missing
        ]
        if outside := self.mounts.outside_layers():
            found.append(
                f"{count(outside, 'note')} in the store outside shared/ and personal/: read-only, at mounts/store/. "
                "Move them into either folder to let agents change them."
            )
        return found

    def close(self) -> None:
        deadline = time.monotonic() + 2
        with contextlib.suppress(MemError):
            while self.store.git_index_lags() and time.monotonic() < deadline:
                self.store.update_git_index()
        for cache in (self.index.db, self.history.db, *([self.embeddings.cache] if self.embeddings else [])):
            cache.close()
        self.store.objects.forget_packs()
