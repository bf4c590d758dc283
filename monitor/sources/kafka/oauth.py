"""Tokens for an OAUTHBEARER login, by OAuth 2's client credentials grant (RFC 6749, section 4.4)."""

import re
import ssl
import time
from collections.abc import Callable
from urllib.parse import quote_plus

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import Unavailable

_RENEW_AFTER = 0.8  # of a token's life, which is before kafka-python logs in again


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0  # a token that does not say is used once


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, options: KafkaOptions, clock: Callable[[], float] = time.time):
        self._options, self._clock = options, clock
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        if (now := self._clock()) >= self._renew_at:
            grant = self._ask()
            self._token, self._renew_at = grant.access_token, now + _RENEW_AFTER * grant.expires_in
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._options.sasl_oauthbearer_extensions

    def _ask(self) -> _Grant:
        import httpx  # only this login needs it

        options = self._options
        given = options.revealed()
        url = httpx.URL(given["sasl_oauthbearer_token_endpoint_url"])
        endpoint = f"The token endpoint at {url.netloc.decode()}"
        form = {"grant_type": "client_credentials", "scope": options.sasl_oauthbearer_scope}
        login = given["sasl_oauthbearer_client_id"], given["sasl_oauthbearer_client_secret"]
        trusted = ssl.create_default_context()
        if options.ssl_cafile:
            trusted.load_verify_locations(options.ssl_cafile)
        try:
            response = httpx.post(
                url,
                data={name: value for name, value in form.items() if value},
                auth=(quote_plus(login[0]), quote_plus(login[1])),
                verify=trusted,
                timeout=options.request_timeout_ms / 1000,
            )
            if response.is_success:
                return msgspec.json.decode(response.content, type=_Grant, strict=False)
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            why = error if isinstance(error, httpx.HTTPError) else "its answer has no access_token"
            raise Unavailable(
                f"{endpoint} gave no token for Kafka ({why}); check kafka.sasl_oauthbearer_token_endpoint_url"
            ) from None
        # Only the standard's codes are shown, since the rest of an answer may repeat the secret.
        code = re.search(r"invalid_(client|scope|grant|request)|unauthorized_client|$", response.text)
        said = f"HTTP {response.status_code} {code and code[0]}".strip()
        raise Unavailable(
            f"{endpoint} gave no token for Kafka ({said}); check kafka.sasl_oauthbearer_client_id, "
            "sasl_oauthbearer_client_secret and sasl_oauthbearer_scope"
        )
