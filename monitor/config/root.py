"""The whole configuration."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from monitor.config.channels import Channel, SecretUrl
from monitor.config.http import Http
from monitor.config.kafka import KafkaOptions
from monitor.config.models import Model, matching, overlay
from monitor.config.sources import LiveSource
from monitor.core.errors import UsageError
from monitor.core.settings import Duration, Name, OneOrMore, Settings, Window, WindowSetting
from monitor.core.times import DAY, HOUR, MINUTE


class Config(Settings):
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
    channels: dict[str, Channel] = Field(default_factory=dict)
    heartbeat_url: SecretUrl | None = None
    http: Http = Field(default_factory=Http)

    @field_validator("step")
    @classmethod
    def _fits_an_hour(cls, step: int) -> int:
        if not step or HOUR % step:
            raise ValueError("a step must divide an hour, as 1s, 10s, 1m, 5m and 1h do")
        return step

    @cached_property
    def model(self) -> Callable[[str], Model]:
        """A model's settings, by its name. Models that match the same entries share one object."""

        @cache
        def merged(entries: tuple[str, ...]) -> Model:
            stated = overlay([{"windows": self.windows}, *(self.models[entry] for entry in entries)])
            return Model.model_validate(stated)

        # Bounded, since a wrong mapping can make every event a new model.
        return lru_cache(50_000)(lambda name: merged(matching(self.models, name)))

    def check_partitioning(self) -> None:
        """Apart from validation, since only the daemon is bound by it: `status` may read any database."""
        if not self.partitioned:
            return
        if not self.database.startswith(("postgresql://", "postgres://", "postgresql+")):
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
        """For the decoding processes, without the cache."""
        return super().__getstate__() | {"__dict__": {key: getattr(self, key) for key in Config.model_fields}}
