"""A Schema Registry's HTTP API. No address or error of the client is quoted: either may hold a secret."""

import ssl
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit
from uuid import UUID

import httpx
import msgspec

from monitor.config.sources import Registry
from monitor.core.errors import Unavailable
from monitor.decode.records import Rejected

_TIMEOUT = 5
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema


class Schema(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    imports: dict[str, str]  # what it refers to, by name, each after all that it needs itself


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename={"kind": "schemaType"}):
    schema: str | None = None
    kind: str | None = None
    references: list[_Reference] | None = None
    error_code: int | None = None


class RegistryClient:
    def __init__(self, settings: Registry, serialized: bool) -> None:
        self._settings = settings
        self._query = {"format": "serialized"} if serialized else {}
        self._url = urlsplit(settings.url.get_secret_value())
        self._host = self._url.netloc.rpartition("@")[2]

    def schema(self, id: int | UUID) -> Schema:
        try:
            with self._connect() as http:
                answer = self._get(http, f"schemas/{'guids' if isinstance(id, UUID) else 'ids'}/{id}")
                imports = self._imports(http, answer, set())
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            hint = "`ca_file`" if "certificate" in str(error).lower() else "that it is up, and `url`"
            raise self._unavailable(f"cannot be reached ({type(error).__name__}); check {hint}") from None
        return Schema(answer.kind or "AVRO", answer.schema or "", imports)

    def _imports(self, http: httpx.Client, answer: _Answer, seen: set[str]) -> dict[str, str]:
        found = {}
        for reference in answer.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                imported = self._get(http, path, deleted="true")
                found.update(self._imports(http, imported, seen))
                found[reference.name] = imported.schema or ""
        return found

    def _get(self, http: httpx.Client, path: str, **query: str) -> _Answer:
        response = http.get(path, params=self._query | query)
        try:
            answer = msgspec.json.decode(response.content, type=_Answer)
        except msgspec.DecodeError:
            answer = _Answer()
        status = response.status_code
        if status == 200 and answer.schema is not None:
            return answer
        if status == 404 and answer.error_code in _NOT_FOUND:
            detail = f"the registry at {self._host} has no {path}; check that the producer uses this registry"
            raise Rejected("unknown_schema", detail)
        if status in (401, 403):
            raise self._unavailable(
                f"refuses the sign-in (HTTP {status}); check `username`, `password` or `token`"
            )
        raise self._unavailable(f"answers HTTP {status} with no schema; check that it is up, and `url`")

    def _connect(self) -> httpx.Client:
        settings, url = self._settings, self._url
        headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        headers["Accept"] = "application/vnd.schemaregistry.v1+json"
        if settings.token:
            headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"
        user = settings.username or unquote(url.username or "")
        password = settings.password.get_secret_value() if settings.password else unquote(url.password or "")
        return httpx.Client(
            base_url=f"{url.scheme}://{self._host}{url.path}",  # httpx logs it
            auth=(user, password) if user else None,
            headers=headers,
            verify=self._trust,
            timeout=_TIMEOUT,
        )

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        ca_file = self._settings.ca_file
        return ssl.create_default_context(cafile=ca_file) if ca_file else httpx.create_ssl_context()

    def _unavailable(self, why: str) -> Unavailable:
        return Unavailable(f"The schema registry at {self._host} {why}. Its events wait in Kafka.")
