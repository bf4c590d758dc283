"""Where alerts go."""

import re
from base64 import b64decode
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator

from monitor.core.settings import OneOrMore, Settings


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


SecretUrl = Annotated[SecretStr, AfterValidator(_web_address)]
Headers = dict[
    Annotated[str, AfterValidator(_header_name)], Annotated[SecretStr, AfterValidator(_header_value)]
]


class Route(Settings):
    """Which alerts a channel takes."""

    severity: Annotated[tuple[Literal["page", "ticket"], ...], OneOrMore] = ("page", "ticket")
    models: Annotated[tuple[str, ...], OneOrMore] = ("*",)

    def accepts(self, model: str | None, severity: str) -> bool:
        """An alert about no one model concerns them all."""
        covered = model is None or any(model == each or fnmatchcase(model, each) for each in self.models)
        return covered and severity in self.severity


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


Channel = Annotated[
    WebhookSettings | PagerDutySettings | SlackSettings | AlertmanagerSettings | AppriseSettings,
    Field(discriminator="type"),
]
