"""Builds a transformer as an ONNX Runtime graph, straight from its published weights."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_CONTRIB = "com.microsoft"  # ONNX Runtime's fused operators
_OPSET, _IR_VERSION = 17, 8


class Graph:
    """Takes float32 `Graph.INPUT`, shaped (items, tokens, width). Each method adds nodes and names its output."""

    INPUT = "tokens"

    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float) -> None:
        self._weights, self._epsilon = weights, epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.parameters(name), epsilon=self._epsilon)

    def parameters(self, *names: str) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the biases of these layers, stacked."""
        weights, biases = ([self._weights[f"{name}.{part}"] for name in names] for part in ("weight", "bias"))
        return np.concatenate(weights, dtype=np.float32), np.concatenate(biases, dtype=np.float32)

    def product(self, x: str, weight: np.ndarray) -> str:
        return self.op("MatMul", x, weight.T)

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self.op("Add", self.product(x, weight), bias)

    def gelu_layer(self, x: str, name: str) -> str:
        weight, bias = self.parameters(name)
        return self.op("BiasGelu", self.product(x, weight), bias, domain=_CONTRIB)

    def attention(self, x: str, name: str, heads: int) -> str:
        weight, bias = self.parameters(f"{name}.query", f"{name}.key", f"{name}.value")
        stacked = self.product(x, weight)
        parts = [f"{stacked}_{part}" for part in "qkv"]
        self._nodes.append(helper.make_node("Split", [stacked], parts, axis=2))
        return self.op("MultiHeadAttention", *parts, bias, domain=_CONTRIB, num_heads=heads)

    def session(self, output: str, width: int) -> Any:
        source = helper.make_tensor_value_info(self.INPUT, TensorProto.FLOAT, ["items", "length", width])
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", [source], [result], self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_CONTRIB, 1)]
        return open_session(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def open_session(model: bytes | str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # official builds report home unless told before they load
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
