"""Starting episodes with no help from the host: figures are drawn in bulk beforehand, and then copied."""

import numpy as np
import torch
from torch import Tensor


class Restart:
    """The robots that start an episode now, and which of the spare figures each gets."""

    def __init__(self, chosen: Tensor, picks: Tensor) -> None:
        self.chosen = chosen
        # Listing them would make a GPU's host wait for it. There, every robot is visited through a mask.
        self.ids = chosen.nonzero().flatten() if chosen.is_cpu else None
        self._picks = picks if self.ids is None else picks.index_select(0, self.ids)

    def __bool__(self) -> bool:
        """Whether there may be any."""
        return self.ids is None or len(self.ids) > 0

    def fill(self, tensor: Tensor, value: float = 0, axis: int = 0) -> None:
        """`axis` is the one that runs over robots."""
        if self.ids is None:
            tensor.masked_fill_(self._mask(tensor, axis), value)
        else:
            tensor.index_fill_(axis, self.ids, value)

    def take(self, tensor: Tensor, spares: Tensor, axis: int = 0) -> None:
        picked = spares.index_select(axis, self._picks)
        if self.ids is None:
            tensor.copy_(torch.where(self._mask(tensor, axis), picked, tensor))
        else:
            tensor.index_copy_(axis, self.ids, picked)

    def _mask(self, tensor: Tensor, axis: int) -> Tensor:
        return self.chosen.view(-1, *[1] * (tensor.dim() - 1 - axis))


def upload(tensor: Tensor, values: np.ndarray) -> None:
    tensor.copy_(torch.from_numpy(values))
