import subprocess
import sys

import click
import pytest
import redis
from kombu.exceptions import OperationalError

from bootfit.cli.opening import read_settings
from bootfit.settings import Settings
from bootfit.workers.broker import PASSWORD_VARIABLE, Bell, is_consumed_here
from bootfit.workers.logs import redact
from tests.servers import eventually, free_port, make_certificate, program

CONSUME = """
import logging, sys
from bootfit.workers.broker import consume
logging.basicConfig(stream=sys.stdout)

def task():
    print("rung", flush=True)

consume(sys.argv[1], 1, task)
"""


@pytest.fixture
def start(tmp_path):
    """Starts a program, and gives a function that reads its output."""
    processes = []

    def start(*command):
        log = tmp_path / f"{len(processes)}.log"
        with log.open("w") as output:
            processes.append(subprocess.Popen(command, cwd=tmp_path, stdout=output, stderr=output))
        return log.read_text

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def tls_port(start, tmp_path):
    """A Redis whose certificate, cert.pem, signs itself and names only localhost."""
    make_certificate(tmp_path)
    port = free_port()
    tls = ["--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem", "--tls-auth-clients", "no"]
    output = start(
        program("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--tls-port", str(port), *tls
    )
    eventually(lambda: "Ready to accept" in output())
    return port


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("rediss://localhost:{port}/0", "self.signed"),
        ("rediss://localhost:{port}/0?ssl_check_hostname=true", "self.signed"),
        ("rediss://127.0.0.1:{port}/0?ssl_ca_certs={folder}/cert.pem", "mismatch"),
    ],
)
def test_a_certificate_that_is_untrusted_or_anothers_is_refused(start, tls_port, tmp_path, url, reason):
    url = url.format(port=tls_port, folder=tmp_path)
    with pytest.raises((OperationalError, redis.ConnectionError), match=reason):
        Bell(url).is_silent()
    output = start(sys.executable, "-c", CONSUME, url)
    eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in output(), 30)


@pytest.mark.parametrize(
    "url",
    [
        "rediss://localhost:{port}/0?ssl_ca_certs={folder}/cert.pem",
        "rediss://127.0.0.1:{port}/0?ssl_cert_reqs=none",
    ],
)
def test_the_urls_own_options_are_honoured(start, tls_port, tmp_path, url):
    url = url.format(port=tls_port, folder=tmp_path)
    Bell(url).ring()
    output = start(sys.executable, "-c", CONSUME, url)
    eventually(lambda: "rung" in output(), 30)


def test_a_misspelt_demand_for_a_certificate_is_refused():
    with pytest.raises(click.ClickException, match="required, optional or none"):
        read_settings(broker_url="rediss://localhost/0?ssl_cert_reqs=require")


def test_a_slash_in_the_urls_password_is_refused_without_showing_it():
    with pytest.raises(click.ClickException, match="Percent-encode") as refusal:
        read_settings(broker_url="redis://:hunter2/x@localhost:6379/0")
    assert "hunter2" not in refusal.value.message


def test_a_password_apart_from_the_url_may_hold_any_character(start, monkeypatch):
    password, port = "a/b@c#d?e%2f;g", free_port()
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    server = start(
        program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--requirepass", password
    )
    eventually(lambda: "Ready to accept" in server())
    url = f"redis://127.0.0.1:{port}/0"
    assert not is_consumed_here(url)
    Bell(url).ring()
    output = start(sys.executable, "-c", CONSUME, url)
    eventually(lambda: "rung" in output(), 30)
    assert is_consumed_here(url)
    assert redact(f"{password} was refused", Settings()) == "*** was refused"
