"""Where the client sends the local key, and where it does not."""

import subprocess
import sys

import httpx
import pytest

import bootfit
from bootfit.client.local_key import LocalKey
from bootfit.errors import AccessError, BootfitError
from bootfit.home import Home

RECORD = """
import pathlib, sys
from bootfit.home import Home
with Home(pathlib.Path(sys.argv[1])).recording("127.0.0.1", int(sys.argv[2])):
    print(flush=True)
    input()
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTFIT_HOME", str(tmp_path))
    Home(tmp_path).key_file.write_text("secret\n")
    return Home(tmp_path)


def heard(client, receiver):
    """The Authorization of each request that one call makes. The receiver does not answer as bootfit does."""
    receiver.calls.clear()
    with pytest.raises(BootfitError):
        client.sources()
    return [call.headers.get("Authorization") for call in receiver.calls]


def test_a_real_service_opens_by_either_name_but_not_from_another_home(address, tmp_path, monkeypatch):
    for url in (address, address.replace("http://127.0.0.1", "localhost")):
        with bootfit.Client(url) as client:
            assert client.sources() == []
    monkeypatch.setenv("BOOTFIT_HOME", str(tmp_path / "another"))
    with bootfit.Client(address) as client, pytest.raises(AccessError, match="needs a key"):
        client.sources()


def test_whoever_has_the_port_after_a_crash_gets_no_key_even_from_an_open_client(home, receiver):
    command = [sys.executable, "-c", RECORD, home.folder, str(receiver.server_port)]
    with bootfit.Client(f"127.0.0.1:{receiver.server_port}") as client:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
            service.stdout.readline()
            assert heard(client, receiver) == ["Bearer secret"]
            service.kill()
        assert list(home.folder.glob("*.lock"))
        assert heard(client, receiver) == [None]


def test_only_the_recorded_address_gets_it_and_a_given_key_wins(home, receiver):
    port = receiver.server_port
    with (
        home.recording("127.0.0.1", port + 1),
        home.recording("::1", port),
        bootfit.Client(f"127.0.0.1:{port}") as client,
    ):
        assert heard(client, receiver) == [None]
    with home.recording("127.0.0.1", port), bootfit.Client(f"127.0.0.1:{port}", "given") as client:
        assert heard(client, receiver) == ["Bearer given"]


def test_it_follows_no_redirect(home, receiver):
    receiver.answers["sources"], port = 307, receiver.server_port
    with home.recording("127.0.0.1", port), bootfit.Client(f"127.0.0.1:{port}") as client:
        assert heard(client, receiver) == ["Bearer secret"]


def test_it_passes_through_no_proxy(address, receiver, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{receiver.server_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with bootfit.Client(address) as client:
        assert (client.sources(), receiver.calls) == ([], [])


def test_a_request_that_beat_the_record_is_sent_again_to_the_recorded_host(home):
    url = httpx.URL("http://localhost:8000")
    flow = LocalKey(home, url).auth_flow(httpx.Request("GET", url))
    assert "Authorization" not in next(flow).headers
    with home.recording("127.0.0.1", 8000):
        again = flow.send(httpx.Response(401))
    assert (again.url.host, again.headers["Authorization"]) == ("127.0.0.1", "Bearer secret")
