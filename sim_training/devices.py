"""Learning on a GPU."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed
from torch.utils._pytree import tree_map_only

from hal.errors import SkitterError
from hal.extras import how_to_get
from sim_training.learners.learner import Learner

CPU = torch.device("cpu")


def find_device(name: str, index: int) -> torch.device:
    """`index` is this process's number on its machine."""
    if name == "cpu":
        return CPU
    if name != "cuda":
        raise SkitterError(f"unknown device {name!r}; choose cpu or cuda")
    if not torch.cuda.is_available():
        cause = "finds no NVIDIA GPU and driver" if torch.version.cuda else "is a build without CUDA"
        raise SkitterError(f"--device cuda: this torch {cause}; see docs/scaling.md, or leave out --device")
    if index >= torch.cuda.device_count():
        raise SkitterError(
            f"this machine has {torch.cuda.device_count()} GPU(s); lower torchrun's --nproc-per-node"
        )
    if not find_spec("numba_cuda"):
        raise SkitterError(f"--device cuda needs {how_to_get('numba_cuda')}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def learns_in_bf16(device: torch.device) -> bool:
    """Only on a CPU that has the instructions: emulated bf16 is several times slower than float32."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def placement(device: torch.device) -> dict[str, Any]:
    """How an algorithm of rsl-rl-lib is told its device, and to average its gradients over the processes."""
    ranks = None
    if distributed.is_initialized():
        ranks = {"global_rank": distributed.get_rank(), "world_size": distributed.get_world_size()}
    return {"device": str(device), "multi_gpu_cfg": ranks}


class OnDevice:
    """A learner's twin on a device. Checkpoints, fine-tuning and export all go through the original."""

    def __init__(self, original: Learner, rebuild: Callable[[], Learner], device: torch.device) -> None:
        self._original, self._device = original, device
        with torch.random.fork_rng([], device_type="cpu"), device:
            self.twin = rebuild()
        self.load_state_dict(original.state_dict())

    def update(self, progress: float) -> dict[str, float]:
        # Seeded from the host's stream, the device's needs no place in a checkpoint.
        torch.get_device_module(self._device).manual_seed_all(int(torch.randint(2**62, ())))
        figures = self.twin.update(progress)
        self.steps_per_update = self.twin.steps_per_update
        return figures

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        self._original.load_state_dict(self.state_dict())
        return self._original.export(folder, training | {"device": self._device.type})

    def state_dict(self) -> dict[str, Any]:
        return tree_map_only(Tensor, Tensor.cpu, self.twin.state_dict())

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.twin.load_state_dict(tree_map_only(Tensor, lambda tensor: tensor.to(self._device), saved))
        self.steps_per_update = self.twin.steps_per_update
