"""The tools, apart from any transport: MCP and the command line call the same table."""

# Importing these fills the table, in the order in which agents are shown the tools.
from mem_universe.tools import reading, changing, skill_tools  # noqa: F401, I001
from mem_universe.tools.instructions import INSTRUCTIONS
from mem_universe.tools.table import TOOLS, Call

__all__ = ["INSTRUCTIONS", "TOOLS", "Call"]
