import os
import secrets

import pytest

from tests.sources.databases import Source, running_mariadb


@pytest.fixture
def postgres(postgres_url):
    return Source(postgres_url)


@pytest.fixture
def sqlite(tmp_path):
    return Source(f"sqlite:///{tmp_path}/a #1.db")


@pytest.fixture(scope="session")
def mysql_server(tmp_path_factory):
    """MariaDB, unless TEST_MYSQL_URL names a server to spare, as mysql://USER@HOST:PORT."""
    if url := os.environ.get("TEST_MYSQL_URL"):
        yield url
    else:
        with running_mariadb(tmp_path_factory.mktemp("mariadb")) as url:
            yield url


@pytest.fixture
def mysql(mysql_server):
    name = f"test_{secrets.token_hex(6)}"
    Source(mysql_server).run(f"CREATE DATABASE {name}")
    return Source(f"{mysql_server}/{name}")
