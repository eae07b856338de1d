"""What MuJoCo and PyBullet share: both keep their own state, which the table mirrors."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from hal.description import Robot
from sim_training.physics import servo
from sim_training.physics.engine import Engine

_JOIST_SLACK = 0.02
"""m. The boxes reach far beyond the legs, so they need to follow only after this much travel."""


class MirroredEngine(Engine):
    def __init__(self, robot: Robot, count: int, step_time: float | None = None) -> None:
        super().__init__(robot, count, step_time)
        self._rated_torque = np.array([link.stall_torque for link in robot.links])
        self._rated_speed = np.array([link.top_speed for link in robot.links])
        self._joists_moved_at = np.full((count, 3), np.nan)
        """Where each robot was then. `rebuild` forgets it."""

    def step(self, steps: int = 1) -> None:
        table = self.table
        readings = (table.load, table.load_squared, table.foot_force, table.limb_force, table.trunk_force)
        totals: list = [0.0] * 6
        if not np.abs(table.position - self._joists_moved_at).max() < _JOIST_SLACK:
            self._joists_moved_at[:] = table.position
            self._move_joists()
        for _ in range(steps):
            current = table.set_point, table.goal, table.ramp_left, table.powered
            coming = table.wait, table.next_goal, table.next_ramp
            followed = servo.follow(
                current, coming, table.angle, table.ramp_from_measured[:, None], self.step_time
            )
            for view, value in zip((*current, table.wait), followed, strict=True):
                view[:] = value
            error = servo.felt_error(table.set_point - table.angle, table.backlash[:, None])
            torque, on_feet, on_limbs, on_trunk = self._advance(error)
            load = torque * table.powered / self._rated_torque
            airborne = np.abs(on_feet).sum(axis=(1, 2)) + on_limbs + on_trunk == 0
            values = load, load * load, on_feet, on_limbs, on_trunk, airborne
            totals = [total + value for total, value in zip(totals, values, strict=True)]
        for view, total in zip((*readings, table.airborne), totals, strict=True):
            view[:] = total / steps

    def _drive_limit(self) -> np.ndarray:
        table = self.table
        return (
            self._rated_torque * (table.torque_share * table.supply)[:, None] * table.strength * table.powered
        )

    def _back_emf(self, ids: int | slice = np.s_[:]) -> np.ndarray:
        """N m for each rad/s."""
        share = self.table.torque_share[ids] / self.table.speed_share[ids]
        return np.multiply.outer(share, self._rated_torque / self._rated_speed) * self.table.strength[ids]

    @staticmethod
    def _sort_forces(forces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the (robots, bodies, 3) contact forces on the trunk and then each link."""
        sizes = np.sqrt((forces * forces).sum(axis=2))
        return forces[:, 3::3], (sizes[:, 1::3] + sizes[:, 2::3]).sum(axis=1), sizes[:, 0]

    def _varied_robot(self, index: int) -> Robot:
        """The description with one robot's payload, centre of mass, link masses and thighs."""
        table, robot = self.table, self.robot
        stretch, inertia = float(table.thigh_stretch[index]), robot.trunk.inertia
        loaded = replace(
            inertia, mass=inertia.mass + table.payload[index], centre=inertia.centre + table.mass_shift[index]
        )
        links = [
            replace(link, inertia=replace(link.inertia, mass=link.inertia.mass * float(share)))
            for link, share in zip(robot.links, table.link_mass[index], strict=True)
        ]
        legs = tuple(
            (
                hip,
                replace(
                    thigh,
                    end=thigh.end * stretch,
                    inertia=replace(thigh.inertia, centre=thigh.inertia.centre * stretch),
                ),
                replace(shin, origin=shin.origin * stretch),
            )
            for hip, thigh, shin in zip(links[::3], links[1::3], links[2::3], strict=True)
        )
        return replace(robot, trunk=replace(robot.trunk, inertia=loaded), legs=legs)

    @abstractmethod
    def _move_joists(self) -> None: ...

    @abstractmethod
    def _advance(self, error: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Step once, with the servos feeling `error`, and mirror the state.

        Returns the servos' torques, and the forces on feet, other links and trunk.
        """
