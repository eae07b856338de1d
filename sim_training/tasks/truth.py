"""The true state of a batch of robots, as tensors. Rewards and critics read it; actors never do."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from sim_training.physics import rough
from sim_training.physics.joists import HEIGHT_GRID
from sim_training.physics.table import Table

_FALLEN_TILT = math.radians(60)
_GRID_FORWARD, _GRID_LEFT = torch.tensor(HEIGHT_GRID.T, dtype=torch.float32)


class TableTensors:
    """The table's views as tensors that share its memory, under the same names."""

    def __init__(self, table: Table) -> None:
        vars(self).update({name: torch.from_numpy(view) for name, view in vars(table).items()})

    def __getattr__(self, name: str) -> Tensor:
        raise AttributeError(name)


def wrap(angle: Tensor) -> Tensor:
    return angle - 2 * torch.pi * torch.round(angle / (2 * torch.pi))


def columns(*parts: Tensor) -> Tensor:
    """(robots, parts), laid out as the table is, with each quantity contiguous."""
    return torch.stack(parts).T


def _cross(a: Sequence[Tensor], b: Sequence[Tensor]) -> list[Tensor]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


class Truth:
    """Derived quantities are worked out when first asked for, so make a new one when the table changes."""

    def __init__(self, table: TableTensors, heading: Tensor) -> None:
        self.table = table
        self.heading = heading
        """The direction in which each robot should be going."""

    @cached_property
    def up(self) -> Tensor:
        """The world's z axis in the body frame."""
        w, x, y, z = self.table.orientation.unbind(1)
        return columns(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y))

    @cached_property
    def fallen(self) -> Tensor:
        return self.up[:, 2] < math.cos(_FALLEN_TILT)

    @cached_property
    def attitude(self) -> Tensor:
        """Roll, pitch and yaw (ZYX), the yaw measured from the heading."""
        w, x, y, z = self.table.orientation.unbind(1)
        yaw = torch.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        roll, pitch = torch.atan2(self.up[:, 1], self.up[:, 2]), -torch.asin(self.up[:, 0].clamp(-1, 1))
        return columns(roll, pitch, wrap(yaw - self.heading))

    def along_heading(self, vector: Tensor) -> Tensor:
        """A world vector as forward, leftward and upward."""
        cosine, sine, (x, y, z) = self.heading.cos(), self.heading.sin(), vector.unbind(1)
        return columns(cosine * x + sine * y, cosine * y - sine * x, z)

    def in_body_frame(self, vector: Tensor) -> Tensor:
        (w, *axis), v = self.table.orientation.unbind(1), vector.unbind(1)
        twice = [2 * part for part in _cross(v, axis)]
        return columns(*(a + w * b + c for a, b, c in zip(v, twice, _cross(twice, axis), strict=True)))

    def heights(self) -> Tensor:
        """The policy input of that name."""
        table, yaw = self.table, (self.attitude[:, 2] + self.heading)[:, None]
        x = table.position[:, :1] + yaw.cos() * _GRID_FORWARD - yaw.sin() * _GRID_LEFT
        y = table.position[:, 1:2] + yaw.sin() * _GRID_FORWARD + yaw.cos() * _GRID_LEFT
        on_joist = (
            self.past_nearest_joist(torch.stack([x, y]).permute(1, 2, 0)).abs()
            <= table.joist_width[:, None] / 2
        )
        ground = on_joist * table.joist_height[:, None]
        if table.roughness.any():
            parts = x, y, table.rough_seed[:, None], table.roughness[:, None]
            ground = ground.maximum(torch.from_numpy(rough.surface(*map(Tensor.numpy, parts))[0]).float())
        return ground - table.position[:, 2:]

    def past_nearest_joist(self, points: Tensor) -> Tensor:
        """How far (robots, n, 3) points are past the centre line of the joist nearest each."""
        table, spacing = self.table, self.table.joist_spacing[:, None]
        across = points[..., 0] * table.joist_normal[:, :1] + points[..., 1] * table.joist_normal[:, 1:]
        across = across - table.joist_first[:, None]
        return across - spacing * torch.round(across / spacing).clamp(min=0)
