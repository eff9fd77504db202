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
    assert "1.115" in output
    assert "eed 7" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["y ~ xx"], "Did you mean 'x'?"), (["y ~ x", "--level", "95"], "write 0.95"), (["y ~ (x"], "^")],
)
def test_a_mistake_is_one_message_on_standard_error(arguments, message):
    outcome = run(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr
