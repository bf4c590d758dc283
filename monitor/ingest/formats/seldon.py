"""Seldon Core 1's logged responses, and its feedback, which brings the truth."""

from typing import Any

import msgspec

from monitor.ingest.formats import kserve, tensors
from monitor.ingest.formats.message import Document, Message, as_object
from monitor.ingest.formats.outputs import SOLE, Outputs, named, names_a_role

# Seldon's own Kafka logger sends these with no `ce_` before them.
_HEADERS = ("type", "requestid", "modelid", "inferenceservicename", "namespace", "endpoint")


class _Tensor(msgspec.Struct):
    shape: list[int]
    values: list[Any]


class _Data(msgspec.Struct):
    names: list[str] = []
    ndarray: list[Any] | None = None
    tensor: _Tensor | None = None


def events(outputs: Outputs, message: Message) -> list[Document]:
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
    found = outputs.predictions(_rows(response), **shared) if response else []
    if truth:
        labels = [_label(row) for row in _rows(truth)]
        found = found or [{**shared, "row": n} for n in range(len(labels))]
        if len(found) != len(labels):
            raise ValueError(f"`response` has {len(found)} rows, and `truth` has {len(labels)}")
        for event, label in zip(found, labels, strict=True):
            event["actual"] = label
    return found


def _puid(response: Any) -> Any:
    """The id of the original request, which feedback may not have been sent under."""
    meta = response.get("meta") if isinstance(response, dict) else None
    return meta.get("puid") if isinstance(meta, dict) else None


def _rows(payload: object) -> list[Document]:
    body = as_object(payload)
    for key in ("jsonData", "strData"):
        if key in body:
            return named(found if isinstance(found := body[key], list) else [found])
    if "predictions" in body or "outputs" in body:
        return kserve.rows(body)
    data = msgspec.convert(body.get("data", {}), _Data)
    cells = tensors.cells(data.tensor.shape, data.tensor.values) if data.tensor else data.ndarray
    if cells is None:
        raise ValueError("it has no `data.ndarray`, `data.tensor`, `jsonData` or `strData`")
    if len(cells) == len(data.names) > 1 and not isinstance(cells[0], list):
        cells = [cells]  # one row, sent without its batch
    # Names of classes are not used, since the truth is often sent without them.
    if any(map(names_a_role, data.names)):
        cells = [dict(zip(data.names, c, strict=False)) if isinstance(c, list) else c for c in cells]
    return named(cells)


def _label(row: Document) -> Any:
    """A class, or the position of the one in a one-hot list."""
    cell = row.get(SOLE, next(iter(row.values())) if len(row) == 1 else row)
    if isinstance(cell, list) and cell.count(1) == 1 and cell.count(0) == len(cell) - 1:
        return cell.index(1)
    return cell
