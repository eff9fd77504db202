import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from bootfit.cli import main

TWELVE = str(Path(__file__).parents[1] / "data" / "twelve.csv")


def run(*arguments):
    return CliRunner().invoke(main, ["fit", TWELVE, *arguments], catch_exceptions=False)


def test_json_is_the_result():
    found = json.loads(run("y ~ x", "--json", "--weights", "x", "--replicates", "50").stdout)
    assert found["replicates"] == 50
    assert found["terms"][1]["estimate"] == pytest.approx(1.166833, abs=1e-6)


def test_the_table_names_the_terms_and_the_seed():
    output = run("y ~ x", "--seed", "7").stdout
    assert "(Intercept)" in output
    assert " 1.12 " in output
    assert "eed 7" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["y ~ xx"], "Did you mean 'x'?"), (["y ~ x", "--level", "95"], "write 0.95"), (["y ~ (x"], "^")],
)
def test_a_mistake_is_one_message_on_standard_error(arguments, message):
    outcome = run(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr


@pytest.mark.parametrize("flag", ["--strata", "--seed", "--decimal", "--report", "--server"])
def test_a_flag_that_takes_one_value_is_refused_twice(flag):
    outcome = run("y ~ x", flag, "g", flag, "x")
    assert outcome.exit_code
    assert "is given twice" in outcome.stderr


@pytest.mark.parametrize(
    "command", ["serve --port", "prune --older-than", "jobs list --limit", "keys create a --workspace"]
)
def test_every_command_refuses_a_repeated_flag(command):
    outcome = CliRunner().invoke(main, [*command.split(), "1", command.split()[-1], "2"])
    assert "is given twice" in outcome.stderr


def test_a_list_or_an_object_may_come_in_several_flags():
    flags = {
        "--intervals": ["bca,basic", "normal"],
        "--tests": ["x = 1", '{"hypothesis": "x = 2"}'],
        "--derived": ['{"a": "2 * x"}', '{"b": "3 * x"}'],
    }
    found = json.loads(
        run(
            "y ~ x", "--json", *(each for flag in flags for text in flags[flag] for each in (flag, text))
        ).stdout
    )
    assert list(found["terms"][0]["intervals"]) == ["bca", "basic", "normal", "percentile"]
    assert [test["hypothesis"] for test in found["tests"]] == ["x = 1", "x = 2"]
    assert [row["term"] for row in found["derived"]] == ["a", "b"]


def test_statistics_need_no_formula():
    flags = [
        "--derived",
        '{"middle": "median(x)"}',
        "--derived",
        '{"twice": "2 * middle"}',
        "--replicates",
        "50",
    ]
    found = json.loads(run(*flags, "--json").stdout)
    middle, twice = (each["estimate"] for each in found["derived"])
    assert (found["terms"], twice) == ([], 2 * middle)
    assert "twice" in run(*flags).stdout
    assert "statistics in --derived" in run().stderr


def test_a_derived_quantity_needs_no_json():
    flags = ["--derived", "share = mean(g == 'a')", "--derived", "twice=2 * x", "--replicates", "20", "--csv"]
    assert [line.partition(",")[0] for line in run("y ~ x", *flags).stdout.splitlines()[-2:]] == [
        "share",
        "twice",
    ]


def test_a_locale_that_lacks_a_letter_prints_its_code(tmp_path):
    (path := tmp_path / "table.csv").write_text("y,x\n1,1\n3,2\n2,3\n5,4\n4,5\n")
    answer = CliRunner(charset="ascii").invoke(main, ["fit", str(path), "y ~ x", "--replicates", "50"])
    assert answer.exit_code == 0
    assert r"\u03c3" in answer.output
