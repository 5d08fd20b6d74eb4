"""The envelope of a stored binary: a header, a manifest in JSON, and the objects' bytes.

docs/binaries.md gives the format. Files that users have stored must go on opening, so a change
that an older reader would misread takes a new VERSION, and the old one is still read. A file
gets the oldest version that can hold it.
"""

from __future__ import annotations

import hashlib
import json
import struct
from typing import Any, BinaryIO

from hwdsl.ir import Aggregate, Kind, Scalar, Shape
from hwdsl.ir.errors import HardwareError

VERSION = 2
# The first byte and the line ending show up a transfer that treated the file as text.
_MAGIC = b"\x89HWBIN\r\n"
_HEADER = struct.Struct("<8sIQQ")  # the magic, the version, the sizes of the file and the manifest
_CHECKSUM_SIZE = 32

# Spelled out, so that renaming a Kind cannot change the format.
_KINDS = {
    "bit": Kind.BIT,
    "bits": Kind.BITS,
    "uint": Kind.UINT,
    "sint": Kind.SINT,
    "enum": Kind.ENUM,
    "clock": Kind.CLOCK,
    "enable": Kind.ENABLE,
    "reset": Kind.RESET,
    "resetn": Kind.RESETN,
    "asyncreset": Kind.ASYNCRESET,
    "asyncresetn": Kind.ASYNCRESETN,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


class BinaryError(HardwareError, ValueError):
    """A stored binary that cannot be read, or that this machine cannot run."""


def pack(manifest: object, data: bytes) -> bytes:
    text = json.dumps(manifest, separators=(",", ":")).encode()
    size = _HEADER.size + len(text) + len(data) + _CHECKSUM_SIZE
    content = (
        _HEADER.pack(_MAGIC, 2 if _has_fixed_point(manifest) else 1, size, len(text)) + text + data
    )
    return content + hashlib.sha256(content).digest()


def _has_fixed_point(plain: object) -> bool:
    """Whether a type in the manifest needs version 2: a reader of 1 would take it for an int."""
    if isinstance(plain, dict):
        return isinstance(plain.get("fraction"), int) or _has_fixed_point([*plain.values()])
    return isinstance(plain, list) and any(map(_has_fixed_point, plain))


def unpack(file: BinaryIO, name: str) -> tuple[dict[str, Any], bytes]:
    """The manifest of an open file, and the bytes after it. `name` is for errors."""
    header, again = file.read(_HEADER.size), "Copy it again, as binary data, or make it anew."
    if not header or not _MAGIC.startswith(header[: len(_MAGIC)]):
        if b"HWBIN" in header:
            raise BinaryError(f"{name} has been changed as if it were text", again)
        what = "is not an hwdsl binary" if header else "is empty"
        raise BinaryError(f"{name} {what}", "Make one with: m.to_binary(top).save(path)")
    if len(header) < _HEADER.size:
        raise BinaryError(f"{name} is truncated: it ends within its header", again)
    _, version, size, manifest_size = _HEADER.unpack(header)
    if version > VERSION:
        what = f"{name} is in format {version}, and this hwdsl reads up to {VERSION}"
        raise BinaryError(what, "Use a newer hwdsl.")
    content = header + file.read()
    if len(content) < size:
        raise BinaryError(f"{name} is truncated: it has {len(content):,} of {size:,} bytes", again)
    content, checksum = content[:-_CHECKSUM_SIZE], content[-_CHECKSUM_SIZE:]
    if hashlib.sha256(content).digest() != checksum:
        raise BinaryError(f"{name} is damaged: its checksum does not match", again)
    end = _HEADER.size + manifest_size
    return json.loads(content[_HEADER.size : end]), content[end:]


def shape_to_json(shape: Shape) -> dict[str, object]:
    if isinstance(shape, Aggregate):
        fields = [[name, shape_to_json(field)] for name, field in shape.fields]
        spelt = {"suffixes": list(shape.suffixes)} if shape.suffixes else {}
        return {"kind": shape.kind, "fields": fields, **spelt}
    plain: dict[str, object] = {"kind": _KIND_NAMES[shape.kind], "width": shape.width}
    if shape.members:
        plain |= {"name": shape.enum_name, "members": [list(each) for each in shape.members]}
    if shape.fraction is not None:
        plain["fraction"] = shape.fraction
    return plain


def shape_from_json(plain: dict[str, Any]) -> Shape:
    if "fields" not in plain:
        return scalar_from_json(plain)
    fields = tuple((name, shape_from_json(field)) for name, field in plain["fields"])
    return Aggregate(plain["kind"], fields, tuple(plain.get("suffixes", ())))


def scalar_from_json(plain: dict[str, Any]) -> Scalar:
    members = tuple((name, value) for name, value in plain.get("members", ()))
    kind, name = _KINDS[plain["kind"]], plain.get("name", "")
    return Scalar(plain["width"], kind, name, members, plain.get("fraction"))
