"""Mocks of the chat services' incoming hooks. Each refuses what its service documents as wrong, and
otherwise returns what a reader would see, with MARKUP for whatever the service would act on.

The rules are from Slack's Block Kit, Discord's Execute Webhook, Google Chat's spaces.messages.create,
and the Adaptive Cards schema that Teams' workflows take.
"""

import html
import json
import re

MARKUP = "[markup]"
_LINK_OR_MENTION = r"\w+://|\w\.[a-z]{2,}|@\w|<[^>]*>"


def slack(path, body):
    message = json.loads(body)
    if "blocks" not in message:
        return _acted_on(message["text"], r"\*.+\*|_.+_|`.+`|:\w+:")
    (block,) = message["blocks"]
    text = block["text"]
    assert block["type"] == "section"
    assert 1 <= len(text["text"]) <= 3000
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", message["text"])
    if text["type"] != "plain_text" or message.get("mrkdwn", True):
        return MARKUP
    return _acted_on(text["text"], r":\w+:" if text.get("emoji", True) else "$^")


def discord(path, body):
    message = json.loads(body)
    assert 1 <= len(message["content"].encode("utf-16-le")) // 2 <= 2000
    assert "wait=true" in path, "without it, a message that is not saved gives no error"
    if message.get("allowed_mentions") != {"parse": []}:
        return MARKUP
    pieces = re.split(r"\\([^\w\s]|_)", message["content"])
    pieces[::2] = [_acted_on(piece, r"[*_`]|~~|\|\||\]\(|:\w+:") for piece in pieces[::2]]
    return "".join(pieces)


def google_chat(path, body):
    message = json.loads(body)
    assert len(body) <= 32_000
    assert set(message) <= {"text", "cardsV2", "fallbackText", "thread"}, "an unknown name is refused"
    if "text" in message:
        return _acted_on(message["text"], r"\*.+\*|_.+_|~.+~|`.+`")
    ((section,),) = [card["card"]["sections"] for card in message["cardsV2"]]
    (widget,) = section["widgets"]
    return html.unescape(_acted_on(widget["textParagraph"]["text"], "$^"))


def teams(path, body):
    message = json.loads(body)
    assert len(body) <= 28_000
    assert message["type"] == "message"
    (attachment,) = message["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert card["type"] == "AdaptiveCard"
    (block,) = card["body"]
    if block["type"] == "TextBlock":
        return _acted_on(block["text"], r"\*\*.+\*\*|_.+_|\]\(")
    assert (block["type"], float(card["version"]) >= 1.2) == ("RichTextBlock", True)
    return _acted_on("".join(run["text"] for run in block["inlines"]), r"\{\{(DATE|TIME)\(")


def _acted_on(text, markup):
    return re.sub(f"{_LINK_OR_MENTION}|{markup}", MARKUP, text)


SERVICES = {each.__name__: each for each in (slack, discord, google_chat, teams)}


def answering(service, shown):
    """An answer for a `Receiver`, which adds to `shown` what the service would show."""

    def answer(path, body):
        try:
            shown.append(SERVICES[service](path, body).replace("\u200b", ""))
        except (AssertionError, KeyError):
            return 400
        return 202 if service == "teams" else 200

    return answer
