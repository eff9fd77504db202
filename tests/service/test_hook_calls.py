"""One call to a hook: its format, its way through proxies, and TLS."""

import os
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from select import select

import httpx
import pytest
from standardwebhooks import Webhook

from bootfit import network
from bootfit.client.connection import Connection
from bootfit.contract.notifications import Event
from bootfit.hooks import Hook
from bootfit.presentation.announcements import harmless
from bootfit.service.hooks import calling
from tests.chat_services import SERVICES, answering
from tests.receiver import SECRET, TOKEN, Receiver
from tests.servers import free_port, make_certificate

NAMES = (
    "y ~ a*b*c + _d_ **e** `f` ~~g~~ ||h|| a:smile:b \\* R & D &amp; [i](https://example.org) "
    "@everyone <!channel> <users/all> <at>j</at> {{{DATE(2017-02-14T06:08:39Z)}}"
)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


def call(address, text="Hello.", **fields):
    hook = Hook(url=f"{address}/chat?thread=1", secret=SECRET, **fields)
    stored = Event(type="test", text=harmless(text)).model_dump_json()
    with ThreadPoolExecutor(1) as pool:  # A browser test may have left an event loop on this thread.
        return pool.submit(calling.call, hook, "msg_1", stored).result()


@pytest.mark.parametrize("service", SERVICES)
def test_a_chat_service_shows_the_text_as_it_is(receiver, service):
    shown = []
    receiver.answers["chat"] = answering(service, shown)
    assert call(receiver.address, NAMES, format=service).delivered
    assert shown == [NAMES.replace("<", "‹").replace(">", "›")]
    (sent,) = receiver.calls
    Webhook(SECRET).verify(sent.body, sent.headers)
    assert "thread=1" in sent.path


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("filling", ["*", "😀", "& ", "{"])
def test_a_long_text_loses_its_middle(receiver, service, filling):
    shown = []
    receiver.answers["chat"] = answering(service, shown)
    assert call(receiver.address, f"Decided: {filling * 40_000} in nightly.", format=service).delivered
    assert (shown[0][:8], shown[0].count("…"), shown[0][-11:]) == ("Decided:", 1, "in nightly.")


@pytest.mark.parametrize("service", ["discord", "google_chat", "teams"])
def test_the_standard_format_is_refused_by(receiver, service):
    receiver.answers["chat"] = answering(service, [])
    assert call(receiver.address).words == "HTTP 400 Bad Request"


@pytest.mark.parametrize(("header", "seconds"), [("120", 120), ("1.5", 1.5), ("-3", 0), ("nan", 0)])
def test_retry_after_in_seconds(receiver, header, seconds):
    receiver.answers["chat"], receiver.retry_after = 429, header
    assert call(receiver.address).retry_after == seconds


def test_retry_after_as_a_date(receiver):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    receiver.answers["chat"], receiver.retry_after = 503, date
    assert 3000 < call(receiver.address).retry_after <= 3600


def test_https_trusts_the_systems_authorities_or_the_named_ones(tmp_path, monkeypatch):
    make_certificate(tmp_path)
    certificate, tls = tmp_path / "cert.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, tmp_path / "key.pem")
    with Receiver(tls) as receiver:
        named = receiver.address.replace("127.0.0.1", "localhost")
        assert call(named).words == "Its certificate is not trusted"
        with monkeypatch.context() as system:
            # Stands in for installing it: this is how OpenSSL is asked for the system's store.
            system.setattr(
                ssl.SSLContext,
                "set_default_verify_paths",
                lambda self: self.load_verify_locations(certificate),
            )
            assert call(named).delivered or sys.platform != "linux"
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert call(named).delivered
        assert call(receiver.address).words == "Its certificate is not trusted"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
        assert "SSL_CERT_FILE" in call(named).words


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("[::1]", "http://[::1]:81", True),
        ("::1", "http://[::1]:81", True),
        ("[::1]:80", "http://[::1]:81", False),
        ("[::1],fd00::/8,[,", "http://a.test", False),
        ("10.0.0.0/8", "http://10.1.2.3", True),
        ("b.test, .A.test", "http://chat.a.test", True),
        ("a.test", "http://data.test", False),
        ("a.test:443", "https://a.test", True),
        ("http://a.test", "https://a.test", False),
        ("b.test,*", "http://a.test", True),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (network.proxy_for(httpx.URL(url)) is None) == direct


def test_an_http_proxy_is_used_unless_no_proxy_names_the_host(receiver, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy.server_port}")
        for no_proxy in ("[::1]", "[::1],127.0.0.1"):
            monkeypatch.setenv("NO_PROXY", no_proxy)
            assert call(receiver.address).delivered
            Connection(receiver.address, "key", 0).send("GET", "/")
    assert len(proxy.calls) == len(receiver.calls) == 2


def relay_socks(listener, port):
    """SOCKS 5 (RFC 1928) with no password, for one connection to this port of 127.0.0.1."""
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
        near.recv(3)
        near.sendall(b"\5\0")
        assert near.recv(10) == b"\5\1\0\1\x7f\0\0\1" + port.to_bytes(2)
        near.sendall(b"\5\0\0\1" + bytes(6))
        while data := (ready := select([near, far], [], [])[0][0]).recv(4096):
            (far if ready is near else near).sendall(data)


def test_a_socks_proxy(receiver, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = threading.Thread(target=relay_socks, args=(listener, receiver.server_port), daemon=True)
        relay.start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        assert call(receiver.address).delivered
        relay.join(10)
    assert not relay.is_alive()


@pytest.mark.parametrize(
    ("scheme", "words"),
    [
        ("socks4", "Not sent, as ALL_PROXY is not an http, https, socks5 or socks5h URL"),
        ("socks5", "Could not connect, through the proxy"),
        ("https", "Could not connect, through the proxy"),
    ],
)
def test_a_useless_proxy_is_blamed_and_not_quoted(receiver, monkeypatch, scheme, words):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:{TOKEN}@127.0.0.1:{free_port()}")
    assert call(receiver.address).words == words
    assert not receiver.calls
