"""What a guest sees: an invitation, and then their token. The secret in the address is their only credential."""

from starlette.responses import Response

from mem_universe.access.terms import Terms
from mem_universe.clients.catalog import CLIENTS
from mem_universe.clients.setup_text import RECALL_FIRST, setup_parts
from mem_universe.console.visit import Visit


def show(visit: Visit) -> Response:
    """The offer, or what became of it. This changes nothing, since chat programs open links to preview them."""
    invitation = visit.memory.tokens.invitation(visit.request.path_params["secret"])
    if not invitation:
        return visit.render("invitation", 404, state="unknown")
    status = 200 if invitation.state == "waiting" else 410
    return visit.render("invitation", status, state=invitation.state, invitation=invitation)


def accept(visit: Visit) -> Response:
    """Make the token, and show it in this one reply."""
    tokens, secret = visit.memory.tokens, visit.request.path_params["secret"]
    token, invitation = tokens.accept(secret), tokens.invitation(secret)
    if not token or not invitation:
        return show(visit)
    line = _instructions(invitation.terms)
    setups = [(client, setup_parts(name, visit.base_url, token, line)) for name, client in CLIENTS.items()]
    return visit.render("invitation", state="accepted", invitation=invitation, token=token, setups=setups)


def _instructions(terms: Terms) -> str:
    """The standing instructions for the guest's agent, which would otherwise write where it may not."""
    folders = ", ".join(f"`{scope}`" for scope in terms.scopes) if not terms.unscoped else ""
    if terms.role == "read":
        notes = f"the notes in {folders}" if folders else "notes"
        return f"The `mem` server has {notes}, to read only. Call its `recall` (or `search`) tool before each task."
    return f"{RECALL_FIRST} Write only in {folders}." if folders else RECALL_FIRST
