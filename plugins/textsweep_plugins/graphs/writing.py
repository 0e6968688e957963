"""Traces a network from token ids to vectors, and saves it."""

import logging
import shutil
import tempfile
import warnings
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from textsweep import UserError, atomic_path
from textsweep_plugins.graphs import GRAPH, TOKENIZER

_TRACED_TOKENS = 300  # enough that a mask for long texts is not left out of the trace
_TOLERANCE = 1e-3
_MOST_BYTES_IN_A_GRAPH = 2**31 - 2**24  # protobuf's limit; larger weights go in files beside it


class _Traced(nn.Module):
    def __init__(self, network: nn.Module, read: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.read = network, read

    def forward(self, ids: Tensor) -> Tensor:
        return self.read(ids)


def write_graph(
    network: nn.Module,
    read: Callable[[Tensor], Tensor],
    tokenizer: Any,
    max_tokens: int,
    folder: Path,
    int8: bool,
) -> None:
    """`read` takes texts of equal length, so the graph has no padding and no mask."""
    from tokenizers import Tokenizer

    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError("Its tokenizer is not one that the package tokenizers can run alone.")
    saved = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    saved.no_padding()
    saved.enable_truncation(max_tokens, direction=tokenizer.truncation_side)
    saved.save(str(folder / TOKENIZER))
    device = next(network.parameters()).device
    ids = torch.tensor([saved.encode("a " * _TRACED_TOKENS).ids] * 2, device=device)
    traced = _Traced(network, read).float().eval()
    if not int8:
        _trace(traced, ids, folder / GRAPH)
        _check(traced, saved, folder, device)
        return
    sums = (
        zlib.crc32(weights.cpu().contiguous().numpy()) for weights in traced.state_dict().values()
    )
    kept = Path(_folder_for(str(network), ids.shape, *sums).name, "whole")
    if not kept.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch, atomic_path(kept) as draft:
            draft.mkdir()
            _trace(traced, ids, Path(scratch, GRAPH))
            _quantise(Path(scratch, GRAPH), draft / GRAPH)
    for file in kept.iterdir():
        shutil.copy(file, folder)


@lru_cache(maxsize=3)
def _folder_for(*network: object) -> "tempfile.TemporaryDirectory[str]":
    """A sweep exports one encoder for many jobs, to measure them."""
    return tempfile.TemporaryDirectory()


def _trace(network: nn.Module, ids: Tensor, path: Path) -> None:
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                network,
                (ids,),
                str(path),
                input_names=["ids"],
                output_names=["vectors"],
                dynamic_axes={"ids": {0: "texts", 1: "tokens"}, "vectors": {0: "texts"}},
                opset_version=17,
                dynamo=False,
            )
    except OSError:
        raise
    except Exception as error:  # each kind of network has its own
        cause = str(error).partition("\n")[0][:300]
        raise UserError(f"Its network cannot be written as ONNX ({cause}).") from error


def _check(network: nn.Module, tokenizer: Any, folder: Path, device: torch.device) -> None:
    """A trace may have taken a branch that only its own length takes."""
    from textsweep_plugins.graphs.running import Graph

    graph = Graph(folder, int8=False)
    for text in ("a", "The soup came late, but it was good!", "goal again, " * 1_000):
        with torch.no_grad():
            expected = network(torch.tensor([tokenizer.encode(text).ids], device=device)).cpu()
        onnx_vectors = torch.from_numpy(graph.read([text]))
        if not (onnx_vectors - expected).norm() <= _TOLERANCE * expected.norm():
            raise UserError("Its network gives other vectors as ONNX. Serve it as it is.")


def _quantise(source: Path, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    size = sum(file.stat().st_size for file in source.parent.iterdir())
    quiet = logging.NullHandler()  # without a handler, its advice would set up the root logger
    logging.root.addHandler(quiet)
    try:
        quantize_dynamic(
            source,
            target,
            per_channel=True,
            reduce_range=True,  # to seven bits: eight overflow on a processor without VNNI
            use_external_data_format=size > _MOST_BYTES_IN_A_GRAPH,
        )
    finally:
        logging.root.removeHandler(quiet)
