"""Past conversations in, as journals: ChatGPT's and claude.ai's exports, and Claude Code's and Codex's transcripts."""

from mem_universe.transfer.conversations.importing import import_source

__all__ = ["import_source"]
