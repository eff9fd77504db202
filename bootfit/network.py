"""The proxy and the certificates that this machine has for a URL.

httpx would find both itself, but it fails on NO_PROXY=[::1], and knows only certifi's authorities.
"""

import ipaddress
import os
import ssl
from contextlib import suppress
from urllib.request import getproxies

import certifi
import httpx
import truststore

from bootfit.errors import BootfitError


def trusted(url: httpx.URL) -> ssl.SSLContext:
    if url.scheme != "https":  # Loading authorities is slow, and a context without any trusts nobody.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        try:
            return httpx.create_ssl_context()
        except OSError:
            raise BootfitError("SSL_CERT_FILE is not a readable file of certificates.") from None
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A small container may have no authorities of its own.
    context.load_verify_locations(certifi.where())
    return context


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """A proxy's address may hold a password, so no message quotes it."""
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    exceptions = proxies.get("no", "").lower().replace(",", " ").split()
    if scheme not in proxies or any(_covers(each, url) for each in exceptions):
        return None
    address = proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"
    try:
        proxy = httpx.URL(address)
        return httpx.Proxy(proxy, ssl_context=trusted(proxy) if proxy.scheme == "https" else None)
    except (ValueError, httpx.InvalidURL):
        cause = f"{scheme.upper()}_PROXY is not an http, https, socks5 or socks5h URL."
        raise BootfitError(cause) from None


def _covers(exception: str, url: httpx.URL) -> bool:
    """One entry of NO_PROXY: *, a network, or a domain or an address with an optional scheme and port."""
    if exception == "*":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(exception, strict=False)
    try:
        named = httpx.URL(exception if "://" in exception else f"all://{exception}")
    except httpx.InvalidURL:
        return False
    port = url.port or (443 if url.scheme == "https" else 80)
    within = f".{url.host}".endswith(f".{named.host.lstrip('*.')}")
    return within and named.scheme in ("all", url.scheme) and named.port in (None, port)
