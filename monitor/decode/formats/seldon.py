"""Seldon Core 1's logged responses, and its feedback, which brings the truth."""

from typing import Any

import msgspec

from monitor.decode.formats import kserve
from monitor.decode.formats.message import Document, WireMessage, as_object
from monitor.decode.formats.outputs import SOLE, Outputs, named, names_a_role, tensor_cells

# Seldon's own Kafka logger sends these with no `ce_` before them.
_HEADERS = ("type", "requestid", "modelid", "inferenceservicename", "namespace", "endpoint")


class _DenseTensor(msgspec.Struct):
    shape: list[int]
    values: list[Any]


class _TensorFlow(msgspec.Struct, rename="camel"):
    tensor_shape: dict[str, list[dict[str, int | str]]] = {}
    float_val: list[float] = []
    double_val: list[float] = []
    int_val: list[int] = []
    int64_val: list[int | str] = []


class _Data(msgspec.Struct):
    names: list[str] = []
    ndarray: list[Any] | None = None
    tensor: _DenseTensor | None = None
    tftensor: _TensorFlow | None = None

    def cells(self) -> list[Any]:
        if self.tensor:
            return tensor_cells(self.tensor.shape, self.tensor.values)
        if tf := self.tftensor:
            shape = [int(dimension.get("size", 0)) for dimension in tf.tensor_shape.get("dim", [])]
            return tensor_cells(shape, tf.float_val or tf.double_val or tf.int_val or tf.int64_val)
        if self.ndarray is None:
            raise ValueError("it has no `data`, `jsonData` or `strData` that holds rows")
        return self.ndarray


def events(outputs: Outputs, message: WireMessage) -> list[Document]:
    plain = ((name, message.headers.get(name.encode())) for name in _HEADERS)
    attributes = {name: value.decode(errors="surrogateescape") for name, value in plain if value}
    message.envelope = attributes = attributes | message.envelope
    if str(attributes.get("type")).endswith(".request"):
        return []
    body = message.document()
    is_feedback = not body.keys().isdisjoint(("request", "response", "truth", "reward"))
    response, truth = (body.get("response"), body.get("truth")) if is_feedback else (body, None)
    if not body or (is_feedback and not truth):
        return []  # a reward is not a label
    shared = {
        "id": _puid(response) or attributes.get("requestid"),
        "model": attributes.get("inferenceservicename"),
    }
    found = outputs.predictions(_rows(outputs, response), **shared) if response else []
    if truth:
        labels = [_label(row) for row in _rows(outputs, truth)]
        found = found or [{**shared, "row": n} for n in range(len(labels))]
        if len(found) != len(labels):
            raise ValueError(f"`response` has {len(found)} rows, and `truth` has {len(labels)}")
        for event, label in zip(found, labels, strict=True):
            event["actual"] = label
    return found


def _puid(response: Any) -> Any:
    """Returns the id of the original request. Feedback may have been sent under another."""
    meta = response.get("meta") if isinstance(response, dict) else None
    return meta.get("puid") if isinstance(meta, dict) else None


def _rows(outputs: Outputs, payload: object) -> list[Document]:
    body = as_object(payload)
    for key in ("jsonData", "strData"):
        if key in body:
            return named(body[key] if isinstance(body[key], list) else [body[key]])
    if "predictions" in body or "outputs" in body:
        return kserve.rows(outputs, body)
    data = msgspec.convert(body.get("data", {}), _Data)
    cells = data.cells()
    if len(cells) == len(data.names) > 1 and not isinstance(cells[0], list):
        cells = [cells]  # one row, sent without its batch
    # Names of classes are not used, since the truth is often sent without them.
    if any(map(names_a_role, data.names)):
        cells = [dict(zip(data.names, c, strict=False)) if isinstance(c, list) else c for c in cells]
    return named(cells)


def _label(row: Document) -> Any:
    """Returns the row's class, or the position of the 1 in a one-hot list."""
    cell = row.get(SOLE, next(iter(row.values())) if len(row) == 1 else row)
    if isinstance(cell, list) and cell.count(1) == 1 and cell.count(0) == len(cell) - 1:
        return cell.index(1)
    return cell
