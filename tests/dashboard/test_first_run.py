"""What a newcomer does after `make run`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from bootfit import example
from tests.dashboard.steps import cells

ROOT = Path(__file__).parents[2]


def test_one_click_shows_the_example_and_the_printed_calls_work(browser, commands, tmp_path):
    process, client = commands.serve("--example")
    with browser.new_page() as page:
        page.goto(process.output().split("Serving at")[1].split("\n\n")[1].strip())
        assert len(cells(page, "Coefficients")) == 4
        assert "token" not in page.url
        assert commands.key not in page.content()
        curl, python = page.locator("pre").all_text_contents()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()

    def shell(command):
        environment = os.environ | {"no_proxy": "*"}
        return subprocess.check_output(command, shell=True, cwd=tmp_path, env=environment, text=True)

    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "bootfit").mkdir()
    (tmp_path / "bootfit" / "example").symlink_to(example.PATH.parent)
    in_readme = re.search(r"```sh\n(curl .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    for command in (curl, in_readme.replace(":8000", f":{client.base_url.port}")):
        assert json.loads(shell(command))["status"] == "succeeded"
    exec(python, {})
