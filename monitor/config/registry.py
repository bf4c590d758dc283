"""Where the schemas of Avro and Protobuf messages are."""

from urllib.parse import urlsplit

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from monitor.config.http import Token
from monitor.core.settings import Settings


class Registry(Settings):
    """A Schema Registry, and how to sign in to it."""

    url: SecretStr  # it may hold a password
    username: str | None = None
    password: SecretStr | None = None
    token: Token | None = None
    headers: dict[str, Token] = Field(default_factory=dict)
    ca_file: FilePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # its message would quote the address
            whole = False
        if not whole or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError(
                "give an address such as https://registry:8081, and any password under `password`"
            )
        return url
