"""A second torch device, named "simulated", whose tensors really compute on the CPU.

As on a GPU, it is an error to mix its tensors with the CPU's, or to convert one to numpy. So a
tensor that is left on the wrong device fails a test. This says nothing about a GPU's kernels,
memory or speed. Importing this module changes torch for the rest of the process.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

NAME = "simulated"
aten = torch.ops.aten
# As on CUDA, these take indices from the CPU.
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class DeviceModule(_DummyBackendModule):
    """What `torch.cuda` is to CUDA. Random numbers come from the CPU's generator."""

    get_rng_state = staticmethod(lambda *_: torch.get_rng_state())
    set_rng_state = staticmethod(lambda state, *_: torch.set_rng_state(state))
    manual_seed = staticmethod(torch.default_generator.manual_seed)
    get_amp_supported_dtype = staticmethod(lambda: [torch.float16, torch.bfloat16])


class SimulatedTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        with torch.inference_mode(values.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(
                cls,
                values.shape,
                strides=values.stride(),
                storage_offset=values.storage_offset(),
                dtype=values.dtype,
                device=torch.device(NAME, 0),
            )
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return compute(operator, args, kwargs or {})

    def untyped_storage(self):
        return self.on_cpu.untyped_storage()

    def data_ptr(self):
        return self.on_cpu.data_ptr()

    def tolist(self):
        return self.on_cpu.tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        if isinstance(self, torch.nn.Parameter):
            return torch.nn.Parameter(copy, self.requires_grad)
        return copy

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)


def is_simulated(device):
    return device is not None and torch.device(device).type == NAME


def require_one_device(name, values):
    tensors = [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]
    if len({tensor.device.type for tensor in tensors if tensor.ndim or not tensor.is_cpu}) > 1:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")


def compute(operator, args, kwargs):
    """Run an operator on the CPU, and put its results on the device that a GPU's would be on."""
    wrappers = {id(t.on_cpu): t for t in tree_leaves((args, kwargs)) if hasattr(t, "on_cpu")}
    device = kwargs.get("device")
    if not wrappers and not is_simulated(device):
        return operator(*args, **kwargs)
    if operator.overloadpacket in INDEXING and not args[0].is_cpu:
        require_one_device(operator, (args[0], args[2:]))
    elif operator is not aten.copy_.default:
        require_one_device(operator, (args, kwargs))

    args, kwargs = tree_map(lambda value: getattr(value, "on_cpu", value), (args, kwargs))
    results = operator(*args, **(kwargs | {"device": torch.device("cpu")} if device else kwargs))
    is_copy_to_cpu = operator is aten.copy_.default and id(args[0]) not in wrappers
    if is_copy_to_cpu or (device and not is_simulated(device)):
        return results

    def on_device(value):
        if not isinstance(value, torch.Tensor):
            return value
        is_in_place = operator._schema.is_mutable and id(value) in wrappers
        return wrappers[id(value)] if is_in_place else SimulatedTensor(value)

    return tree_map(on_device, results)


class Operators(TorchDispatchMode):
    """Sees the operators that have no simulated input, such as `torch.zeros(device=...)`."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return compute(operator, args, kwargs or {})


class Functions(TorchFunctionMode):
    """Runs the GRU on the CPU, since torch takes a fused kernel for it on any other device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.gru and not args[0].is_cpu:
            require_one_device("gru", (args[0], args[2:]))  # its batch sizes stay on the CPU
            on_cpu = tree_map(lambda x: x.cpu() if isinstance(x, torch.Tensor) else x, args)
            return tuple(result.to(NAME) for result in function(*on_cpu))
        return function(*args, **kwargs)


def empty_strided(size, stride, dtype=None, **_):
    return SimulatedTensor(torch.empty_strided(size, stride, dtype=dtype))


def copy_from(source, target, non_blocking=False):
    getattr(target, "on_cpu", target).copy_(getattr(source, "on_cpu", source))
    return target


_setup_privateuseone_for_python_backend(NAME, DeviceModule())
# `torch.tensor(device=...)` bypasses `Operators`, and calls these two kernels.
kernels = torch.library.Library("aten", "IMPL")
kernels.impl("empty_strided", empty_strided, "PrivateUse1")
kernels.impl("_copy_from", copy_from, "PrivateUse1")
torch.onnx.export = _disable_current_modes()(torch.onnx.export)  # tracing fails under a mode
torch.autograd.set_multithreading_enabled(False)
Functions().__enter__()
Operators().__enter__()
