"""Writes the few ONNX messages that our graphs need. Importing the `onnx` package would add a second to each start.

Each dict maps the field numbers of onnx.proto to values, and a list is a repeated field.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's fused operators

_OPSETS = {"": 17, CONTRIB: 1}
_IR_VERSION = 8
_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
_ATTRIBUTES = {float: (2, 1), int: (3, 2), list: (8, 7)}  # the field that holds such a value, and its AttributeType
_VARINT, _BYTES, _FLOAT = 0, 2, 5  # protobuf's wire types


def node(kind: str, inputs: Sequence[str], output: str, domain: str = "", **attributes: Any) -> bytes:
    encoded = []
    for name, value in attributes.items():
        field, attribute_type = _ATTRIBUTES[type(value)]
        encoded.append(_message({1: name, field: value, 20: attribute_type}))
    return _message({1: list(inputs), 2: output, 4: kind, 5: encoded, 7: domain})


def constant(name: str, array: np.ndarray) -> bytes:
    return _message({1: list(array.shape), 2: _ELEMENT_TYPES[array.dtype.name], 8: name, 9: array.tobytes()})


def port(name: str, element_type: str, shape: Sequence[int | str]) -> bytes:
    """An input or output. A string names a dimension that may vary."""
    dimensions = [_message({2 if isinstance(size, str) else 1: size}) for size in shape]
    tensor = _message({1: _ELEMENT_TYPES[element_type], 2: _message({1: dimensions})})
    return _message({1: name, 2: _message({1: tensor})})


def model(nodes: list[bytes], constants: list[bytes], source: bytes, result: bytes) -> bytes:
    graph = _message({1: nodes, 2: "openworld", 5: constants, 11: source, 12: result})
    return _message({1: _IR_VERSION, 7: graph, 8: [_message({1: name, 2: number}) for name, number in _OPSETS.items()]})


def _message(fields: Mapping[int, Any]) -> bytes:
    pieces = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                pieces += [_varint(number << 3 | _VARINT), _varint(value)]
            elif isinstance(value, float):
                pieces += [_varint(number << 3 | _FLOAT), struct.pack("<f", value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                pieces += [_varint(number << 3 | _BYTES), _varint(len(data)), data]
    return b"".join(pieces)


def _varint(number: int) -> bytes:
    """Of a number that is not negative: seven bits a byte, lowest first."""
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
