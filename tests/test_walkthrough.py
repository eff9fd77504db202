import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from bootfit.cli import main

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "walkthrough.md").read_text().replace("\\\n", "")
STEPS = re.findall(r"```console\n\$ bootfit (.*?)\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize(("command", "shown"), STEPS, ids=range(6))
def test_each_command_prints_the_lines_that_the_page_shows(command, shown, monkeypatch):
    monkeypatch.chdir(ROOT)
    printed = " ".join(CliRunner().invoke(main, shlex.split(command), catch_exceptions=False).stdout.split())
    for line in shown.splitlines():
        assert " ".join(line.split()) in printed
