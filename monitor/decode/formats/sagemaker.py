"""SageMaker's data capture and ground truth: JSON Lines, each with its payload as text."""

import csv
import re
from base64 import b64decode
from typing import Any

import msgspec

from monitor.decode.formats import kserve
from monitor.decode.formats.message import FAULTS, Document, WireMessage, loads, loads_lines
from monitor.decode.formats.outputs import SOLE, Outputs, are_probabilities, named, one_row_or_many
from monitor.decode.records import Rejected

# XGBoost's container joins a batch's probabilities so: [0.1, 0.9],[0.8, 0.2]
_LISTS = re.compile(rb"(?:\[[-+.,e \d]+\][,\s]*)+")


class _Payload(msgspec.Struct):
    data: str
    encoding: str = "CSV"

    def read(self) -> tuple[bytes, bool]:
        """Returns the data, and whether it is JSON."""
        encoding = self.encoding.upper()
        data = b64decode(self.data, validate=True) if encoding == "BASE64" else self.data.encode()
        # Under BASE64 the content type is not to be trusted, and a bare number reads the same either way.
        return data, encoding == "JSON" or (encoding == "BASE64" and data.lstrip().startswith((b"{", b"[")))


class _Capture(msgspec.Struct, rename="camel"):
    endpoint_input: Any = None  # read only where the output leaves its rows in doubt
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
            for n, row in enumerate(_rows(outputs, line.ground_truth_data, None))
        ]
    if not line.capture_data:
        raise ValueError("it has neither `captureData` nor `groundTruthData`")
    if not line.capture_data.endpoint_output:
        return []
    return outputs.predictions(
        _rows(outputs, line.capture_data.endpoint_output, line.capture_data.endpoint_input),
        id=about.get("inferenceId") or about.get("eventId"),
        ts=about.get("inferenceTime"),
        eventMetadata=about,
    )


def _rows(outputs: Outputs, payload: _Payload, request: Any) -> list[Document]:
    data, is_json = payload.read()
    if not data.strip():
        raise ValueError("its `data` is empty")
    if _LISTS.fullmatch(data) and (not is_json or b"],[" in data):
        return named([loads(row) for row in re.findall(rb"\[.*?\]", data)])
    lines = loads_lines(data) if is_json else _csv_lines(data)
    if len(lines) == 1 and _is_flat(lines[0]):
        cells = lines[0]
        if not _is_one_row(outputs, cells, is_json, _count_rows(request)):
            return named(cells)
        return named([cells]) if is_json else [_csv_row(cells)]
    if is_json:
        return [row for value in lines for row in _json_rows(outputs, value)]
    return list(map(_csv_row, lines))


def _is_flat(line: Any) -> bool:
    return type(line) is list and len(line) > 1 and not any(isinstance(cell, list | dict) for cell in line)


def _is_one_row(outputs: Outputs, cells: list[Any], is_json: bool, asked: int | None) -> bool:
    """Returns whether a lone line is one row's values, since some containers put a whole batch on a line."""
    if asked in (1, len(cells)):
        return asked == 1
    if (mapped := outputs.is_one_row(SOLE)) is not None:
        return mapped
    if asked:
        raise ValueError(f"the request has {asked:,} rows, and the response {len(cells):,} values in a line")
    are_whole = all(type(cell) is float and cell.is_integer() for cell in cells)
    if are_whole and (are_probabilities(cells) or not is_json):
        raise one_row_or_many(SOLE, len(cells))
    return are_probabilities(cells) or not is_json


def _count_rows(request: Any) -> int | None:
    """Returns how many rows the captured request has, if that is certain."""
    try:
        data, is_json = msgspec.convert(request, _Payload).read()
        lines = loads_lines(data) if is_json else _csv_lines(data)
    except FAULTS:
        return None
    if not is_json:
        with_numbers = [any(type(cell) in (int, float) for cell in line) for line in lines]
        has_header = any(with_numbers[1:]) and not with_numbers[0]
        return len(lines) - has_header or None
    match lines:
        case [{"instances": list(rows)}] | [{"inputs": list(rows)}] | [list(rows)]:
            # A list of numbers may be one row's features.
            return len(rows) if rows and not isinstance(rows[0], int | float) else None
    return len(lines) if len(lines) > 1 else None


def _csv_lines(data: bytes) -> list[Any]:
    try:
        lines = csv.reader(data.decode("utf-8-sig").splitlines(), skipinitialspace=True)
        return [[_cell(text) for text in line] for line in lines if line]
    except csv.Error as error:
        raise Rejected("bad_format", f"its `data` is not CSV ({error}); check `encoding`") from None


def _json_rows(outputs: Outputs, value: Any) -> list[Document]:
    if isinstance(value, dict) and "predictions" in value:
        return kserve.rows(outputs, value)
    return named(value if isinstance(value, list) and not are_probabilities(value) else [value])


def _csv_row(cells: list[Any]) -> Document:
    if len(cells) == 1 or are_probabilities(cells):
        return named([cells])[0]
    return {str(n): cell for n, cell in enumerate(cells)}


def _cell(text: str) -> Any:
    """Returns the number or list that the text holds, or else the text."""
    try:
        value = msgspec.json.decode(text)
    except FAULTS:
        return text
    return text if value is None else value
