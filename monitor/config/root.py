"""The whole configuration."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from monitor.config.channels import Channel, SecretUrl
from monitor.config.http import Http
from monitor.config.kafka import KafkaOptions
from monitor.config.models import Model, matching, overlay
from monitor.config.sources import LiveSource
from monitor.config.values import Duration, OneOrMore, Settings, Window, WindowSetting
from monitor.times import DAY, HOUR, MINUTE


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
    models: dict[str, dict[Any, Any]] = Field(default_factory=dict)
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
    def _by_name(self) -> dict[str, Model]:
        return {}

    @cached_property
    def _by_entries(self) -> dict[tuple[str, ...], Model]:
        return {}

    def model(self, name: str) -> Model:
        """A model's settings. Models that match the same entries share one object."""
        if name not in self._by_name:
            entries = matching(self.models, name)
            if entries not in self._by_entries:
                stated = overlay([{"windows": self.windows}, *(self.models[entry] for entry in entries)])
                self._by_entries[entries] = Model.model_validate(stated)
            self._by_name[name] = self._by_entries[entries]
        return self._by_name[name]
