"""An encoder's linear layers, in the form that this processor multiplies most quickly.

They go to oneDNN with their weights laid out once, as torch's own compiler would send them. Each
row of a product depends on that row alone, so no text's result depends on its batch.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

Product = Callable[[Tensor], Tensor]  # (tokens, inputs) to (tokens, outputs)

TOKENS_A_PASS = 1_024  # more would leave the processor's cache
_NARROWEST_TO_GAIN = 128  # a hidden size; below it, the products are not what takes the time


def usable(asked: str, width: int) -> str:
    """The precision that was asked for, if this processor has it, and otherwise float32."""
    if asked == "auto":
        return precisions()[0] if width >= _NARROWEST_TO_GAIN else "float32"
    return asked if asked in precisions() else "float32"


def precisions() -> list[str]:
    """Those that this processor has instructions for, the best first.

    Where both are there, int8 is no quicker than bfloat16, and twenty times as far off.
    """
    if not _has_onednn():
        return ["float32"]
    has = {
        "bfloat16": torch.cpu._is_avx512_bf16_supported(),
        "int8": torch.cpu._is_vnni_supported(),
    }
    return [*filter(has.get, has), "float32"]


def frozen_product(precision: str, linears: Sequence[nn.Linear], gelu: bool) -> Product:
    """The layers side by side, for reading only."""
    weight, bias = (tensor.detach() for tensor in _side_by_side(linears))
    if precision == "int8":
        return _in_int8(weight, bias, gelu)
    if not _has_onednn():
        return partial(_plain, weight, bias, gelu)
    kind, after = getattr(torch, precision), "gelu" if gelu else "none"
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.to(kind), TOKENS_A_PASS)
    bias = bias.to(kind)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, laid_out, bias, after, [], "none")


def trained_product(linears: Sequence[nn.Linear], gelu: bool) -> Product:
    """It follows the layers' weights as they change, and passes gradients to them."""
    return lambda x: _plain(*_side_by_side(linears), gelu, x)


def _side_by_side(linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
    if len(linears) == 1:
        return linears[0].weight, linears[0].bias
    return (
        torch.cat([layer.weight for layer in linears]),
        torch.cat([layer.bias for layer in linears]),
    )


def _plain(weight: Tensor, bias: Tensor, gelu: bool, x: Tensor) -> Tensor:
    output = nn.functional.linear(x, weight, bias)
    return nn.functional.gelu(output) if gelu else output


def _in_int8(weight: Tensor, bias: Tensor, gelu: bool) -> Product:
    """With a scale for each output and each token."""
    scales, zeros = _scales(weight), torch.zeros(len(weight), dtype=torch.long)
    rounded = (weight / scales).round().to(torch.int8)
    laid_out = torch.ops.onednn.qlinear_prepack(rounded, [TOKENS_A_PASS, weight.shape[1]])
    rest: tuple[object, ...] = (
        laid_out,
        scales[:, 0],
        zeros,
        None,
        1.0,
        0,
        torch.float32,
        "none",
        [],
        "",
    )

    def product(x: Tensor) -> Tensor:
        token_scales = _scales(x)
        # 128 stands for 0
        rounded = torch.addcdiv(torch.tensor(128.5), x, token_scales).to(torch.uint8)
        output = torch.ops.onednn.qlinear_pointwise(rounded, 1.0, 128, *rest)
        torch.addcmul(bias, output, token_scales, out=output)
        return nn.functional.gelu(output) if gelu else output

    return product


def _scales(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(1e-8) / 127


def _has_onednn() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch._C._has_mkldnn
