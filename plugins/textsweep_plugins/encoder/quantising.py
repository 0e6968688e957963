"""Rewrites a graph's matrix products and its table of tokens in int8.

Weights have one scale for each output, and activations one for each token. ONNX Runtime's own
quantisation takes one scale from the whole batch, so that a text's vector would depend on the
texts beside it.
"""

import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from textsweep_plugins.encoder import GRAPH, PRECISION, TOKENIZER

# Seven bits. With eight, sums of products overflow on a processor without VNNI.
_MAX_WEIGHT = 63
_MAX_ACTIVATION = 127
_MIN_TABLE_ROWS = 2_000  # a smaller table, such as that of positions, stays in float32
_ROWS_PER_STEP = 8_192  # so that a large table is not copied whole
# Larger weights go in a file beside the graph. Writing them inside it would copy them three times.
_MAX_GRAPH_BYTES = 2**28
_RUNTIME_OPERATORS = "com.microsoft"


def write_quantised(source: Path, folder: Path) -> None:
    """Write the int8 form of the float32 graph in `source` to `folder`, with its tokenizer."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
    model = onnx.load(source / GRAPH)
    _Quantiser(model.graph).rewrite()
    model.opset_import.append(helper.make_opsetid(_RUNTIME_OPERATORS, 1))
    save_graph(model, "int8", folder)


def write_in_int8(write_float32: Callable[[Path], None], folder: Path) -> None:
    """Have a function write a float32 graph to a scratch folder, and quantise it into `folder`."""
    with tempfile.TemporaryDirectory() as scratch:
        write_float32(exact := Path(scratch, "float32"))
        write_quantised(exact, folder)


def save_graph(model: onnx.ModelProto, precision: str, folder: Path) -> None:
    """Write a graph, and record its precision in it."""
    helper.set_model_props(model, {PRECISION: precision})
    size = sum(
        math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in model.graph.initializer
    )
    is_large = size > _MAX_GRAPH_BYTES
    weights = f"{GRAPH}.weights"
    onnx.save(model, folder / GRAPH, save_as_external_data=is_large, location=weights)
    if is_large:  # onnx lets only the owner read that file
        shutil.copymode(folder / GRAPH, folder / weights)


class _Quantiser:
    """Replaces the nodes of one graph, in place."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, NDArray[Any]] = {}
        self._activations: dict[str, tuple[str, str]] = {}  # query, key and value share theirs

    def rewrite(self) -> None:
        for node in self._graph.node:
            if node.op_type == "MatMul" and self._is_matrix(node.input[1]):
                self._add_product(node)
            elif node.op_type == "Gather" and self._is_table_lookup(node):
                self._add_lookup(node)
            else:
                self._nodes.append(node)
        del self._graph.node[:]
        self._graph.node.extend(self._nodes)

        uses = Counter(name for node in self._nodes for name in node.input)
        for position in reversed(range(len(self._graph.initializer))):
            if not uses[self._graph.initializer[position].name]:
                del self._graph.initializer[position]
        for name, values in self._constants.items():
            self._graph.initializer.append(numpy_helper.from_array(values, name))

    def _is_matrix(self, name: str) -> bool:
        tensor = self._weights.get(name)
        return bool(tensor and len(tensor.dims) == 2 and tensor.data_type == tensor.FLOAT)

    def _is_table_lookup(self, node: onnx.NodeProto) -> bool:
        table = node.input[0]
        is_by_row = all(attribute.i == 0 for attribute in node.attribute)
        if not (is_by_row and self._is_matrix(table)):
            return False
        return bool(self._weights[table].dims[0] >= _MIN_TABLE_ROWS)

    def _add_product(self, node: onnx.NodeProto) -> None:
        activations, token_scales = self._quantised_activations(node.input[0])
        weights, scales = self._quantised_weights(node.input[1], axis=0, largest=_MAX_WEIGHT)
        inputs = [activations, weights, self._constant(1), scales, self._zero_point]
        product = self._add("MatMulIntegerToFloat", inputs, domain=_RUNTIME_OPERATORS)
        self._add("Mul", [product, token_scales], node.output[0])

    def _add_lookup(self, node: onnx.NodeProto) -> None:
        table, scales = self._quantised_weights(node.input[0], axis=1, largest=_MAX_ACTIVATION)
        rows = self._add("Gather", [table, node.input[1]])
        rows = self._add("Cast", [rows], to=onnx.TensorProto.FLOAT)
        self._add("Mul", [rows, self._add("Gather", [scales, node.input[1]])], node.output[0])

    def _quantised_activations(self, name: str) -> tuple[str, str]:
        """Return the names of these activations as bytes, and of each token's scale."""
        if name not in self._activations:
            highest = self._add("ReduceMax", [name], axes=[-1])
            lowest = self._add("ReduceMin", [name], axes=[-1])
            largest = self._add("Max", [highest, self._add("Neg", [lowest]), self._constant(1e-8)])
            scales = self._add("Div", [largest, self._constant(_MAX_ACTIVATION)])
            # QuantizeLinear takes a scale for each row of a matrix, so every token becomes a row.
            rows = self._add("Flatten", [name], axis=-1)
            row_scales = self._add("Reshape", [scales, self._constant([-1], np.int64)])
            zero_points = self._add("Expand", [self._zero_point, self._add("Shape", [row_scales])])
            rounded = self._add("QuantizeLinear", [rows, row_scales, zero_points], axis=0)
            rounded = self._add("Reshape", [rounded, self._add("Shape", [name])])
            self._activations[name] = rounded, scales
        return self._activations[name]

    def _quantised_weights(self, name: str, axis: int, largest: int) -> tuple[str, str]:
        """Return the names of a matrix in int8, and of its scales, which each span `axis`."""
        names = f"{name}/int8/{axis}", f"{name}/scales/{axis}"
        if names[0] not in self._constants:  # layers may share their weights
            weights = numpy_helper.to_array(self._weights[name])
            extremes = weights.max(axis, keepdims=True), -weights.min(axis, keepdims=True)
            scales = np.maximum(*extremes).clip(1e-8) / largest
            self._constants[names[0]] = rounded = np.empty(weights.shape, np.int8)
            row_scales = np.broadcast_to(scales, weights.shape)
            for start in range(0, len(weights), _ROWS_PER_STEP):
                rows = slice(start, start + _ROWS_PER_STEP)
                rounded[rows] = np.round(weights[rows] / row_scales[rows])
            self._constants[names[1]] = scales[0] if axis == 0 else scales
        return names

    @property
    def _zero_point(self) -> str:
        """The name of the unsigned byte that stands for 0."""
        return self._constant(128, np.uint8)

    def _constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"int8/{np.dtype(dtype).name}/{value}"
        self._constants[name] = np.array(value, dtype)
        return name

    def _add(self, operator: str, inputs: list[str], output: str = "", **attributes: Any) -> str:
        """Append a node, and return the name of its output."""
        output = output or f"int8/{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
