"""Where the API and the dashboard listen, and who may use them."""

import re
from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, field_validator, model_validator

from monitor.core.settings import Settings


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _fits_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("a token is one line of ASCII; `openssl rand -hex 24` makes a good one")
    return SecretStr(text)


Token = Annotated[SecretStr, AfterValidator(_fits_a_header)]


class Http(Settings):
    listen: str = "127.0.0.1:8080"
    token: Token | None = None
    read_token: Token | None = None
    public_url: str | None = None

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def prefix(self) -> str:
        """The path that the site is served under, such as `/mcc`. It is empty at the root."""
        return urlsplit(self.public_url or "").path

    @property
    def needs_a_token(self) -> bool:
        return bool(self.token or self.read_token)

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str) -> str:
        parts = re.fullmatch(r"(?:(\[[\da-fA-F:.]+\]|[\w.-]*):)?(\d{1,5})", listen.strip(), re.ASCII)
        if not parts or int(parts[2]) > 65535:
            raise ValueError("give a host and a port, such as 127.0.0.1:8080, 0.0.0.0:8080 or '[::1]:8080'")
        # As elsewhere, a port alone is local, and `:8080` means every interface.
        host, port = parts.groups()
        if host is None:
            host = "127.0.0.1"
        return f"{host or '0.0.0.0'}:{port}"

    @field_validator("public_url")
    @classmethod
    def _is_a_site(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[^\s?#]*)?", url):
            raise ValueError("this is not a site's address; give one such as https://monitor.example.com")
        url = url and urlsplit(url).geturl().rstrip("/")
        if not re.fullmatch(r"(/(?!\.)[\w.~-]+)*", urlsplit(url or "").path, re.ASCII):
            raise ValueError("its path may hold only letters, digits and - _ . ~, as in /tools/mcc-monitor")
        return url

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not (is_loopback(self.address[0]) or self.needs_a_token):
            raise ValueError(
                f"other machines can reach {self.listen}, so it needs a token. "
                'Add `token: "${MONITOR_TOKEN}"`, or listen on 127.0.0.1'
            )
        if self.token and self.token == self.read_token:
            raise ValueError("read_token is the same as token, so it could change things; give it its own")
        return self
