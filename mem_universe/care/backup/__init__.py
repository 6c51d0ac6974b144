"""Checking a store, and copying it to one file and back."""

from mem_universe.care.backup.create import create
from mem_universe.care.backup.report import Report
from mem_universe.care.backup.restore import restore
from mem_universe.care.backup.signatures import Trust
from mem_universe.care.backup.verify import verify_backup, verify_store

__all__ = ["Report", "Trust", "create", "restore", "verify_backup", "verify_store"]
