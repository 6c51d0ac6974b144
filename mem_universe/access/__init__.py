"""Who is calling, and what they may do."""

from mem_universe.access.caller import OWNER, ROLES, Caller
from mem_universe.access.rate_limit import RateLimit
from mem_universe.access.secret import digest, new_token
from mem_universe.access.signed_tokens import TokenSigner
from mem_universe.access.tokens import Tokens

__all__ = ["OWNER", "ROLES", "Caller", "RateLimit", "TokenSigner", "Tokens", "digest", "new_token"]
