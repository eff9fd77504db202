from contextlib import contextmanager

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Commands, program

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE)


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    commands = Commands(tmp_path_factory.mktemp("service"))
    commands.address = str(commands.serve()[1].base_url).rstrip("/")
    yield commands
    commands.stop()


@pytest.fixture
def address(running, monkeypatch):
    """The service that the tests share. `visit` signs in to it, and a `bootfit.Client` finds its key."""
    monkeypatch.setenv("BOOTFIT_HOME", str(running.settings["home"]))
    return running.address


@pytest.fixture
def visit(browser, running):
    """A page that must run no stray script, break no policy and load nothing from elsewhere."""

    @contextmanager
    def visiting(address, **options):
        faults = []
        with browser.new_context(base_url=address, **options) as context:
            if address == running.address:
                context.request.post("/sign-in", form={"key": running.key})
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


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    for sheet, heading in ((book.active, "first"), (book.create_sheet("<b>2nd"), "second")):
        for row in ([heading, "x"], *([k * k % 7, k] for k in range(12))):
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"
