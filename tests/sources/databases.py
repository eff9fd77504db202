"""A source to fill and read, and a throwaway MariaDB."""

import getpass
import io
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import psycopg
import pymysql
import sqlalchemy as sa

from bootfit import tables
from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.sources.export import export
from tests.servers import eventually, free_port, program


class Source:
    def __init__(self, url):
        self.url = url

    def run(self, script):
        """Gives a server's answer to the first statement."""
        if self.url.startswith("sqlite"):
            with closing(sqlite3.connect(self.url.removeprefix("sqlite:///"))) as connection:
                return connection.executescript(script)
        if self.url.startswith("postgres"):
            with psycopg.connect(self.url) as connection:
                cursor = connection.execute(script)
                return cursor.description and cursor.fetchall()
        where = sa.make_url(self.url).translate_connect_args(username="user")
        several = pymysql.constants.CLIENT.MULTI_STATEMENTS
        connection = pymysql.connect(**where, client_flag=several, autocommit=True, sql_mode="ANSI_QUOTES")
        with connection, connection.cursor() as cursor:
            cursor.execute(script)
            return cursor.fetchall()

    def make_endless(self):
        """A view `endless`, of 10^12 rows."""
        digits = ", ".join(f"({digit})" for digit in range(10))
        product = " CROSS JOIN ".join(f"digits d{at}" for at in range(12))
        self.run(f"""
            CREATE TABLE digits (x int); INSERT INTO digits VALUES {digits};
            CREATE VIEW endless AS SELECT d0.x FROM {product};
        """)

    def parquet(self, table, seconds=60, **limits):
        export(self.url, table, Limits(**limits), seconds, sink := io.BytesIO())
        return sink.getvalue()

    def columns(self, table):
        """Each column's type, and its values as the preview shows them."""
        with tables.ingest(io.BytesIO(self.parquet(table)), ReadOptions.parse({}), Limits()) as upload:
            self.profile = upload.profile
        preview = self.profile.preview
        return {each.name: (each.type, *(row[each.name] for row in preview)) for each in self.profile.columns}


@contextmanager
def running_mariadb(folder):
    """It has no accounts, whose tables take seconds to make. Its zone is not UTC."""
    port = free_port()
    command = [
        program("mariadbd"),
        "--no-defaults",
        f"--datadir={folder}",
        f"--user={getpass.getuser()}",
        "--socket=socket",
        "--bind-address=127.0.0.1",
        f"--port={port}",
        "--skip-grant-tables",
        "--default-time-zone=+09:00",
        "--innodb-log-file-size=4M",
    ]

    def listens():
        assert process.poll() is None, (folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            eventually(listens)
            yield f"mysql://root@127.0.0.1:{port}"
        finally:
            process.kill()
