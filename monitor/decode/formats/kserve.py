"""KServe's inference logger: responses in the v1 protocol, or in the Open Inference Protocol (v2)."""

import json
from typing import Any

import msgspec

from monitor.decode.formats.message import Document, WireMessage
from monitor.decode.formats.outputs import (
    Outputs,
    are_probabilities,
    named,
    names_a_role,
    one_row_or_many,
    single,
    tensor_cells,
    unpack_tensor,
)
from monitor.decode.records import Rejected

# A transformer and an explainer log under the same id as their predictor.
WHERE: dict[str, tuple[Any, ...]] = {"$envelope.component": ("predictor", None)}
# TorchServe gives each row an output of its own, named `predict` or after the row's input.
_INPUT = "input-"


class _Parameters(msgspec.Struct):
    binary_data_size: int | None = None


class _Tensor(msgspec.Struct):
    name: str
    shape: list[int]
    datatype: str = ""
    data: Any = None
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
        rows(outputs, body, binary),
        id=attributes.get("id") or body.get("id"),
        model=attributes.get("inferenceservicename") or body.get("model_name"),
        version=body.get("model_version"),
        response=body,
    )


def rows(outputs: Outputs, body: Document, binary: bytes = b"") -> list[Document]:
    """Returns each row's outputs by name."""
    if "predictions" in body:
        predictions = body["predictions"]
        return named(predictions if isinstance(predictions, list) else [predictions])
    if "outputs" not in body:
        raise ValueError("it has neither `predictions` nor `outputs`")
    tensors, at = msgspec.convert(body["outputs"], list[_Tensor]), 0
    for tensor in tensors:
        if size := tensor.parameters and tensor.parameters.binary_data_size:
            if size < 0:
                raise ValueError("a binary output has a negative size")
            tensor.data = unpack_tensor(tensor.datatype, binary[at : at + size])
            at += size
        elif not isinstance(tensor.data, list):
            tensor.data = [] if tensor.data is None else [tensor.data]
    names = {tensor.name for tensor in tensors}
    if len(tensors) > 1 and (len(names) == 1 or all(name.startswith(_INPUT) for name in names)):
        return [{tensors[0].name: single(tensor_cells([-1], tensor.data))} for tensor in tensors]
    if len(names) < len(tensors):
        raise ValueError("some of its outputs share a name, so their rows cannot be told")
    return _side_by_side({tensor.name: _cells(outputs, tensor, len(tensors) == 1) for tensor in tensors})


def _cells(outputs: Outputs, tensor: _Tensor, is_alone: bool) -> list[Any]:
    """Returns a cell for each row. A tensor of one dimension may be a single row that was flattened."""
    cells = tensor_cells(tensor.shape or [-1], tensor.data)
    if len(tensor.shape) > 1 or len(cells) < 2:
        return cells
    is_one_row = outputs.is_one_row(tensor.name)
    if is_one_row is None and is_alone and _may_be_one_row(tensor.name, cells):
        raise one_row_or_many(tensor.name, len(cells))
    return [cells] if is_one_row else cells


def _may_be_one_row(name: str, cells: list[Any]) -> bool:
    if not any(type(cell) is float and not cell.is_integer() for cell in cells):
        return (name == "predict" or name.startswith(_INPUT)) and are_probabilities(cells)
    return name.startswith(_INPUT) or (name != "score" and are_probabilities(cells))


def _side_by_side(columns: dict[str, list[Any]]) -> list[Document]:
    """Returns the rows. An output with fewer is about the whole batch, unless it is a label or a score."""
    length = max(map(len, columns.values()), default=0)
    found: list[Document] = [{} for _ in range(length)]
    for name, column in columns.items():
        if len(column) == length:
            for row, cell in zip(found, column, strict=True):
                row[name] = cell
        elif names_a_role(name):
            raise Rejected(
                "bad_format",
                f"the output {name} has {len(column):,} rows, and another has {length:,}; if that one is "
                "a single row's list, map it, as in `fields: {probabilities: outputs.NAME}`",
            )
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
