"""Settings, read from BOOTFIT_* variables."""

import ipaddress
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bootfit.errors import BootfitError, LimitError
from bootfit.hooks import NamedHooks

_NAME = re.compile(r"[\w.-]{1,100}")
_OWN_PATHS = re.compile(
    r"/(v1|jobs|datasets|schedules|example|sign-in|sign-out|static|docs|openapi\.json|healthz|readyz|metrics)/"
)


def usable_cores() -> int:
    """Within the process's affinity and its container's CPU quota."""
    import loky  # Here, so that only a process that computes pays for the import.

    return int(loky.cpu_count())


class NamedFunction(BaseModel):
    """Code that a job may run. Once the operator has made a key, only `workspaces` may."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True)

    target: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | Callable[..., Any] = Field(alias="import")
    """A server's is `module:name`. In Python it is the function itself."""
    arguments: dict[str, Literal["number", "text", "boolean"]] = {}
    workspaces: tuple[str, ...] = ()
    version: str | None = None
    seconds: PositiveFloat | None = 60
    """The longest that one call may take."""


def _by_name(given: object) -> object:
    """From a variable's JSON. The decoder's error gives a position, and none of the text."""
    try:
        found = json.loads(given) if isinstance(given, str) else given
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not valid JSON: {error}") from None
    if not isinstance(found, dict) or not all(map(_NAME.fullmatch, found)):
        raise ValueError('Give {"NAME": {…}}, where a name has only letters, digits and . _ -')
    return found


def _path_prefix(given: str) -> str:
    if not re.fullmatch(r"(/\w[\w.~-]*)*/?", given, re.ASCII):
        raise ValueError("Give a path such as /bootfit, with only letters, digits and . _ ~ - after each /")
    if own := _OWN_PATHS.match(f"{given}/"):  # Paths without the prefix are served too.
        raise ValueError(f"/{own[1]} is one of bootfit's own paths. Give another, such as /bootfit")
    return given.rstrip("/")


def _networks(given: str) -> str:
    """uvicorn would take a mistyped address for a name, and silently match nothing."""
    return ",".join(str(ipaddress.ip_network(each.strip())) for each in given.split(","))


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BOOTFIT_", env_ignore_empty=True, frozen=True)

    max_upload_bytes: PositiveInt = 8 * 2**30
    max_rows: PositiveInt = 250_000_000
    max_held_rows: PositiveInt = 20_000_000
    max_columns: PositiveInt = 5_000
    max_terms: PositiveInt = 1_000
    max_design_cells: PositiveInt = 250_000_000
    max_formula_length: PositiveInt = 20_000
    max_formula_depth: PositiveInt = 50
    max_replicates: PositiveInt = 2_000_000
    max_selection_terms: PositiveInt = Field(20, le=24)
    max_questions: PositiveInt = 1_000
    max_replicate_cells: PositiveInt = 250_000_000
    functions: Annotated[dict[str, NamedFunction], NoDecode, BeforeValidator(_by_name)] = Field(
        default_factory=dict
    )
    """The only code that a job may run."""

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        try:
            return cls(**overrides)
        except ValidationError as error:
            first = error.errors()[0]
            setting, *within = map(str, first["loc"])
            # A misplaced URL may stand where a field's name should, and must not be quoted.
            place = ".".join(step if _NAME.fullmatch(step) else "…" for step in within)
            where = f"BOOTFIT_{setting.upper()}" + f", at {place}" * bool(place)
            raise BootfitError(f"{where}: {first['msg'].removeprefix('Value error, ')}.") from None

    def enforce(self, setting: str, amount: float, cause: str) -> None:
        """Refuse `amount` if it passes the limit named `setting`."""
        limit = getattr(self, setting)
        if amount > limit:
            raise LimitError.past(cause, setting, limit)

    def enforce_held(self, rows: float, cause: str) -> None:
        """For rows that must all be in memory at once."""
        self.enforce("max_rows", rows, cause)
        self.enforce("max_held_rows", rows, cause)


class Source(BaseModel):
    """A database that callers may read. Once the operator has made a key, only `workspaces` may."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str = Field(repr=False)
    workspaces: tuple[str, ...] = ()


class HomeSetting(BaseSettings):
    """The one setting that a client reads too."""

    model_config = Limits.model_config

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("bootfit"))


class Settings(Limits, HomeSetting):
    database_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    concurrency: PositiveInt = Field(default_factory=usable_cores)
    precompile: bool = True
    lease_seconds: PositiveFloat = 10
    sources: Annotated[dict[str, Source], NoDecode, BeforeValidator(_by_name)] = Field(default_factory=dict)
    max_pull_seconds: PositiveFloat = 300
    initial_key: str | None = Field(default=None, repr=False)
    require_key: bool = True
    path_prefix: Annotated[str, AfterValidator(_path_prefix)] = ""
    trusted_proxies: Annotated[str, AfterValidator(_networks)] = "127.0.0.1,::1"
    hooks: NamedHooks = Field(default_factory=dict, repr=False, exclude=True)
    max_queued_jobs: PositiveInt = 10_000
    max_json_depth: PositiveInt = 20
    cache_bytes: PositiveInt = 2 * 2**30
    max_job_seconds: PositiveInt = 86_400
    max_worker_bytes: PositiveInt = 16 * 2**30
