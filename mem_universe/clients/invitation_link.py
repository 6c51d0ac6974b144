"""The link that a guest is sent."""

from mem_universe.clients.remote import is_loopback


def invitation_link(base_url: str, secret: str) -> str:
    return f"{base_url}/ui/invitation/{secret}"


def link_warnings(base_url: str) -> list[str]:
    """A warning if a guest elsewhere could not open a link to this address."""
    if not is_loopback(base_url):
        return []
    return ["this link opens only on the server's own machine. For a guest elsewhere, set MEM_PUBLIC_URL."]
