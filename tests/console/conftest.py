import pytest
from playwright.sync_api import sync_playwright

from tests.console.support import Reader
from tests.server.clients import running
from tests.support import TOKEN, chromium


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory) as started:
        yield started


@pytest.fixture(scope="module")
def reader(daemon):
    return Reader(daemon)


@pytest.fixture(scope="module")
def scout(daemon):
    """An agent whose changes wait in the inbox."""
    return daemon.client(daemon.tokens.create("scout", "propose", []))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture
def sign_in(browser, daemon):
    """`sign_in(token)` gives a page in a browser profile of its own. It agrees to every confirmation."""
    contexts, faults = [], []

    def opener(token=TOKEN, at="", server=daemon, **options):
        contexts.append(browser.new_context(base_url=f"{server.url}/ui/", **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: (dialog.type == "alert" and faults.append(dialog.message), dialog.accept()))
        page.goto(at)
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page

    yield opener
    for context in contexts:
        context.close()
    assert not faults
