import httpx2
from bs4 import BeautifulSoup

from tests.support import TOKEN


def press(page, name, role="button", within=None):
    with page.expect_navigation():
        (within or page).get_by_role(role, name=name, exact=True).first.click()


class Reader:
    """A signed-in session without a browser. Its pages are parsed, for `select` and `select_one`."""

    def __init__(self, daemon, token=TOKEN):
        self.http = httpx2.Client(base_url=f"{daemon.url}/ui/", trust_env=False, follow_redirects=True, timeout=60)
        csrf = self.get("sign-in").select_one("[name=csrf]")["value"]
        self.http.post("sign-in", data={"token": token, "csrf": csrf}).raise_for_status()

    def get(self, address, **query):
        """The page at an address below `/ui/`, or at one that a link on a page gave."""
        response = self.http.get(address.removeprefix("/ui/"), params=query or None)
        return BeautifulSoup(response.raise_for_status().text, "html.parser")


def texts(within, selector):
    """The text of each element that matches, with white space as a browser would show it."""
    return [" ".join(element.get_text().split()) for element in within.select(selector)]
