"""The request that each chat service takes, in a form that shows an event's text as it is."""

import html
import json
import re
from collections.abc import Callable
from typing import Any

import httpx

from bootfit.contract.notifications import Event
from bootfit.hooks import Format, Hook
from bootfit.presentation.announcements import ZERO_WIDTH_SPACE

# Discord's 2,000 characters are the tightest limit, and escaping may double a text.
_HEAD, _TAIL = 700, 299
_DISCORD_MARKUP = re.compile(r"[\\*_~`|\[\]]|:(?=[\w+-]+:)")
_SUPPRESS_EMBEDS = 1 << 2


def address(hook: Hook) -> httpx.URL:
    """Unless it is asked to wait, Discord reports success for a message that it then drops."""
    url = httpx.URL(str(hook.url))
    return url.copy_set_param("wait", "true") if hook.format == "discord" else url


def body(hook: Hook, stored: str) -> str:
    """The stored text is one line with no mention or link. What is left to stop is each service's markup."""
    if hook.format == "standard":
        return stored
    text = Event.model_validate_json(stored).text
    if len(text) > _HEAD + 1 + _TAIL:  # The end names the schedule.
        text = f"{text[:_HEAD]}…{text[-_TAIL:]}"
    return json.dumps(_MESSAGES[hook.format](text), ensure_ascii=False)


def _slack(text: str) -> dict[str, Any]:
    """The block is shown in the channel, and `text` in notifications."""
    return {
        "text": html.escape(text, quote=False),
        "mrkdwn": False,
        "blocks": [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}],
    }


def _discord(text: str) -> dict[str, Any]:
    return {
        "content": _DISCORD_MARKUP.sub(r"\\\g<0>", text),
        "allowed_mentions": {"parse": []},
        "flags": _SUPPRESS_EMBEDS,
    }


def _google_chat(text: str) -> dict[str, Any]:
    """A card, since its HTML can be escaped and the markup of a message's `text` cannot."""
    paragraph = {"textParagraph": {"text": html.escape(text, quote=False)}}
    card = {"sections": [{"widgets": [paragraph]}]}
    return {"fallbackText": text, "cardsV2": [{"cardId": "bootfit", "card": card}]}


def _teams(text: str) -> dict[str, Any]:
    """Unlike a TextBlock, a TextRun has no Markdown. Both would expand {{DATE(…)}}."""
    run = {"type": "TextRun", "text": re.sub(r"\{(?=\{)", "{" + ZERO_WIDTH_SPACE, text)}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [{"type": "RichTextBlock", "inlines": [run]}]}
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


_MESSAGES: dict[Format, Callable[[str], dict[str, Any]]] = {
    "slack": _slack,
    "discord": _discord,
    "google_chat": _google_chat,
    "teams": _teams,
}
