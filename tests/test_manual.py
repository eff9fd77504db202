"""The recipes run and print what they show, and every link in the manual leads somewhere."""

import io
import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing, redirect_stdout
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner

from bootfit import example
from bootfit.cli import main

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
RECIPES = sorted((ROOT / "docs" / "recipes").glob("*.md"))
PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    example.PATH.with_name("CREDIT.md"),
    *sorted(ROOT.glob("docs/**/*.md")),
]
ADDRESS = "http://127.0.0.1:8000"

FENCE = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
STEP = re.compile(
    r"```python\n(?P<code>.*?)```\n(?:\n```text\n(?P<printed>.*?)```)?"
    r"|```console\n\$ (?P<command>.*?[^\\])\n(?P<answer>.*?)```",
    re.DOTALL,
)
NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?)")


def run_python(code, names):
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def run_command(command):
    program, *arguments = shlex.split(command.replace("\\\n", ""))
    if program == "cat":
        return Path(*arguments).read_text()
    assert program == "bootfit"
    ran = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    return ran.stdout


def is_rounding_of(shown, given):
    """Another CPU may round the last digit the other way. A small whole number, such as a count, is exact."""
    shown, given = (Decimal(each.replace(",", "")) for each in (shown, given))
    # A table drops trailing zeros, so the longer of the two shows which digit is the last.
    last_digit = min(shown.as_tuple().exponent, given.as_tuple().exponent)
    if last_digit == 0 and abs(shown) < 1000:
        return shown == given
    return abs(shown - given) <= Decimal(10) ** last_digit


def agrees(shown, given):
    """The words must be the same. Spaces and rules may differ, as they follow the numbers' widths."""
    shown, given = (NUMBER.split(" ".join(text.replace("─", "").split())) for text in (shown, given))
    return shown[::2] == given[::2] and all(map(is_rounding_of, shown[1::2], given[1::2]))


@pytest.fixture
def address(commands, receiver, tmp_path):
    """A service with the source and the hook that the nightly recipe names."""
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE sessions (user, arm, revenue)")
    source = {"url": f"sqlite:///{tmp_path}/shop.db", "workspaces": ["team"]}
    commands.settings |= {"sources": json.dumps({"warehouse": source}), "hooks": receiver.setting("chat")}
    return str(commands.serve()[1].base_url)


@pytest.mark.parametrize("page", [README, *RECIPES], ids=lambda page: page.stem)
def test_a_page_shows_what_its_code_prints(page, request, tmp_path, monkeypatch):
    text = page.read_text()
    if f'Client("{ADDRESS}")' in text:
        text = text.replace(ADDRESS, request.getfixturevalue("address"))
    data = tmp_path / example.PATH.relative_to(example.PATH.parents[2])
    data.parent.mkdir(parents=True)
    shutil.copy(example.PATH, data)
    monkeypatch.chdir(tmp_path)

    steps, names = list(STEP.finditer(text)), {}
    assert len(steps) == text.count("```python") + text.count("```console") > 0
    assert sum(step["printed"] is not None for step in steps) == text.count("```text")
    for step in steps:
        given = run_command(step["command"]) if step["command"] else run_python(step["code"], names)
        assert agrees(step["printed"] or step["answer"] or "", given), f"It now prints:\n{given}"


@pytest.mark.parametrize(
    ("given", "same"),
    [
        ("area  1.2501 to 2,930 in 60", True),
        ("area 1.2499 to 2,931 in 60", True),
        ("area 1.26 to 2,930 in 61", False),
        ("area 1.2502 to 2,930 in 60", False),
        ("area -1.25 to 2,930 in 60", False),
        ("rooms 1.25 to 2,930 in 60", False),
        ("area 1.25 to 2,930", False),
    ],
)
def test_only_the_last_digit_may_differ(given, same):
    assert agrees("area 1.25 to 2,930 in 60", given) == same


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose) if not link.startswith("https://")]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: "/".join(page.parts[-2:]))
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(README)}
    assert set(ROOT.glob("docs/**/*.md")) <= listed
