"""Protobuf, read with the descriptors that the registry serves, so that no compiler is needed."""

from base64 import b64decode
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from monitor.decode.formats.connect import decimal
from monitor.decode.formats.registry import Schema
from monitor.decode.records import read_varint

Convert = Callable[[Any], Any]

# The registry has some files built in, and lists no reference for them.
_DECIMAL_FILE = "confluent/type/decimal.proto"
_DECIMAL = """
    package: "confluent.type" syntax: "proto3"
    message_type { name: "Decimal"
        field { name: "value" number: 1 type: TYPE_BYTES }
        field { name: "scale" number: 3 type: TYPE_INT32 } }
"""
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda time: time.seconds * 10**9 + time.nanos,
    "confluent.type.Decimal": lambda number: decimal(number.scale, number.value or b"\0"),
    **{f"google.protobuf.{kind}Value": lambda wrapper: wrapper.value for kind in _WRAPPED},
    **{f"google.protobuf.{kind}": json_format.MessageToDict for kind in ("Struct", "Value", "ListValue")},
}


def reader(schema: Schema) -> Callable[[bytes], Any]:
    return _Reader(schema).read


class _Reader:
    def __init__(self, schema: Schema) -> None:
        self._pool = DescriptorPool()
        self._added: set[str] = set()
        for name, text in schema.imports.items():
            self._add(name, _file(text))
        self._file = _file(schema.text)
        self._add("", self._file)
        self._classes: dict[tuple[int, ...], Any] = {}
        self._plans: dict[Any, list[tuple[str, bool, Convert | None]]] = {}

    def read(self, data: bytes) -> Any:
        try:
            path, start = _indexes(data)
            kind = self._classes.get(path) or self._class(path)
            return self._plain(kind.FromString(data[start:]))
        except (IndexError, DecodeError, json_format.Error) as error:
            raise ValueError(f"it does not fit its schema: {error}") from None

    def _add(self, name: str, file: FileDescriptorProto) -> None:
        if name in self._added:  # it was added as a built-in file
            return
        for needed in file.dependency:
            if needed not in self._added:
                self._add(needed, _built_in(needed))
        file.name = name or "<schema>"
        self._pool.Add(file)
        self._added.add(name)

    def _class(self, path: tuple[int, ...]) -> Any:
        names, messages = [self._file.package], self._file.message_type
        for index in path:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        return self._classes.setdefault(path, GetMessageClass(descriptor))

    def _plain(self, message: Any) -> dict[str, Any]:
        """Converts a message to a dict. proto3 omits zeros, so only an optional field is ever absent."""
        kind = message.DESCRIPTOR
        if kind not in self._plans:
            self._plans[kind] = [(f.name, f.has_presence, self._converter(f)) for f in kind.fields]
        return {
            name: convert(getattr(message, name)) if convert else getattr(message, name)
            for name, optional, convert in self._plans[kind]
            if not optional or message.HasField(name)
        }

    def _converter(self, field: Any) -> Convert | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            return partial(_mapped, self._item_converter(field.message_type.fields_by_name["value"]))
        convert = self._item_converter(field)
        if field.is_repeated:
            return (lambda items: list(map(convert, items))) if convert else list
        return convert

    def _item_converter(self, field: Any) -> Convert | None:
        if field.message_type:
            return _WELL_KNOWN.get(field.message_type.full_name, self._plain)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return None


def _mapped(convert: Convert | None, entries: Any) -> dict[str, Any]:
    return {str(key): convert(value) if convert else value for key, value in entries.items()}


def _indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """Returns the path through the file's nested messages to this one's type, and where its data starts."""
    count, at = read_varint(data, 0)
    path = []
    for _ in range(count):
        index, at = read_varint(data, at)
        path.append(index)
    if min((count, *path)) < 0:
        raise IndexError("a message index is negative")
    return tuple(path) or (0,), at


def _file(text: str) -> FileDescriptorProto:
    try:
        file = FileDescriptorProto.FromString(b64decode(text, validate=True))
    except (ValueError, DecodeError):
        raise ValueError("the registry must serve Protobuf schemas with format=serialized") from None
    _make_opaque(file.message_type)
    return file


def _make_opaque(messages: Iterable[DescriptorProto]) -> None:
    """Leaves fields of Google's common types, such as Money, as bytes: their files are not at hand."""
    for message in messages:
        _make_opaque(message.nested_type)
        for field in message.field:
            if field.type_name.lstrip(".").startswith(("google.type.", "confluent.type.Variant")):
                field.ClearField("type_name")
                field.ClearField("type")
                field.type = FieldDescriptorProto.TYPE_BYTES


def _built_in(name: str) -> FileDescriptorProto:
    """Returns a file that the registry has built in. It is empty if it gives only options or opaque types."""
    if name == _DECIMAL_FILE:
        return text_format.Parse(_DECIMAL, FileDescriptorProto())
    if name == "confluent/types/decimal.proto":  # its name in Confluent's Python client
        return FileDescriptorProto(dependency=[_DECIMAL_FILE], public_dependency=[0])
    stem = name.removeprefix("google/protobuf/").removesuffix(".proto")
    if not name.startswith("google/protobuf/") or not stem.isidentifier():
        return FileDescriptorProto()
    return FileDescriptorProto.FromString(
        import_module(f"google.protobuf.{stem}_pb2").DESCRIPTOR.serialized_pb
    )
