import pytest

from tests.servers import Commands


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    commands = Commands(tmp_path_factory.mktemp("service"))
    yield commands.settings["home"], str(commands.serve()[1].base_url)
    commands.stop()


@pytest.fixture
def address(running, commands, monkeypatch):
    """A real service, whose local key is found by this process and by `commands`."""
    home, address = running
    commands.settings["home"] = home
    monkeypatch.setenv("BOOTFIT_HOME", str(home))
    return address
