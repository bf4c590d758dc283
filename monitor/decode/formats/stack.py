"""Which layers a source's `format` stands for, and the fields that they preset."""

from collections.abc import Callable
from functools import partial
from typing import Any

from monitor.config.sources import EVENT_FIELDS, Source
from monitor.decode.formats import cloudevents, connect, debezium, framing, kserve, mongodb, sagemaker, seldon
from monitor.decode.formats.local_times import LocalTimes
from monitor.decode.formats.message import FAULTS, Document, WireMessage
from monitor.decode.formats.outputs import Outputs
from monitor.decode.records import Rejected

_SERVERS = {"kserve": kserve.events, "seldon": seldon.events, "sagemaker": sagemaker.events}


class FormatStack:
    """The envelopes to remove from a message, outermost first, and the function that gives its events."""

    def __init__(self, source: Source) -> None:
        formats = set(source.format)
        self._name = " and ".join(source.format)
        self._connect = bool(formats & {"connect", "debezium"})
        self._framing = framing.Framing(source) if formats & framing.FORMATS else None
        self._wrappings: list[Callable[[WireMessage], None]] = []
        self._events: Callable[[WireMessage], list[Document]] = _itself
        self.fields: dict[str, Any] = {field: field for field in EVENT_FIELDS} | source.fields
        self.where = dict(source.where)
        self.wrappers: set[str] = set()  # the keys under which the layers hold the event
        self.reads_headers = self._framing is not None
        self.is_plain = formats == {"json"}
        # Each change to a row is a record of its own, so a record's place cannot name the row.
        self.needs_ids = "debezium" in formats

        ts = self.fields["ts"]
        is_zoned = source.timezone != "UTC" and isinstance(ts, str) and not ts.startswith("$")
        self._local_times = LocalTimes(source, ts) if is_zoned else None

        if formats & {"cloudevents", "kserve", "seldon", "debezium"}:
            self._wrappings.append(cloudevents.unwrap)
            self.wrappers.add("data")
        if formats & {"cloudevents", "kserve", "seldon"}:  # Debezium's CloudEvents are always structured
            self.reads_headers = True
        if self._framing:
            self._wrappings.append(self._framing.unwrap)
        if self._connect:
            self._wrappings.append(connect.unwrap)
            self.wrappers.add("payload")
        if "debezium" in formats:
            self._events = partial(debezium.events, source)
            self.wrappers.add("after")
        elif self._connect:
            self._events = partial(connect.events, source)
        for name in formats & _SERVERS.keys():
            self._events = partial(_SERVERS[name], Outputs(source))
            self.fields = _served(self.fields)
        if "kserve" in formats:
            self.where = kserve.WHERE | self.where

    def begin_piece(self, source: str) -> None:
        if self._framing:
            self._framing.begin_piece(source)

    def events(self, message: WireMessage) -> list[Document]:
        """Returns the events of a message, or none if it carries nothing to count."""
        try:
            for unwrap in self._wrappings:
                unwrap(message)
                if message.value is None:
                    return []
            events = self._events(message)
            if self._local_times:
                self._local_times.rewrite(message, events)
            return events
        except Rejected:
            raise
        except FAULTS as error:
            detail = f"the message is not {self._name} ({error}); check the source's `format`"
            raise Rejected("bad_format", detail) from None

    def key(self, key: bytes, headers: dict[bytes, bytes]) -> Any:
        """Returns what a key holds if it is wrapped as the values are, and otherwise its bytes."""
        message = WireMessage(key, headers)
        try:
            if self._framing:
                self._framing.unwrap(message, framing.KEY_HEADER)
            elif self._connect and key.startswith((b"{", b'"')):
                connect.unwrap(message)
        except FAULTS:
            return key
        return mongodb.key(message.value) if self._connect else message.value


def _itself(message: WireMessage) -> list[Document]:
    return [message.document()]


def _served(fields: dict[str, Any]) -> dict[str, Any]:
    """Adds a model server's preset fields. Its rows share an id, unless an output gives each its own."""
    own_ids = str(fields["id"]).startswith("outputs.")
    return {"probabilities": "probabilities", "row": None if own_ids else "row"} | fields
