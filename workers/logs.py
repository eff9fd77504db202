"""The log of a server or a worker: a JSON object a line, on standard error, with no secret in it."""

import json
import logging
import os
import re
import sys
import threading
from datetime import UTC, datetime
from urllib.parse import unquote

from bootfit.settings import Settings

log = logging.getLogger(__name__)

_FIELDS = ("job_id", "step", "status", "reason")
_PASSWORDS = (
    re.compile(r"://[^:/]*:(.+)@", re.DOTALL),
    re.compile(r"[?&]\w*password=([^&]+)"),
    re.compile(r"(?:pwd|passwd|token|secret)(?:=|%3D)(.+?)(?:[;&]|%3B|$)", re.IGNORECASE),
)
_PASSWORD_VARIABLES = ("PGPASSWORD", "BOOTFIT_BROKER_PASSWORD")
_SHORTEST_PIECE = 4


def start_logging(settings: Settings) -> None:
    """Takes in the libraries' messages, warnings and uncaught exceptions too."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(settings))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("bootfit").setLevel(logging.INFO)
    # At INFO it names each URL that it calls, and a hook's is a secret.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("The process failed.", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed.", exc_info=failure.exc_value)


class JsonLines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": redact(record.getMessage(), self._settings),
        }
        entry |= {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        if record.exc_info:
            entry["exception"] = redact(self.formatException(record.exc_info), self._settings)
        return json.dumps(entry)


def redact(text: str, settings: Settings) -> str:
    for secret in sorted(_secrets(settings), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text


def _secrets(settings: Settings) -> set[str]:
    """A parser cuts a password at an unescaped delimiter, and its error may quote a piece."""
    urls = [settings.database_url or "", settings.broker_url or ""]
    urls += [source.url for source in settings.sources.values()]
    passwords = {found for url in urls for pattern in _PASSWORDS for found in pattern.findall(url)}
    pieces = {piece for each in passwords for piece in re.split(r"[@:/?#,\[\]]", each)}
    passwords |= {piece for piece in pieces if len(piece) >= _SHORTEST_PIECE}
    others = {settings.initial_key or "", *(os.environ.get(name, "") for name in _PASSWORD_VARIABLES)}
    others |= {text for hook in settings.hooks.values() for text in (str(hook.url), hook.secret)}
    return {*passwords, *map(unquote, passwords), *others} - {""}
