"""One signed POST to a hook, as Standard Webhooks defines it."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from bootfit.hooks import Hook
from bootfit.version import __version__

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Reply:
    """`words` are our own, since an error's or a receiver's may quote the URL."""

    words: str
    delivered: bool = False


def call(hook: Hook, delivery_id: str, body: str) -> Reply:
    try:
        status = asyncio.run(_post(hook, delivery_id, body))
    except TimeoutError:
        return Reply(f"No answer in {TIMEOUT_SECONDS} s")
    except httpx.ConnectError as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        return Reply("Its certificate is not trusted" if untrusted else "Could not connect")
    except Exception as error:
        return Reply(f"The call failed ({type(error).__name__})")
    words = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if httpx.codes.is_redirect(status):
        return Reply(f"{words}, which is not followed")
    return Reply(words, httpx.codes.is_success(status))


async def _post(hook: Hook, delivery_id: str, body: str) -> int:
    """httpx's own timeouts start again with each byte, so only asyncio's ends an answer that drips."""
    now = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"bootfit/{__version__}",
        "webhook-id": delivery_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(hook.secret).sign(delivery_id, now, body),
    }
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
        client.stream("POST", str(hook.url), content=body, headers=headers) as response,
    ):
        return response.status_code
