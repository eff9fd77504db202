import csv
import io
import json
import signal

import pandas as pd
from click.testing import CliRunner

import bootfit
from bootfit import example
from bootfit.cli import main
from bootfit.contract.spec import Spec
from tests.servers import eventually, free_port
from tests.stats.toolkit import HOUSES


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_every_field_of_the_spec_has_a_flag():
    shown = run("fit", "--help").stdout
    assert all(f"--{name.replace('_', '-')} " in shown for name in Spec.model_fields.keys() - {"formula"})


def test_a_server_prints_the_same_json_and_its_things_can_be_shown_and_removed(address):
    fit = ["price ~ area", "--seed", 1, "--replicates", 99, "--json"]
    dataset, server = bootfit.Client(address).upload(example.PATH, "for the terminal"), ["--server", address]
    here = run("fit", example.PATH, *fit).stdout
    assert (
        here
        == run("fit", example.PATH, *fit, *server).stdout
        == run("fit", "--dataset", dataset.name, *fit, *server).stdout
    )
    (job,) = json.loads(run("jobs", "list", "--limit", 1, "--json", *server).stdout)
    schedule = bootfit.Client(address).create_schedule(dataset.name, "price ~ area", on_new_version=True)
    for kind, item, shown in [
        ("jobs", job["id"], "(Intercept)"),
        ("schedules", schedule.id, "price ~ area"),
        ("datasets", dataset.id, "lot_area"),
    ]:
        assert item in run(kind, "list", *server).stdout
        assert shown in run(kind, "show", item, *server).stdout
        assert run(kind, "remove", item, *server).exit_code == 0
        assert "There is no" in run(kind, "show", item, *server).stderr


def test_a_schedule_is_shown_with_its_contradiction_first_and_with_dates(address):
    client, server = bootfit.Client(address), ["--server", address]
    table = pd.DataFrame({"x": range(30), "y": [x + x % 3 for x in range(30)]})
    client.upload(table, "corrected")
    schedule = client.create_schedule("corrected", "y ~ x", cron="0 0 1 1 *", replicates=50)
    client.wait(client.run_now(schedule).job)
    client.upload(table.assign(y=-table.y), "corrected")
    client.wait(client.run_now(schedule).job)
    since = client.schedule(schedule).anytime["x"].since.astimezone()
    sentence = f"Contradicted: x was decided to be above 0 on {since:%Y-%m-%d %H:%M}"
    assert run("schedules", "show", schedule.id, *server).stdout.startswith(sentence)
    assert sentence in run("schedules", "list", *server).stdout
    client.delete_schedule(schedule)


def test_names_stay_text_in_the_terminal_and_in_csv(tmp_path):
    names = ["[bold]", "\x1b[2Jx", ":smile:"]
    HOUSES.assign(g=[names[row % 3] for row in HOUSES.index]).to_parquet(table := tmp_path / "table")
    fit = ["fit", table, "price ~ 0 + g + area", "--derived", '{"=1+1": "area"}', "--replicates", 9]
    shown = run(*fit).stdout
    assert all(name in shown for name in ["g[bold]", r"g\x1b[2Jx", "g:smile:", "=1+1"])
    assert list(csv.reader(io.StringIO(run(*fit, "--csv").stdout)))[-1][0] == "'=1+1"


def test_an_absent_file_or_server_is_one_message():
    for arguments in (
        ["nowhere.csv", "y ~ x"],
        [example.PATH, "price ~ 1", "--server", f"127.0.0.1:{free_port()}"],
    ):
        outcome = run("fit", *arguments)
        assert (outcome.exit_code, outcome.stdout, outcome.stderr.count("\n")) == (1, "", 1)


def test_ctrl_c_cancels_the_job(address, commands):
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    formula, client = "price ~ . - rooms", bootfit.Client(address)
    process = commands.start("fit", example.PATH, formula, "--replicates", "2000000", "--server", address)
    job = eventually(
        lambda: next(
            (job for job in client.jobs() if job.spec.formula == formula and job.progress.done), None
        )
    )
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    assert "Traceback" not in process.output()
    assert client.job(job).status == "cancelled"
