"""CloudEvents: attributes in `ce_` headers (binary mode), or around the data (structured mode)."""

from base64 import b64decode

from monitor.decode.formats.message import WireMessage


def unwrap(message: WireMessage) -> None:
    """Leaves the event's data, which is None if it has none. Any other message passes as it is."""
    if _is_structured(message):
        attributes = message.document()
        data, encoded = attributes.pop("data", None), attributes.pop("data_base64", None)
        if attributes.get("datacontenttype") == "application/avro":
            encoded = encoded or data  # Debezium writes base64 under `data`
        message.value = b64decode(encoded, validate=True) if isinstance(encoded, str) else data
    else:
        attributes = {
            name[3:].decode(errors="replace"): value.decode(errors="surrogateescape")
            for name, value in message.headers.items()
            if name.startswith(b"ce_")
        }
    message.envelope = attributes
    message.ts = attributes.get("time")


def _is_structured(message: WireMessage) -> bool:
    if message.headers.get(b"content-type", b"").lower().startswith(b"application/cloudevents"):
        return True
    # Files have no headers, and some bridges drop them.
    if b"ce_specversion" in message.headers or b'"specversion"' not in message.value:
        return False
    return "specversion" in message.document()
