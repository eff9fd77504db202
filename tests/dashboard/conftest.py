from contextlib import contextmanager
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Commands, program

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
# A stock Firefox has no command to emulate these.
UNEMULATED = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
expect.set_options(timeout=12_000)


@pytest.fixture(scope="package")
def launch():
    """Starts each browser once, when a test first asks for it."""
    with sync_playwright() as playwright:

        @cache
        def launching(name):
            if name == "firefox":
                # This channel drives a stock Firefox, through WebDriver BiDi.
                return playwright.firefox.launch(
                    channel="moz-firefox", executable_path=program("firefox-esr")
                )
            return playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE)

        yield launching


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    commands = Commands(tmp_path_factory.mktemp("service"))
    yield str(commands.serve()[1].base_url).rstrip("/")
    commands.stop()


@pytest.fixture
def visit(launch):
    """A page that must run no stray script, break no policy and load nothing from elsewhere."""

    @contextmanager
    def visiting(address, browser="chromium", **options):
        faults = []
        with launch(browser).new_context(base_url=address, **UNEMULATED, **options) as context:
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: faults.append(dialog))
            page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
            page.goto("/")
            yield page
        assert faults == []

    return visiting


@pytest.fixture
def page(visit, address):
    with visit(address) as page:
        yield page


@pytest.fixture(params=["chromium", "firefox"])
def each_browser(request, visit, address):
    with visit(address, request.param) as page:
        yield page
