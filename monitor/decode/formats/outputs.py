"""Reads a model server's outputs: cuts tensors into rows, and tells the label from the score."""

from itertools import chain
from math import isclose
from typing import Any

import numpy as np

from monitor.config.sources import Source, steps
from monitor.decode.formats.message import Document
from monitor.decode.records import Rejected

_NAMES = {
    "prediction": ("prediction", "predicted_label", "output_label", "label", "class"),
    "score": ("score", "probability", "proba"),
    "probabilities": ("probabilities", "predict_proba", "output_probability", "scores"),
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names}
SOLE = "output"  # the name of an output that has none

_TYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{kind}{size}"
    for name, kind in (("INT", "i"), ("UINT", "u"))
    for size in (1, 2, 4, 8)
}


def names_a_role(name: object) -> bool:
    return isinstance(name, str) and name.lower() in _ROLES


def named(rows: list[Any]) -> list[Document]:
    """Returns each row's outputs by name."""
    return [row if type(row) is dict else {SOLE: single(row)} for row in rows]


def are_probabilities(cells: list[Any]) -> bool:
    return len(cells) > 1 and all(type(c) is float for c in cells) and isclose(sum(cells), 1, abs_tol=1e-4)


def one_row_or_many(name: str, length: int) -> Rejected:
    return Rejected(
        "bad_format",
        f"its {length:,} numbers could be one row's probabilities, or a row each; say which, with "
        f"`fields: {{probabilities: outputs.{name}}}`, or else with `prediction` or `score` in its place",
    )


def _is_output(place: object) -> bool:
    return isinstance(place, str) and place.startswith("outputs.")


def single(cell: Any) -> Any:
    return cell[0] if type(cell) is list and len(cell) == 1 else cell


class Outputs:
    """Makes a prediction of each row of outputs."""

    def __init__(self, source: Source) -> None:
        paths = map(steps, source.paths)
        self._taken = {path[1] for path in paths if len(path) > 1 and path[0] == "outputs"}
        # A guess could only contradict a score or probabilities that the source has mapped itself.
        self._guesses = source.fields.get("score") is None and source.fields.get("probabilities") is None
        self._mapped = {role: steps(path)[1:] for role, path in source.fields.items() if _is_output(path)}

    def is_one_row(self, name: str) -> bool | None:
        """Returns whether `fields` reads an output's flat list as one row, or as a row each, if it says."""
        for role, (output, *within) in self._mapped.items():
            if output == name or (name == SOLE and output.isdecimal()):
                return role == "probabilities" or bool(within) or output != name
        return None

    def predictions(self, rows: list[Document], **shared: Any) -> list[Document]:
        roles = self._roles(rows) if rows else {}
        events = [{**shared, "row": n, "outputs": row} for n, row in enumerate(rows)]
        for role, name in roles.items():
            for event, row in zip(events, rows, strict=True):
                event[role] = row.get(name)
        return events

    def _roles(self, rows: list[Document]) -> dict[str, str]:
        """Returns the output for each role: one that is named for it, or else the only one that fits it."""
        roles: dict[str, str] = {}
        fitting: dict[str, list[str]] = {"prediction": [], "whole": [], "score": [], "probabilities": []}
        for name in rows[0]:
            if name in self._taken or not (kind := _kind(rows, name)):
                continue
            if role := _ROLES.get(name.lower()):
                roles.setdefault(_fitted(role, kind), name)
            elif self._guesses:
                fitting[kind].append(name)
        # 1.0 is a label, unless there is a label already.
        whole = fitting.pop("whole")
        if whole and "prediction" not in roles and not fitting["prediction"]:
            fitting["prediction"].append(whole.pop(0))
        fitting["score"] += whole
        if "score" in roles or fitting["score"]:  # then a list is something else, such as an embedding
            del fitting["probabilities"]
        return {role: names[0] for role, names in fitting.items() if len(names) == 1} | roles


def _fitted(role: str, kind: str) -> str:
    """Corrects a role by its values, since a `prediction` may hold a score, and `scores` a single one."""
    if kind in ("score", "probabilities"):
        return kind
    return "prediction" if role == "prediction" else "score"


def _kind(rows: list[Document], name: str) -> str | None:
    first = rows[0][name]
    if isinstance(first, list | dict):
        return "probabilities"
    if not isinstance(first, int | float):
        return None if first is None else "prediction"
    kind = "prediction"
    for row in rows:
        if name not in row:
            break
        if type(value := row[name]) is float:
            if not value.is_integer():
                return "score"
            kind = "whole"
    return kind


def tensor_cells(shape: list[int], data: list[Any]) -> list[Any]:
    """Cuts a tensor into a scalar or a flat list for each row. The data may be flat or nested."""
    while data and all(type(item) is list for item in data):
        data = list(chain.from_iterable(data))
    if shape == [-1]:  # a length that the server left open
        return data
    size = 1  # capped below, so that a huge shape makes no huge number
    for length in shape:
        size = min(size * max(length, 0), len(data) + 1)
    if size != len(data):
        raise ValueError(f"{len(data)} values do not fill the shape {shape[:8]}")
    width = len(data) // shape[0] if shape and data else 1
    return data if width == 1 else [data[start : start + width] for start in range(0, len(data), width)]


def unpack_tensor(datatype: str, raw: bytes) -> list[Any]:
    """Returns the values of a tensor in the Open Inference Protocol's binary form."""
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
