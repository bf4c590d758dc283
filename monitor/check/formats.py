"""Finds a wire format that the source does not state."""

from collections import Counter
from collections.abc import Iterator

from monitor.check.sample import RecordSample, SampledSource, unwrapped
from monitor.check.setup import CheckResult, Level, Setup, suggestion
from monitor.decode.formats import framing
from monitor.decode.formats.message import Document, WireMessage
from monitor.decode.formats.stack import FormatStack

# Each format, and keys that its documents have between them.
_SIGNS = [
    ("cloudevents", {"specversion", "source"}),
    ("connect", {"schema", "payload"}),
    ("debezium", {"op", "after"}),
    ("debezium", {"before", "after"}),  # within its CloudEvents
    ("sagemaker", {"captureData"}),
    ("sagemaker", {"groundTruthData"}),
    ("kserve", {"predictions"}),
    ("kserve", {"model_name", "outputs"}),
    ("seldon", {"truth", "reward"}),
    ("seldon", {"truth", "response"}),
    ("seldon", {"data", "meta"}),
]


def examine(setup: Setup) -> Iterator[CheckResult]:
    for index, stream in enumerate(setup.streams):
        if 2 * sum(stream.counters.rejected.values()) <= stream.counters.read - stream.counters.tombstones:
            continue
        tried = stream
        while (layer := _outermost(tried)) and layer not in tried.source.format:
            formats = [name for name in tried.source.format if name != "json"]
            if layer in framing.FORMATS:
                formats = [name for name in formats if name not in framing.FORMATS]
            if layer in ("avro", "protobuf") and not stream.source.registry:
                yield _needs_registry(stream, layer)
                break
            try:
                tried = tried.replace(format=[*formats, layer])
            except ValueError:  # two formats that exclude each other
                break
        if tried is not stream:
            formats = [
                name
                for name in tried.source.format
                if name != "connect" or "debezium" not in tried.source.format
            ]
            text = f"its messages are in the format {' and '.join(formats)}"
            fix = setup.fix_source(index, format=formats if len(formats) > 1 else formats[0])
            yield CheckResult(Level.PROBLEM, "format", stream.name, text, fix)


def _outermost(stream: SampledSource) -> str | None:
    """Returns the format that most messages still show, once the stated ones are removed."""
    stack, seen = FormatStack(stream.source), Counter[str | None]()
    for sample in stream.samples:
        for _, message in sample.messages() if isinstance(sample, RecordSample) else ():
            framed = None if framing.FORMATS & set(stream.source.format) else _framing(message)
            seen[framed or next(map(_wrapping, unwrapped(stack, message)), None)] += 1
    named = [name for name, count in seen.most_common() if name and 4 * count >= seen.total()]
    return named[0] if named else None


def _framing(message: WireMessage) -> str | None:
    if framing.VALUE_HEADER in message.headers:
        body = message.value
    elif message.value[:1] == b"\0" and len(message.value) > 5:
        body = message.value[5:]
    else:
        return None
    # Protobuf starts with the index of its first message, then the tag of its first field.
    if body[:2] in (b"\0\n", b"\0\x08"):
        return "protobuf"
    return "json_schema" if body[:1] == b"{" else "avro"


def _wrapping(document: Document) -> str | None:
    return next((name for name, keys in _SIGNS if keys <= document.keys()), None)


def _needs_registry(stream: SampledSource, layer: str) -> CheckResult:
    text = (
        f"its messages are framed for a Schema Registry, and look like {layer}; give the registry's address"
    )
    fix = suggestion(stream, format=layer, registry="https://HOST:8081")
    return CheckResult(Level.PROBLEM, "format", stream.name, text, fix)
