"""The whole configuration."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import to_jsonable_python

from monitor.config.channels import Channel, SecretUrl
from monitor.config.http import Http
from monitor.config.kafka import KafkaOptions
from monitor.config.models import Model, is_pattern, matching, overlay
from monitor.config.sources import LiveSource
from monitor.core.counts import STEPS_KEPT
from monitor.core.errors import UsageError
from monitor.core.notification import LOG
from monitor.core.profile import Profiles
from monitor.core.settings import Duration, Name, OneOrMore, Settings, Window, WindowSetting
from monitor.core.times import DAY, HOUR, MINUTE, ceil, format_duration
from monitor.rules import RULES
from monitor.rules.context import Context

# The keys of a model's entry that only say where its alerts go. An address may hold a secret.
_NOT_STORED = ("runbook", "channels")
_POSTGRESQL = ("postgresql://", "postgres://", "postgresql+")


class Config(Settings):
    database_schema: str | None = Field(None, alias="schema")
    database: str = Field("sqlite:///monitor.db", repr=False)
    kafka: KafkaOptions = Field(default_factory=KafkaOptions, repr=False)
    sources: tuple[LiveSource, ...] = ()  # none: the topics predictions and outcomes, or either
    step: Duration = MINUTE
    windows: Annotated[tuple[WindowSetting, ...], OneOrMore, Field(min_length=1)] = (
        Window("1h", HOUR),
        Window("24h", DAY),
        Window("7d", 7 * DAY),
    )
    horizon: Annotated[Duration, Field(gt=0)] = 30 * DAY
    cache_dir: Path | None = None
    partitioned: bool = False
    models: dict[Name, dict[Any, Any]] = Field(default_factory=dict)
    retention: Duration | None = None  # None keeps history for good.
    channels: dict[str, Channel] = Field(default_factory=dict)
    heartbeat_url: SecretUrl | None = None
    http: Http = Field(default_factory=Http)

    @field_validator("database")
    @classmethod
    def _with_schema(cls, url: str, info: ValidationInfo) -> str:
        """Puts `schema` into a PostgreSQL URL, which then says all that is needed to find the tables."""
        schema = info.data.get("database_schema")
        if not schema or not url.startswith(_POSTGRESQL) or re.search("[?&]schema=", url):
            return url
        return f"{url}{'&' if '?' in url.rpartition('@')[2] else '?'}schema={quote(schema)}"

    @field_validator("step")
    @classmethod
    def _fits_an_hour(cls, step: int) -> int:
        if not step or HOUR % step:
            raise ValueError("a step must divide an hour, as 1s, 10s, 1m, 5m and 1h do")
        return step

    @field_validator("retention")
    @classmethod
    def _covers_what_is_read(cls, retention: int | None, info: ValidationInfo) -> int | None:
        entries, windows = info.data.get("models", {}), info.data.get("windows", ())
        spans = [STEPS_KEPT, info.data.get("horizon", 0), *(window.seconds for window in windows)]
        for name in entries:
            with suppress(ValidationError):  # That is reported under `models`.
                stated = overlay([{"windows": windows}, *map(entries.get, matching(entries, name))])
                model = Model.model_validate(stated)
                judged = (rule.window(model) for rule in RULES.values() if getattr(model, rule.name))
                spans += [model.settle or 0, *(each.seconds for each in (*model.windows, *judged) if each)]
        if retention is not None and retention < max(spans):
            raise ValueError(
                f"it must be at least {format_duration(ceil(max(spans), DAY))}, "
                "to cover two days, the `horizon`, and every window and `settle`"
            )
        return retention

    @cached_property
    def model(self) -> Callable[[str], Model]:
        """Returns a model's settings, by name. Models that match the same entries share one object."""

        @cache
        def merged(entries: tuple[str, ...]) -> Model:
            stated = overlay([{"windows": self.windows}, *(self.models[entry] for entry in entries)])
            return Model.model_validate(stated)

        # Bounded, since a wrong mapping can make every event a new model.
        return lru_cache(50_000)(lambda name: merged(matching(self.models, name)))

    @property
    def channel_names(self) -> list[str]:
        return list(self.channels)

    @property
    def named_models(self) -> list[str]:
        """The entries under `models` that are no patterns."""
        return [name for name in self.models if not is_pattern(name)]

    @property
    def alerts_url(self) -> str:
        """The address of the dashboard's list of alerts."""
        dashboard = self.http.public_url or f"http://{self.http.listen}"
        return f"{dashboard.rstrip('/')}/alerts"

    def route(self, model: str | None, severity: str, rule: str, segment: str | None = None) -> list[str]:
        """Returns the log, and the channels that take an alert and that its model has chosen."""
        own = self.model(model or "*")
        taking = (
            name
            for name, channel in self.channels.items()
            if channel.covers(model, own.tags) and channel.accepts(severity, rule, segment)
        )
        return [LOG, *(name for name in taking if own.channels is None or name in own.channels)]

    def rule_context(self, profiles: Profiles) -> Context:
        return Context(self.step, list(self.models), self.named_models, profiles)

    def to_stored(self) -> dict[str, Any]:
        """Returns the settings that figures and alerts depend on, as JSON. They include no secret."""
        entries = {
            name: {key: value for key, value in entry.items() if key not in _NOT_STORED}
            for name, entry in self.models.items()
        }
        return {
            "step": f"{self.step}s",
            "horizon": f"{self.horizon}s",
            "windows": [window.name for window in self.windows],
            "models": to_jsonable_python(entries, inf_nan_mode="strings", fallback=str),
            "stored_channels": self.channel_names,
        }

    def with_stored(self, stated: dict[str, Any]) -> "Config":
        """Returns a configuration of this one's database and the settings that `to_stored` gave."""
        return _StoredConfig.model_validate({**stated, "database": self.database})

    def check_partitioning(self) -> None:
        """Refuses what cannot be partitioned. Only the daemon asks, since `status` may read any database."""
        if not self.partitioned:
            return
        if not self.database.startswith(_POSTGRESQL):
            raise UsageError(
                "`partitioned: true` needs PostgreSQL, since SQLite has one writer on one machine. "
                "Set `database: postgresql://...`, or `partitioned: false`"
            )
        if files := [source.file for source in self.sources if source.file]:
            raise UsageError(
                f"`partitioned: true` cannot read the files {files[0]}, whose rows belong to no partition. "
                "Send them to a topic, keyed by id, or set `partitioned: false`"
            )
        if not self.kafka.group_id:
            raise UsageError(
                "`partitioned: true` shares the work through a consumer group; set kafka.group_id"
            )

    def __getstate__(self) -> dict[Any, Any]:
        """Returns what the decoding processes get, which leaves out the cache of models."""
        fields = {key: getattr(self, key) for key in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}


class _StoredConfig(Config):
    """Settings that were read from a database, which knows its channels only by name."""

    stored_channels: tuple[str, ...] = ()

    @property
    def channel_names(self) -> list[str]:
        return list(self.stored_channels)
