"""A browser, a proxy that ends TLS, and the service in plain HTTP behind it."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from playwright.sync_api import expect

from bootfit.service.http.access import COOKIE
from tests.servers import make_certificate

KEY = "the-key-behind-the-proxy"


@contextmanager
def tls_proxy(folder, port):
    """Passes the bytes on as they are, and so the `Host` too. Gives its address."""
    make_certificate(folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")

    def relay(connection, *_):
        with (
            suppress(OSError),
            context.wrap_socket(connection, server_side=True) as front,
            socket.create_connection(("127.0.0.1", port)) as back,
        ):
            while True:
                source = select.select([front, back], [], [])[0][0]
                if not (data := source.recv(2**16)):
                    return
                (back if source is front else front).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"https://localhost:{server.server_address[1]}"
        finally:
            server.shutdown()


def test_the_cookie_is_secure_and_its_forms_work_behind_a_tls_proxy(commands, visit, receiver, tmp_path):
    commands.settings |= {"initial_key": KEY, "hooks": receiver.setting("chat", workspaces=["initial"])}
    _, api = commands.serve()
    api.headers["Authorization"] = f"Bearer {KEY}"
    api.post("/v1/datasets", files={"file": "y,x\n1,2\n3,5\n4,4\n"}, data={"name": "d"})
    plan = {"on_new_version": True, "spec": {"dataset": "d", "formula": "y ~ x"}, "notify": {"hook": "chat"}}
    schedule = api.post("/v1/schedules", json=plan).json()["id"]
    with tls_proxy(tmp_path, api.base_url.port) as address, visit(address, ignore_https_errors=True) as page:
        page.goto(f"/schedules/{schedule}")
        page.fill("[name=key]", KEY)
        page.press("[name=key]", "Enter")
        page.wait_for_url(f"{address}/schedules/{schedule}")
        (cookie,) = page.context.cookies()
        assert (cookie["name"], cookie["secure"], cookie["httpOnly"]) == (COOKIE, True, True)
        page.get_by_role("button", name="Send a test").click()
        expect(page.locator(".status.delivered")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{address}/sign-in")
        assert page.context.cookies() == []
