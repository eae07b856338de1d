"""The true state of a batch of robots, as tensors. Rewards and critics read it; actors never do."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sim_training.physics import rough
from sim_training.physics.joists import HEIGHT_GRID
from sim_training.physics.table import Table

_FALLEN_TILT = math.radians(60)

# A rotation matrix is the identity plus twice these products of its quaternion's parts.
_ROTATION = "-yy -zz", "+xy -wz", "+xz +wy", "+xy +wz", "-xx -zz", "+yz -wx", "+xz -wy", "+yz +wx", "-xx -yy"


def _product_weights() -> np.ndarray:
    weights = np.zeros((9, 4, 4))
    for entry, products in enumerate(_ROTATION):
        for product in products.split():
            weights[entry, "wxyz".index(product[1]), "wxyz".index(product[2])] = float(f"{product[0]}2")
    return weights.reshape(9, 16)


class TableTensors:
    """The table's views as tensors that share its memory, under the same names, and `Truth`'s constants."""

    def __init__(self, table: Table) -> None:
        vars(self).update({name: torch.as_tensor(view) for name, view in vars(table).items()})
        self.identity = self.values.new_tensor(np.eye(3).reshape(9, 1))
        self.product_weights = self.values.new_tensor(_product_weights())
        self.height_grid = self.values.new_tensor(np.c_[HEIGHT_GRID, np.ones(len(HEIGHT_GRID))])

    def __getattr__(self, name: str) -> Tensor:
        raise AttributeError(name)


def columns(*parts: Tensor) -> Tensor:
    """(robots, parts), laid out as the table is, with each quantity contiguous."""
    return torch.stack(parts).T


class Truth:
    """Derived quantities are worked out when first asked for, so make a new one when the table changes."""

    def __init__(self, table: TableTensors, heading: Tensor) -> None:
        self.table = table
        self.heading = heading
        """The direction in which each robot should be going."""

    @cached_property
    def _rotation(self) -> Tensor:
        """Body to world, (9, robots), row after row. One matrix product costs less than its 30 terms."""
        parts = self.table.orientation.T
        products = (parts[:, None] * parts).view(16, -1)
        return torch.addmm(self.table.identity, self.table.product_weights, products)

    @cached_property
    def up(self) -> Tensor:
        """The world's z axis in the body frame."""
        return self._rotation[6:].T

    @cached_property
    def fallen(self) -> Tensor:
        return self._rotation[8] < math.cos(_FALLEN_TILT)

    @cached_property
    def attitude(self) -> Tensor:
        """Roll, pitch and yaw (ZYX), the yaw measured from the heading."""
        rotation = self._rotation
        roll, pitch = torch.atan2(rotation[7], rotation[8]), rotation[6].clamp(-1, 1).asin_().neg_()
        forward, leftward = self._turned(rotation[0], rotation[3])
        return columns(roll, pitch, torch.atan2(leftward, forward))

    @cached_property
    def _heading_vector(self) -> tuple[Tensor, Tensor]:
        return self.heading.cos(), self.heading.sin()

    def _turned(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        cosine, sine = self._heading_vector
        return (cosine * x).addcmul_(sine, y), (cosine * y).addcmul_(sine, x, value=-1)

    def along_heading(self, vector: Tensor) -> Tensor:
        """A world vector as forward, leftward and, if it has a third part, upward."""
        x, y, *z = vector.unbind(1)
        return columns(*self._turned(x, y), *z)

    def in_body_frame(self, vector: Tensor) -> Tensor:
        return (self._rotation.view(3, 3, -1) * vector.T[:, None]).sum(0).T

    def heights(self, uneven: bool = True) -> Tensor:
        """The policy input of that name. Without `uneven`, it spares the cost of looking for rough ground."""
        table, yaw = self.table, self.attitude[:, 2] + self.heading
        cosine, sine, (x, y, z) = yaw.cos(), yaw.sin(), table.position.unbind(1)
        # Whatever is linear in a point's place on the grid is one product away.
        x, y = torch.stack([cosine, -sine, x]), torch.stack([sine, cosine, y])
        across = x * table.joist_normal[:, 0] + y * table.joist_normal[:, 1]
        across[2] -= table.joist_first
        joists = table.height_grid @ (across / table.joist_spacing)
        beside = joists.sub_(joists.round().clamp_(min=0)).abs_()
        ground = beside.le_(table.joist_width / (2 * table.joist_spacing)).mul_(table.joist_height)
        if uneven:
            floor = rough.surface(
                table.height_grid @ x, table.height_grid @ y, table.rough_seed, table.roughness
            )
            ground = ground.maximum(floor[0])
        return ground.sub_(z).T

    def past_nearest_joist(self, points: Tensor) -> Tensor:
        """How far (robots, n, 3) points are past the centre line of the joist nearest each."""
        table, (x, y, _) = self.table, points.permute(2, 1, 0)
        normal_x, normal_y = table.joist_normal.unbind(1)
        across = (x * normal_x).addcmul_(y, normal_y).sub_(table.joist_first)
        nearest = (across / table.joist_spacing).round_().clamp_(min=0)
        return across.addcmul_(nearest, table.joist_spacing, value=-1).T
