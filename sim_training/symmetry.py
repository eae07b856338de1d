"""Networks that treat left and right alike: a mirrored input gives the mirrored output, exactly.

Each layer's units come in mirrored pairs, and the weights are tied to match. The network keeps its shape
and its speed, and may be recurrent, which rsl-rl-lib's own symmetry does not allow.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hal.errors import SkitterError


class Mirror(NamedTuple):
    """The mirror image of a vector is `vector[order] * signs`."""

    order: Tensor
    signs: Tensor

    def reflect(self, vectors: Tensor) -> Tensor:
        return vectors.index_select(-1, self.order) * self.signs


class Reflection(nn.Module):
    """A mirror that moves to the device of the module that holds it."""

    order: Tensor
    signs: Tensor

    def __init__(self, mirror: Mirror) -> None:
        super().__init__()
        for name, tensor in mirror._asdict().items():
            self.register_buffer(name, tensor)

    def forward(self, vectors: Tensor) -> Tensor:
        return Mirror(self.order, self.signs).reflect(vectors)


def signed(signs: Sequence[int]) -> Mirror:
    return Mirror(torch.arange(len(signs)), torch.tensor(signs, dtype=torch.float32))


def reordered(order: Tensor) -> Mirror:
    return Mirror(order, torch.ones(len(order)))


def swapped_halves(size: int) -> Mirror:
    if size % 2:
        raise SkitterError(f"a symmetric network needs layers of even size, not {size}")
    return reordered(torch.arange(size).roll(size // 2))


def joined(*parts: Mirror) -> Mirror:
    """On torch's default device, wherever its parts are."""
    orders: list[Tensor] = []
    for part in parts:
        orders.append(torch.as_tensor(part.order) + sum(map(len, orders)))
    return Mirror(torch.cat(orders), torch.cat([torch.as_tensor(part.signs) for part in parts]))


ANGULAR = signed([-1, 1, -1])
"""Of roll, pitch and yaw, or their rates."""
LINEAR = signed([1, -1, 1])


def make_symmetric(layers: Sequence[nn.Module], inputs: Mirror, outputs: Mirror) -> None:
    """`layers` are in order: one-layer LSTMs, linear layers and activations. The last one is linear."""
    for layer in layers:
        if isinstance(layer, nn.LSTM):
            units = swapped_halves(layer.hidden_size)
            gates = joined(*[units] * 4)
            for name, parameter in layer.named_parameters():
                _tie(parameter, gates, inputs if "_ih_" in name else units)
        elif isinstance(layer, nn.Linear):
            units = outputs if layer is layers[-1] else swapped_halves(layer.out_features)
            for parameter in layer.parameters():
                _tie(parameter, units, inputs)
        else:
            continue
        inputs = units


def _tie(parameter: nn.Parameter, rows: Mirror, columns: Mirror) -> None:
    """Adam works on each element alone, so weights that start tied and get tied gradients stay tied."""

    def symmetric_part(values: Tensor) -> Tensor:
        image = rows.reflect(values) if values.dim() == 1 else rows.reflect(columns.reflect(values).T).T
        return (values + image) / 2

    with torch.no_grad():
        parameter.copy_(symmetric_part(parameter) * math.sqrt(2))  # Averaging two draws halved the variance.
    parameter.register_hook(symmetric_part)
    vars(parameter)["symmetric_part"] = symmetric_part


@torch.no_grad()
def retie(network: nn.Module) -> None:
    """For an optimiser that mixes elements: it magnifies rounding errors, which are not symmetric."""
    for parameter in network.parameters():
        if symmetric_part := vars(parameter).get("symmetric_part"):
            parameter.copy_(symmetric_part(parameter))
