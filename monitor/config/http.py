"""Where the API and the dashboard listen, and who may use them."""

from pydantic import SecretStr

from monitor.config.values import Settings


class Http(Settings):
    listen: str = "127.0.0.1:8080"
    token: SecretStr | None = None
    read_token: SecretStr | None = None
    public_url: str | None = None
