"""Tensors, cut into a cell for each row of the batch."""

from itertools import chain
from typing import Any

import numpy as np

_TYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{kind}{size}"
    for name, kind in (("INT", "i"), ("UINT", "u"))
    for size in (1, 2, 4, 8)
}


def cells(shape: list[int], data: list[Any]) -> list[Any]:
    """A scalar or a flat list for each row. The data may be flat or nested."""
    while data and all(type(item) is list for item in data):
        data = list(chain.from_iterable(data))
    size = 1
    for length in shape:
        size = min(size * max(length, 0), len(data) + 1)
    if size != len(data):
        raise ValueError(f"{len(data)} values do not fill the shape {shape[:8]}")
    width = len(data) // shape[0] if shape and data else 1
    return data if width == 1 else [data[start : start + width] for start in range(0, len(data), width)]


def unpack(datatype: str, raw: bytes) -> list[Any]:
    """The values of a tensor in the Open Inference Protocol's binary form."""
    if datatype in _TYPES:
        return list(np.frombuffer(raw, _TYPES[datatype]).tolist())
    if datatype != "BYTES":
        raise ValueError(f"binary outputs of type {datatype} cannot be read")
    texts, at = [], 0
    while at < len(raw):
        start = at + 4
        at = start + int.from_bytes(raw[at:start], "little")
        texts.append(raw[start:at].decode(errors="surrogateescape"))
    if at > len(raw):
        raise ValueError("a binary output is cut short")
    return texts
