"""Where alerts go."""

import re
from base64 import b64decode
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator

from monitor.core.errors import UsageError
from monitor.core.labels import composed
from monitor.core.settings import OneOrMore, Settings
from monitor.rules import rule_named


def _web_address(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # its text would quote the address
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise ValueError("this is not a web address; give one such as https://example.com/path")
    return SecretStr(text)


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise ValueError("a header's name has only letters, digits and hyphens")
    return name


def _header_value(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header's value is one line of ASCII")
    return SecretStr(text)


def signing_key(secret: SecretStr) -> bytes:
    """The bytes that a Standard Webhooks secret stands for."""
    encoded = secret.get_secret_value().strip().removeprefix("whsec_").rstrip("=")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise ValueError(
            "a secret is whsec_ and 24 to 64 bytes in base64, as `openssl rand -base64 32` gives"
        )
    return key


def _rule(name: str) -> str:
    try:
        return rule_named(name).name
    except UsageError as error:
        raise ValueError(str(error)) from None


def _segment(pattern: str) -> str:
    name, equals, value = pattern.partition("=")
    if not equals:
        raise ValueError(f"{pattern!r} is not a segment; give NAME=VALUE, such as tenant=acme or tenant=*")
    return composed(f"{name.strip()}={value.strip()}")


def _topic(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII) or name in (".", ".."):
        raise ValueError("a topic's name has up to 249 letters, digits, dots, hyphens and underscores")
    return name


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(name == each or fnmatchcase(name, each) for each in patterns)


SecretUrl = Annotated[SecretStr, AfterValidator(_web_address)]
Headers = dict[
    Annotated[str, AfterValidator(_header_name)], Annotated[SecretStr, AfterValidator(_header_value)]
]


class Route(Settings):
    """Which alerts a channel takes."""

    severity: Annotated[tuple[Literal["page", "ticket"], ...], OneOrMore] = ("page", "ticket")
    models: Annotated[tuple[str, ...], OneOrMore] = ("*",)
    tags: dict[str, Annotated[tuple[str, ...], OneOrMore, Field(min_length=1)]] = Field(default_factory=dict)
    rules: (
        Annotated[tuple[Annotated[str, AfterValidator(_rule)], ...], OneOrMore, Field(min_length=1)] | None
    ) = None
    segments: (
        Annotated[tuple[Annotated[str, AfterValidator(_segment)], ...], OneOrMore, Field(min_length=1)] | None
    ) = None

    @property
    def is_filtered(self) -> bool:
        """Whether it hears only of the alerts that it takes, and not of the rest of their incidents."""
        return bool(self.tags or self.rules or self.segments)

    def covers(self, model: str | None, tags: Mapping[str, str]) -> bool:
        """Returns whether it takes a model's alerts. An alert about no one model concerns them all."""
        has_tags = all(tags.get(name) in values for name, values in self.tags.items())
        return model is None or (has_tags and _is_among(model, self.models))

    def accepts(self, severity: str, rule: str, segment: str | None) -> bool:
        in_segments = not self.segments or (segment is not None and _is_among(segment, self.segments))
        return in_segments and severity in self.severity and (not self.rules or rule in self.rules)


class WebhookSettings(Route):
    type: Literal["webhook"]
    url: SecretUrl
    secret: SecretStr | None = None
    headers: Headers = Field(default_factory=dict)
    updates: bool = False

    @field_validator("secret")
    @classmethod
    def _can_sign(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            signing_key(secret)
        return secret


class PagerDutySettings(Route):
    type: Literal["pagerduty"]
    routing_key: SecretStr
    url: SecretUrl = SecretStr("https://events.pagerduty.com/v2/enqueue")

    @field_validator("routing_key")
    @classmethod
    def _is_an_integration_key(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value().strip()
        if len(text) != 32:
            raise ValueError(f"an Events API v2 integration key has 32 characters, and this has {len(text)}")
        return SecretStr(text)


class SlackSettings(Route):
    type: Literal["slack"]
    url: SecretUrl


class AlertmanagerSettings(Route):
    type: Literal["alertmanager"]
    url: Annotated[tuple[SecretUrl, ...], OneOrMore, Field(min_length=1)]  # every member of the cluster
    headers: Headers = Field(default_factory=dict)


class AppriseSettings(Route):
    type: Literal["apprise"]
    url: SecretStr

    @field_validator("url")
    @classmethod
    def _is_installed(cls, url: SecretStr) -> SecretStr:
        if not find_spec("apprise"):
            raise ValueError("this channel needs Apprise: pip install 'mcc-monitor[apprise]'")
        return url


class KafkaChannelSettings(Route):
    type: Literal["kafka"]
    topic: Annotated[str, AfterValidator(_topic)]
    updates: bool = False


Channel = Annotated[
    WebhookSettings
    | PagerDutySettings
    | SlackSettings
    | AlertmanagerSettings
    | AppriseSettings
    | KafkaChannelSettings,
    Field(discriminator="type"),
]
