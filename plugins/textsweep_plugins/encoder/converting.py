"""Converts a torch network to an ONNX graph, and checks the graph against the original."""

import copy
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from textsweep import UserError
from textsweep_plugins.encoder import GRAPH, TOKENIZER
from textsweep_plugins.encoder.backend import Vectors, unit_length
from textsweep_plugins.encoder.graph import IDS, STATES, VECTORS, Graph
from textsweep_plugins.encoder.quantising import save_graph
from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.tokenizer import Tokenizer, description_of

# These texts have several lengths, since a trace may follow a branch that only one length takes.
TRIAL_TEXTS = (
    "a",
    "The Parcel came LATE, but the café's soup was good!",
    "How do I change the PIN of my card?",
    "Shares fell 3% after the bank cut its forecast for next year.",
    "El partido terminó sin goles.",
    "送餐很快 42",
    "goal again, " * 1_000,
)
_TRACED_TOKENS = 300  # enough that a mask for long texts is not left out of the trace
_TRACED_TABLE_ROWS = 1_021  # a size that no other weight has
_MAX_TRIAL_TOKENS = 512
_TOLERANCE = 1e-3

Forward = Callable[[Tensor], Sequence[Tensor]]
Read = Callable[[Sequence[str], Reader], Vectors]


class _Traced(nn.Module):
    def __init__(self, network: nn.Module, forward: Forward) -> None:
        super().__init__()
        self.network, self._forward = network, forward

    def forward(self, ids: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._forward(ids))


def on_cpu(network: Any) -> Any:
    """Return a network, or its copy on the CPU. A trace on a GPU could record the GPU's kernels."""
    return network if next(network.parameters()).is_cpu else copy.deepcopy(network).cpu()


def write_graph(
    network: nn.Module, forward: Forward, tokenizer: Any, reader: Reader, folder: Path
) -> None:
    """Write a network in float32, with its tokenizer.

    Args:
        network: The module that holds the weights, on the CPU.
        forward: Maps the ids of texts of equal length to their vectors, and optionally their pooled
            states. The graph therefore has no padding and no attention mask.
        tokenizer: The network's tokenizer, from the package transformers.
        reader: Its `max_tokens` is recorded as the graph's limit.
        folder: Where to write. It is created if it does not exist.

    Raises:
        UserError: If the network or its tokenizer cannot be converted.
    """
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            "The encoder cannot be converted to ONNX, because its tokenizer needs the package "
            "transformers and cannot run with the package tokenizers alone."
        )
    folder.mkdir(exist_ok=True)
    (folder / TOKENIZER).write_text(description_of(tokenizer, reader.max_tokens), encoding="utf-8")
    ids = torch.tensor(reader.encode(["a " * _TRACED_TOKENS] * 2))
    with tempfile.TemporaryDirectory(dir=folder) as scratch, _with_small_table(network) as table:
        ids = ids.clamp(max=_TRACED_TABLE_ROWS - 1)
        outputs = _trace(_Traced(network, forward).eval(), ids, Path(scratch, GRAPH))
        model = onnx.load(Path(scratch, GRAPH))
    for tensor in model.graph.initializer:
        if list(tensor.dims) == [_TRACED_TABLE_ROWS, table.shape[1]]:
            tensor.dims[0], tensor.raw_data = len(table), table.numpy().tobytes()
    # The trace leaves these sizes open, and `Graph` reads the encoder's depth from them.
    for declared, output in zip(model.graph.output, outputs, strict=True):
        for axis in range(1, output.ndim):
            declared.type.tensor_type.shape.dim[axis].dim_value = output.shape[axis]
    _remove_nan_guards(model.graph)
    _sum_tokens_in_order(model.graph)
    save_graph(model, "float32", folder)


@contextmanager
def _with_small_table(network: nn.Module) -> Iterator[Tensor]:
    """Cut the table of tokens to its first rows for the block, and yield the whole table.

    Tracing makes four copies of every weight, and a multilingual table alone has 400 MB.
    """
    tables = [module for module in network.modules() if isinstance(module, nn.Embedding)]
    table = max(tables, key=lambda module: len(module.weight), default=nn.Embedding(1, 1))
    weight, padding_id = table.weight, table.padding_idx
    table.weight = nn.Parameter(weight[:_TRACED_TABLE_ROWS].detach().clone())
    table.padding_idx = None  # it may be beyond those rows, and matters only in training
    try:
        yield weight.detach()
    finally:
        table.weight, table.padding_idx = weight, padding_id


