"""Real API processes and a worker, on Postgres and Redis."""

from click.testing import CliRunner

from bootfit import Client
from bootfit.cli import main
from tests.receiver import SECRET, TOKEN
from tests.servers import eventually
from tests.service.test_schedules import table


def test_each_due_time_fires_once_and_each_decision_is_announced_once(
    postgres_url, redis_server, commands, receiver, tmp_path
):
    commands.settings |= {"database_url": postgres_url, "broker_url": redis_server.url, "require_key": False}
    commands.settings["hooks"] = receiver.setting("chat")
    commands.start("worker")
    other = commands.start("serve", "--port", "0")
    address = str(commands.serve()[1].base_url)
    eventually(lambda: "Serving at" in other.output())
    (tmp_path / "d.csv").write_bytes(table(3))

    def run(*arguments):
        result = CliRunner().invoke(main, [*arguments, "--replicates", "200", "--server", address])
        assert result.exit_code == 0, result.output
        return result.output.strip()

    with Client(address) as client:
        client.upload(tmp_path / "d.csv", "d")
        run("fit", "--dataset", "d", "y ~ x", "--notify", "chat")
        flags = ["--dataset", "d", "--formula", "y ~ x", "--cron", "* * * * * *", "--notify", "chat"]
        schedules = [run("schedules", "create", *flags) for _ in range(3)]
        for schedule in schedules:
            eventually(lambda id=schedule: sum(bool(each.anytime) for each in client.runs(id)) >= 3)
        for schedule in schedules:
            client.pause(schedule)
        for schedule in schedules:
            runs = list(client.runs(schedule))
            assert len({each.scheduled_for for each in runs}) == len(runs)
            assert {each.id for each in client.jobs(schedule=schedule)} == {each.job for each in runs} - {
                None
            }
            eventually(lambda id=schedule: [each.state for each in client.deliveries(id)] == ["delivered"])
    told = sorted((call.event["type"], call.event["schedule"]) for call in receiver.calls)
    assert told == [("job.ended", None), *(("run.decided", each) for each in sorted(schedules))]
    assert TOKEN not in commands.output()
    assert SECRET not in commands.output()
