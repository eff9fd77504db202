"""One signed POST to a hook, as Standard Webhooks defines it."""

import asyncio
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
from standardwebhooks import Webhook

from bootfit import network
from bootfit.errors import BootfitError
from bootfit.hooks import Hook
from bootfit.service.hooks import formats
from bootfit.store.deliveries import Reply
from bootfit.version import __version__

TIMEOUT_SECONDS = 10


def call(hook: Hook, delivery_id: str, stored: str) -> Reply:
    url, proxy = formats.address(hook), None
    try:
        proxy = network.proxy_for(url)
        transport = httpx.AsyncHTTPTransport(verify=network.trusted(url), proxy=proxy)
        body = formats.body(hook, stored)
        response = asyncio.run(_post(transport, url, _headers(hook, delivery_id, body), body))
    except BootfitError as error:
        return Reply(f"Not sent, as {error}".removesuffix("."))
    except Exception as error:
        return Reply(_failure(error) + (", through the proxy" if proxy else ""))
    words = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
    if response.is_success:
        return Reply(words, delivered=True)
    if response.status_code == httpx.codes.GONE:
        return Reply(words, gone=True)
    if response.is_redirect:
        words += ", which is not followed"
    return Reply(words, retry_after=_seconds(response.headers.get("Retry-After", "")))


def _headers(hook: Hook, delivery_id: str, body: str) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "User-Agent": f"bootfit/{__version__}",
        "webhook-id": delivery_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(hook.secret).sign(delivery_id, now, body),
    }


async def _post(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, headers: dict[str, str], body: str
) -> httpx.Response:
    """httpx's own timeouts start again with each byte, so only asyncio's ends an answer that drips."""
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx.AsyncClient(transport=transport, timeout=None, follow_redirects=False) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return response


def _failure(error: Exception) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return "Its certificate is not trusted"
    match error:
        case TimeoutError():
            return f"No answer in {TIMEOUT_SECONDS} s"
        case httpx.ConnectError() | httpx.ProxyError():
            return "Could not connect"
        case httpx.NetworkError() | httpx.RemoteProtocolError():
            return "The connection failed before an answer came"
    return f"The call failed ({type(error).__name__})"


def _seconds(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(retry_after)
        return max((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)
    return 0