def _trace(network: nn.Module, ids: Tensor, path: Path) -> Sequence[Tensor]:
    """Write the graph to `path`, and return the network's outputs for these ids."""
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            outputs: Sequence[Tensor] = network(ids)
            names = [VECTORS, STATES][: len(outputs)]
            axes = {IDS: {0: "texts", 1: "tokens"}} | {name: {0: "texts"} for name in names}
            torch.onnx.export(
                network,
                (ids,),
                str(path),
                input_names=[IDS],
                output_names=names,
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )
    except OSError:
        raise
    except Exception as error:  # each kind of network raises different errors
        raise _explained("The encoder cannot be written as ONNX", error) from error
    return outputs


def _remove_nan_guards(graph: onnx.GraphProto) -> None:
    """Skip the check that follows attention's softmax. It is slow, and only padding needs it."""
    producers = {output: node for node in graph.node for output in node.output}
    for node in list(graph.node):
        test = producers.get(node.input[0]) if node.op_type == "Where" else None
        if test is None or test.op_type != "IsNaN" or test.input[0] != node.input[2]:
            continue
        if producers[node.input[2]].op_type == "Softmax":
            node.CopyFrom(onnx.helper.make_node("Identity", [node.input[2]], [node.output[0]]))
            graph.node.remove(test)


def _sum_tokens_in_order(graph: onnx.GraphProto) -> None:
    """Replace each sum over a text's tokens with the last value of a running sum.

    ONNX Runtime adds up a lone text's tokens in another order than those of a batch. The rounding
    errors would then make a text's vector depend on whether it was alone.
    """
    constants = {
        node.output[0]: onnx.numpy_helper.to_array(node.attribute[0].t).tolist()
        for node in graph.node
        if node.op_type == "Constant" and node.attribute[0].name == "value"
    }
    nodes = []
    for node in graph.node:
        drops_axis = any(field.name == "keepdims" and not field.i for field in node.attribute)
        if not (
            node.op_type == "ReduceSum" and drops_axis and constants.get(node.input[-1]) == [1]
        ):
            nodes.append(node)
            continue
        axis, last, running = (f"{node.output[0]}/{name}" for name in ("axis", "last", "running"))
        nodes += [
            onnx.helper.make_node("Constant", [], [axis], value_int=1),
            onnx.helper.make_node("Constant", [], [last], value_int=-1),
            onnx.helper.make_node("CumSum", [node.input[0], axis], [running]),
            onnx.helper.make_node("Gather", [running, last], node.output, axis=1),
        ]
    del graph.node[:]
    graph.node.extend(nodes)


def trial_reader(tokenizer: Tokenizer, max_tokens: int) -> Reader:
    """Return a reader for `TRIAL_TEXTS`. Its prefix shows if a model's pooling skips prefixes."""
    return Reader(tokenizer, min(max_tokens, _MAX_TRIAL_TOKENS), prefix="query: ")


def trial_vectors(read: Read, reader: Reader) -> Vectors:
    """Return the vectors of `TRIAL_TEXTS`, as (texts, width)."""
    return read(TRIAL_TEXTS, reader)[:, 0]


def check_graph(folder: Path, reader: Reader, expected: Vectors) -> None:
    """Raise a `UserError` unless a float32 graph gives the original's `trial_vectors`."""
    try:
        actual = trial_vectors(Graph(folder).read, reader)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise _explained("The encoder does not run as ONNX", error) from error
    errors = np.linalg.norm(actual - expected, axis=1)
    if not (errors <= _TOLERANCE * np.linalg.norm(expected, axis=1)).all():
        raise UserError("The encoder gives different vectors after conversion to ONNX.")


def _explained(summary: str, error: Exception) -> Exception:
    """Return a `UserError`, unless memory ran out, which says nothing about the network."""
    cause = str(error).partition("\n")[0][:300]
    if isinstance(error, MemoryError) or re.search("allocate|bad_alloc|out of memory", cause):
        return MemoryError(cause)
    return UserError(f"{summary} ({cause}).")


def centred_similarity(actual: Vectors, expected: Vectors) -> float:
    """Return the mean cosine of two sets of vectors, less the direction that they all share."""
    actual, expected = unit_length(actual), unit_length(expected)
    mean = expected.mean(axis=0)
    return float((unit_length(actual - mean) * unit_length(expected - mean)).sum(axis=1).mean())
