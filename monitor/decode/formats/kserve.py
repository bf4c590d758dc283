"""KServe's inference logger: responses in the v1 protocol, or in the Open Inference Protocol (v2)."""

import json
from typing import Any

import msgspec

from monitor.decode.formats.message import Document, WireMessage
from monitor.decode.formats.outputs import Outputs, named, tensor_cells, unpack_tensor

# A transformer and an explainer log under the same id as their predictor.
WHERE: dict[str, tuple[Any, ...]] = {"$envelope.component": ("predictor", None)}


class _Parameters(msgspec.Struct):
    binary_data_size: int | None = None


class _Tensor(msgspec.Struct):
    name: str
    shape: list[int]
    datatype: str = ""
    data: list[Any] | None = None
    parameters: _Parameters | None = None


def events(outputs: Outputs, message: WireMessage) -> list[Document]:
    attributes = message.envelope
    if str(attributes.get("type")).endswith(".request"):
        return []
    binary = _split_off_binary(message)
    body = message.document()
    if "instances" in body or "inputs" in body:
        return []
    return outputs.predictions(
        rows(body, binary),
        id=attributes.get("id") or body.get("id"),
        model=attributes.get("inferenceservicename") or body.get("model_name"),
        version=body.get("model_version"),
        response=body,
    )


def rows(body: Document, binary: bytes = b"") -> list[Document]:
    """Returns each row's outputs by name."""
    if "predictions" in body:
        predictions = body["predictions"]
        return named(predictions if isinstance(predictions, list) else [predictions])
    if "outputs" not in body:
        raise ValueError("it has neither `predictions` nor `outputs`")
    columns, at = {}, 0
    for tensor in msgspec.convert(body["outputs"], list[_Tensor]):
        if size := tensor.parameters and tensor.parameters.binary_data_size:
            if size < 0:
                raise ValueError("a binary output has a negative size")
            tensor.data = unpack_tensor(tensor.datatype, binary[at : at + size])
            at += size
        columns[tensor.name] = tensor_cells(tensor.shape, tensor.data or [])
    # An output with fewer rows is about the whole batch.
    length = max(map(len, columns.values()), default=0)
    found: list[Document] = [{} for _ in range(length)]
    for name, column in columns.items():
        if len(column) == length:
            for row, cell in zip(found, column, strict=True):
                row[name] = cell
    return found


def _split_off_binary(message: WireMessage) -> bytes:
    """Removes and returns the raw tensors that may follow the JSON. The logger omits their length."""
    data = message.value
    if not isinstance(data, bytes) or b'"binary_data_size"' not in data:
        return b""
    data = data.lstrip()
    _, end = json.JSONDecoder().raw_decode(data.decode("latin-1"))
    message.value = data[:end]
    return data[end:]
