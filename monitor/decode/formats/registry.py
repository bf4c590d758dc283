"""A Schema Registry's HTTP API. No address or error of the client is quoted: either may hold a secret."""

import re
import ssl
from contextlib import suppress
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
_NO_SUCH_PATH = (400, 404, 405, 501)
_CONTEXT = re.compile(r":\.[^:]*:")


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
    subject: str | None = None
    kind: str | None = None
    references: list[_Reference] | None = None
    error_code: int | None = None


class RegistryClient:
    def __init__(self, settings: Registry, serialized: bool) -> None:
        self._settings = settings
        self._query = {"format": "serialized"} if serialized else {}
        self._url = urlsplit(settings.url.get_secret_value())
        self._host = self._url.netloc.rpartition("@")[2]

    def schema(self, id: int | UUID, subject: str) -> Schema:
        """Fetches a schema. The registry looks for the subject in each context, unless it names one."""
        subject = self._settings.subject or subject
        try:
            with self._connect() as http:
                if isinstance(id, UUID):
                    answer = self._by_guid(http, id)
                else:
                    answer = self._get(http, f"schemas/ids/{id}", **({"subject": subject} if subject else {}))
                imports = self._imports(http, answer, answer.subject or subject, set())
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            hint = "`ca_file`" if "certificate" in str(error).lower() else "that it is up, and `url`"
            raise self._unavailable(f"cannot be reached ({type(error).__name__}); check {hint}") from None
        return Schema(answer.kind or "AVRO", answer.schema or "", imports)

    def _by_guid(self, http: httpx.Client, guid: UUID) -> _Answer:
        """Fetches a schema by its GUID, for which registries before Confluent 8 have no path."""
        path = f"schemas/guids/{guid}"
        response = http.get(path, params=self._query)
        if response.status_code not in _NO_SUCH_PATH or _parsed(response).error_code in _NOT_FOUND:
            return self._checked(response, path)
        # A wrong address gives the same answer, so make sure of the registry before blaming the record.
        with suppress(Rejected):
            self._get(http, "schemas/ids/1")
        raise Rejected(
            "unknown_schema",
            f"the record starts like a GUID, and the registry at {self._host} has no GUIDs; "
            "check what produced it",
        )

    def _imports(self, http: httpx.Client, answer: _Answer, parent: str, seen: set[str]) -> dict[str, str]:
        found = {}
        context = _CONTEXT.match(parent)
        for reference in answer.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                subject = reference.subject
                if context and not _CONTEXT.match(subject):
                    subject = context[0] + subject
                path = f"subjects/{quote(subject, safe='')}/versions/{reference.version}"
                imported = self._get(http, path, deleted="true")
                found.update(self._imports(http, imported, imported.subject or subject, seen))
                found[reference.name] = imported.schema or ""
        return found

    def _get(self, http: httpx.Client, path: str, **query: str) -> _Answer:
        return self._checked(http.get(path, params=self._query | query), path)

    def _checked(self, response: httpx.Response, path: str) -> _Answer:
        answer, status = _parsed(response), response.status_code
        if status == 200 and answer.schema is not None:
            return answer
        if status == 404 and answer.error_code in _NOT_FOUND:
            raise Rejected(
                "unknown_schema",
                f"the registry at {self._host} has no {path}; check that the producer uses this registry, "
                "and name any other context under `registry`, as in `subject: ':.staging:'`",
            )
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


def _parsed(response: httpx.Response) -> _Answer:
    try:
        return msgspec.json.decode(response.content, type=_Answer)
    except msgspec.DecodeError:
        return _Answer()
