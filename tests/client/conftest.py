import pytest

from tests.servers import Commands


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """A real service with no keys."""
    commands = Commands(tmp_path_factory.mktemp("service"))
    yield str(commands.serve()[1].base_url)
    commands.stop()
