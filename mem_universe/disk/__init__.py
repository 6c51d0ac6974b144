"""Files that survive a crash, locks, and the SQLite caches. It knows nothing of notes or git."""

from mem_universe.disk.files import Staging, remove, sync, temporary_name, write_file
from mem_universe.disk.lock import Lock, LockTimeout
from mem_universe.disk.state_file import StateFile

__all__ = ["Lock", "LockTimeout", "Staging", "StateFile", "remove", "sync", "temporary_name", "write_file"]
