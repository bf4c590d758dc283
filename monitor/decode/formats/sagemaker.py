"""SageMaker's data capture and ground truth: JSON Lines, each with its payload as text."""

import csv
from base64 import b64decode
from math import isclose
from typing import Any

import msgspec

from monitor.decode.formats import kserve
from monitor.decode.formats.message import FAULTS, Document, WireMessage, loads_lines
from monitor.decode.formats.outputs import SOLE, Outputs, named
from monitor.decode.records import Rejected


class _Payload(msgspec.Struct):
    data: str
    encoding: str = "CSV"


class _Capture(msgspec.Struct, rename="camel"):
    endpoint_output: _Payload | None = None


class _Line(msgspec.Struct, rename="camel"):
    event_metadata: dict[str, Any]
    capture_data: _Capture | None = None
    ground_truth_data: _Payload | None = None


def events(outputs: Outputs, message: WireMessage) -> list[Document]:
    lines = loads_lines(message.value) if isinstance(message.value, bytes) else [message.value]
    return [event for line in lines for event in _events(outputs, msgspec.convert(line, _Line))]


def _events(outputs: Outputs, line: _Line) -> list[Document]:
    about = line.event_metadata
    if line.ground_truth_data:
        shared = {"id": about.get("eventId"), "eventMetadata": about}
        return [
            {**shared, "row": n, "outputs": row, "actual": row.get(SOLE, row)}
            for n, row in enumerate(_rows(line.ground_truth_data))
        ]
    if not line.capture_data:
        raise ValueError("it has neither `captureData` nor `groundTruthData`")
    if not line.capture_data.endpoint_output:
        return []
    return outputs.predictions(
        _rows(line.capture_data.endpoint_output),
        id=about.get("inferenceId") or about.get("eventId"),
        ts=about.get("inferenceTime"),
        eventMetadata=about,
    )


def _rows(payload: _Payload) -> list[Document]:
    encoding = payload.encoding.upper()
    data = b64decode(payload.data, validate=True) if encoding == "BASE64" else payload.data.encode()
    if not data.strip():
        raise ValueError("its `data` is empty")
    # Under BASE64 the content type is not to be trusted, and a bare number reads the same either way.
    if encoding == "JSON" or (encoding == "BASE64" and data.lstrip().startswith((b"{", b"["))):
        return [row for value in loads_lines(data) for row in _json_rows(value)]
    try:
        lines = csv.reader(data.decode("utf-8-sig").splitlines(), skipinitialspace=True)
        return [_csv_row([_cell(text) for text in line]) for line in lines if line]
    except csv.Error as error:
        raise Rejected("bad_format", f"its `data` is not CSV ({error}); check `encoding`") from None


def _json_rows(value: Any) -> list[Document]:
    if isinstance(value, dict) and "predictions" in value:
        return kserve.rows(value)
    return named(value if isinstance(value, list) and not _are_probabilities(value) else [value])


def _csv_row(cells: list[Any]) -> Document:
    if len(cells) == 1 or _are_probabilities(cells):
        return named([cells])[0]
    return {str(n): cell for n, cell in enumerate(cells)}


def _cell(text: str) -> Any:
    """Returns the number or list that the text holds, or else the text."""
    try:
        value = msgspec.json.decode(text)
    except FAULTS:
        return text
    return text if value is None else value


def _are_probabilities(cells: list[Any]) -> bool:
    return len(cells) > 1 and all(type(c) is float for c in cells) and isclose(sum(cells), 1, abs_tol=1e-4)
