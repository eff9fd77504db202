"""The hooks that the operator names in BOOTFIT_HOOKS. A URL is a secret too, so no message quotes one."""

import base64
import json
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, ValidationError, field_validator
from pydantic_settings import NoDecode

from bootfit.errors import BootfitError

Format = Literal["standard", "slack", "discord", "google_chat", "teams"]

_FEWEST_KEY_BYTES = 24  # As Standard Webhooks asks.
_NAME = re.compile(r"(?!whsec_)[\w.-]{1,100}")
_FORM = 'Its form is {"chat": {"url": "https://…", "secret": "whsec_…", "workspaces": ["team"]}}.'
_NEEDS = {
    "url": "a `url` that starts with https:// or http://",
    "secret": f"a `secret` of whsec_ and then {_FEWEST_KEY_BYTES} bytes or more in base64, "
    "as `openssl rand -base64 32` makes",
    "format": f"one of {', '.join(get_args(Format))} as its `format`",
    "workspaces": "a list of names as its `workspaces`",
}


class Hook(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: HttpUrl = Field(repr=False)
    secret: str = Field(repr=False)
    format: Format = "standard"
    workspaces: tuple[str, ...] = ()

    @field_validator("secret")
    @classmethod
    def _is_a_key(cls, secret: str) -> str:
        """The signer would skip any other character, and so sign with a key that the receiver lacks."""
        key = secret.removeprefix("whsec_").rstrip("=")
        if len(base64.b64decode(key + "=" * (-len(key) % 4), validate=True)) < _FEWEST_KEY_BYTES:
            raise ValueError("it is short")
        return secret


def _read(given: Any) -> dict[str, Hook]:
    try:
        named = json.loads(given) if isinstance(given, str) else given
    except json.JSONDecodeError as error:
        raise BootfitError(f"BOOTFIT_HOOKS is not JSON, at character {error.pos + 1}.", hint=_FORM) from None
    if not (isinstance(named, dict) and all(map(_NAME.fullmatch, named))):
        cause = "BOOTFIT_HOOKS must give each hook a name of letters, digits, '.', '_' and '-'."
        raise BootfitError(cause, hint=_FORM)
    return {name: _hook(name, fields) for name, fields in named.items()}


def _hook(name: str, fields: object) -> Hook:
    try:
        return Hook.model_validate(fields)
    except ValidationError as error:
        field = next(iter(error.errors()[0]["loc"]), "")
        need = _NEEDS.get(str(field), "to be an object with only `url`, `secret`, `format` and `workspaces`")
        raise BootfitError(f"In BOOTFIT_HOOKS, the hook {name!r} needs {need}.", hint=_FORM) from None


NamedHooks = Annotated[dict[str, Hook], NoDecode, BeforeValidator(_read)]
