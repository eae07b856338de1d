"""A stand-in for a GPU that holds torch code to CUDA's rules, while the numbers are worked out on the CPU.

Unlike on the `meta` device, tensors have values, so a whole run can learn, save and export on it.
"""

import traceback
from pathlib import Path

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
_READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__"}
_SIZED_BY_VALUES = {"nonzero", "argwhere", "masked_select", "unique"}
_ALLOWS_HOST_TENSORS = {"copy_", "__getitem__", "__setitem__", "new_tensor"}
_FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _is_gpu(device):
    return isinstance(device, str | torch.device) and torch.device(device).type == "cuda"


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = []
        """Where the host would have had to wait for the GPU, as the names of the functions on the stack."""

    def _wait(self):
        self.waits.append(
            [f"{Path(frame.filename).stem}.{frame.name}" for frame in traceback.extract_stack()[:-2]]
        )

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if (
            name == "__get__"
            and function.__self__.__name__ in ("device", "is_cpu", "is_cuda")
            and on_gpu(args[0])
        ):
            return {"device": GPU, "is_cpu": False, "is_cuda": True}[function.__self__.__name__]
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(on_gpu, tensors))

        target = kwargs.get("device")
        if name == "to":
            target = next((arg for arg in args[1:] if isinstance(arg, str | torch.device)), target)
            args = tuple("cpu" if _is_gpu(arg) else arg for arg in args)
        elif name == "cpu":
            target = "cpu"
        elif target is None and function in _device._device_constructors():
            target = _device.CURRENT_DEVICE
        if _is_gpu(target) and (name != "to" or "device" in kwargs):
            kwargs["device"] = "cpu"
        goes_there = there if target is None else _is_gpu(target)

        crosses = goes_there != there and (bool(tensors) or name in _FROM_DATA)
        if there:
            self._check(name, args, tensors)
        if crosses:
            self._wait()
        result = function(*args, **kwargs)
        if crosses:
            result = result.clone()
        if goes_there and not name.endswith("copy_"):
            for leaf in tree_leaves(result):
                if isinstance(leaf, Tensor):
                    leaf.untyped_storage().on_gpu = True
        return result

    def _check(self, name, args, tensors):
        assert name not in ("numpy", "__array__"), "NumPy cannot read a tensor on the GPU"
        mixed = any(tensor.dim() and not on_gpu(tensor) for tensor in tensors)
        writes = name == "__setitem__" or name.startswith("__i") or (name.endswith("_") and name[0] != "_")
        if name != "copy_":
            assert not (writes or name == "__getitem__") or on_gpu(tensors[0]), f"{name} on the host's tensor"
        assert not mixed or name in _ALLOWS_HOST_TENSORS, f"{name} mixes tensors on the host and on the GPU"
        # Assigning one number through a mask is the only use of one that needs no list of its places.
        masked = name == "__getitem__" or (name == "__setitem__" and isinstance(args[2], Tensor))
        masked = masked and any(getattr(part, "dtype", None) == torch.bool for part in tree_leaves(args[1]))
        if mixed or masked or name in _READS | _SIZED_BY_VALUES or name == "new_tensor":
            self._wait()
