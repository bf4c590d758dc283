"""A Schema Registry on loopback: enough of its API for Confluent's serializers and for the monitor."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit


class Registry:
    def __init__(self):
        self.schemas = []
        self.asked = []  # the path of each GET
        self.has_guids = True  # as from Confluent 8
        self.status = None  # when set, the answer to everything
        self.authorization = None  # when set, the header that a GET must have
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, body):
        for known in self.schemas:
            if (known["subject"], known["schema"]) == (subject, body["schema"]):
                return known
        id = 1 + sum(_split(known["subject"])[0] == _split(subject)[0] for known in self.schemas)
        version = 1 + sum(known["subject"] == subject for known in self.schemas)
        known = body | {
            "subject": subject,
            "version": version,
            "id": id,
            "guid": str(uuid.UUID(int=len(self.schemas) + 1)),
        }
        if known.get("schemaType") == "AVRO":
            del known["schemaType"]
        self.schemas.append(known)
        return known

    def find(self, path, query):
        match path:
            case ["schemas", "guids", guid] if self.has_guids:
                found = [known for known in self.schemas if known["guid"] == guid]
            case ["schemas", "ids", id]:
                found = self._with_id(id, query.get("subject", [""])[0])
            case ["subjects", subject, "versions", version]:
                found = [k for k in self.schemas if (k["subject"], str(k["version"])) == (subject, version)]
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        if not found:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if found[0].get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            return 200, found[0] | {"schema": 'syntax = "proto3";'}
        return 200, found[0]

    def _with_id(self, id, subject):
        """Looks as Confluent's does: for the subject in each context, and then in the subject's context."""
        context, name = _split(subject)
        known = [(*_split(each["subject"]), each) for each in self.schemas if str(each["id"]) == id]
        named = [each for within, own, each in known if own == name and context in ("", within)]
        return named or [each for within, _, each in known if within == context]


def _split(subject):
    """Returns a subject's context and its name."""
    context, colon, name = subject.rpartition(":")
    return context + colon, name


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, url = self.server.registry, urlsplit(self.path)
        registry.asked.append(url.path)
        if registry.status:
            self._answer(registry.status, {"error_code": 50001, "message": "Store error"})
        elif registry.authorization not in (None, self.headers["Authorization"]):
            self._answer(401, {"error_code": 401, "message": f"Bad {self.headers['Authorization']}"})
        else:
            self._answer(*registry.find(list(map(unquote, url.path.split("/")[1:])), parse_qs(url.query)))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(
            200, self.server.registry.register(unquote(urlsplit(self.path).path.split("/")[2]), body)
        )

    def _answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
