"""Keeps web pages from driving the service through their visitor's browser."""

import ipaddress
from urllib.parse import urlsplit

from flask import request
from werkzeug.exceptions import Forbidden


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_caller(allowed_hosts: str) -> None:
    """`Host` shows a page that points its own name at this machine, and `Origin` one that posts here."""
    host = request.headers.get("Host", "").lower()
    name = _hostname(host)
    if not (is_loopback(name) or name in allowed_hosts.lower().replace(",", " ").split()):
        raise Forbidden(
            f"The host {host!r:.80} is not served. Use localhost, or list it in BOOTFIT_ALLOWED_HOSTS."
        )
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise Forbidden(f"A page from {origin!r:.80} may not call this service.")


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
