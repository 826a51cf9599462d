"""Builds a transformer as an ONNX Runtime graph with 8-bit products, straight from its published weights.

The usual dynamic quantisation takes one scale from the whole batch, so an item's vector depends on its neighbours.
Here each token has its own scale. A few channels of a transformer are hundreds of times larger than the rest and
would take all 8 bits, so both factors of a product are first turned by a Hadamard matrix, which spreads them out.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from openworld.encoders.running import open_session

ROTATION = 32  # channels mixed at a time; more cost time and gain little accuracy

_CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's fused operators
_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
_LEVELS, _ZERO = 127, np.uint8(128)
_SAFE_LEVELS = 64  # for weights, where a CPU adds two products in 16 bits: 2 × 255 × 64 still fits
_TINY = np.float32(1e-20)  # keeps the scale of an all-zero row from being zero
_INPUT, _BATCH = "tokens", ("items", "length")


class Graph:
    """Each method adds nodes and returns the name of their output, which has one row per token of every item."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any], input_width: int) -> None:
        self._weights, self._config, self._width = weights, config, config["hidden_size"]
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._source = helper.make_tensor_value_info(_INPUT, TensorProto.FLOAT, [*_BATCH, input_width])
        self.tokens = self._rows(_INPUT, input_width)
        self._shape = self.op("Concat", self.op("Shape", _INPUT, end=2), np.array([self._width], np.int64), axis=0)
        self._zeros = self.op("Expand", _ZERO, self.op("Shape", self.tokens, end=1))

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self._parameters(name), epsilon=self._config["layer_norm_eps"])

    def linear(self, x: str, name: str, gains: np.ndarray | None = None) -> str:
        """`gains` multiply the outputs, at no cost."""
        weight, bias = self._parameters(name)
        if gains is not None:
            weight, bias = weight * gains[:, None], bias * gains
        return self.op("Add", self._product(self._quantised(x, weight.shape[1]), weight), bias)

    def gelu_layer(self, x: str, name: str) -> str:
        weight, bias = self._parameters(name)
        return self.op("BiasGelu", self._product(self._quantised(x, self._width), weight), bias, domain=_CONTRIB)

    def attention(self, x: str, name: str) -> str:
        weights, biases = zip(*(self._parameters(f"{name}.{part}") for part in ("query", "key", "value")), strict=True)
        quantised = self._quantised(x, self._width)
        parts = [self.op("Reshape", self._product(quantised, weight), self._shape) for weight in weights]
        heads = self._config["num_attention_heads"]
        mixed = self.op("MultiHeadAttention", *parts, np.concatenate(biases), domain=_CONTRIB, num_heads=heads)
        return self._rows(mixed, self._width)

    def compile(self, output: str) -> CompiledGraph:
        result = helper.make_empty_tensor_value_info(self.op("Reshape", output, self._shape))
        return CompiledGraph(_model(self._nodes, self._constants, self._source, result))

    def _quantised(self, x: str, width: int) -> tuple[str, str]:
        """The rotated rows in 8 bits, and a column of their scales."""
        rotation = _hadamard(width)
        x = self._rows(self.op("MatMul", self._rows(x, len(rotation)), rotation), width)
        highest, lowest = (self.op(kind, x, axes=[1], keepdims=0) for kind in ("ReduceMax", "ReduceMin"))
        scales = self.op("Div", self.op("Max", highest, self.op("Neg", lowest), _TINY), np.float32(_LEVELS))
        return self.op("QuantizeLinear", x, scales, self._zeros, axis=0), self._rows(scales, 1)

    def _product(self, quantised: tuple[str, str], weight: np.ndarray) -> str:
        rows, row_scales = quantised
        rotation = _hadamard(weight.shape[1])
        rotated = (weight.reshape(-1, len(rotation)) @ rotation).reshape(weight.shape)
        scales = np.maximum(np.abs(rotated).max(axis=1), _TINY) / (_SAFE_LEVELS if _products_saturate() else _LEVELS)
        levels = np.rint(rotated / scales[:, None]).astype(np.int8).T
        product = self.op("MatMulIntegerToFloat", rows, levels, np.float32(1), scales, _ZERO, domain=_CONTRIB)
        return self.op("Mul", product, row_scales)

    def _parameters(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = (np.asarray(self._weights[f"{name}.{part}"], np.float32) for part in ("weight", "bias"))
        return weight, bias

    def _rows(self, x: str, width: int) -> str:
        return self.op("Reshape", x, np.array([-1, width], np.int64))

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


class CompiledGraph:
    """Maps float32 (items, tokens, input width) to (items, tokens, width)."""

    def __init__(self, model: bytes) -> None:
        self._session = open_session(model, unsigned_weights=False)

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        return np.asarray(self._session.run(None, {_INPUT: tokens})[0])


def _model(nodes: list[NodeProto], constants: list[TensorProto], source: ValueInfoProto, out: ValueInfoProto) -> bytes:
    graph = helper.make_graph(nodes, "openworld", [source], [out], constants)
    return bytes(helper.make_model(graph, opset_imports=_OPSETS, ir_version=8).SerializeToString())


@cache
def _products_saturate() -> bool:
    """Whether this CPU's fastest 8-bit product overflows, as on x86 without VNNI. Asked by trying one."""
    rows, weights = np.full((4, 64), 255, np.uint8), np.full((64, 16), _LEVELS, np.int8)
    model = _model(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["product"])],
        [numpy_helper.from_array(weights, "weights")],
        helper.make_tensor_value_info("rows", TensorProto.UINT8, rows.shape),
        helper.make_empty_tensor_value_info("product"),
    )
    product = open_session(model, unsigned_weights=False).run(None, {"rows": rows})[0]
    return not np.array_equal(product, rows.astype(int) @ weights)


def _hadamard(width: int) -> np.ndarray:
    """The largest orthonormal one, up to ROTATION, whose size divides the width."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < math.gcd(width, ROTATION):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix / np.float32(math.sqrt(len(matrix)))
