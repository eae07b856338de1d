"""Stopping, sitting, rising and walking on among joists: the real controller, on physics, in virtual time."""

import asyncio
import os
from contextlib import closing

import numpy as np
import pytest

from controller.config import Config
from controller.loop import Controller
from controller.status import State
from controller.wiring import connect
from hal.clock import VirtualClock
from hal.mock import emulate
from policies.policy import load_policy
from tools.simulation import PhysicsBody

POINTS = range(int(os.environ.get("SKITTER_TEST_POINTS", 2)))
POLICY = load_policy("joists")
STALL_SHARE = 0.85


class StrainedBody(PhysicsBody):
    """Times each joint's spells near its stall torque."""

    def __init__(self, engine, seed):
        super().__init__(POLICY.robot, engine, "joists-2x4", seed)
        self._stall_torque = np.array([link.stall_torque for link in self.robot.links])
        self._spells = np.zeros(len(self.robot.links))
        self.longest_spell = self._powered_height = 0.0

    @property
    def drop(self):
        """How far the body has sunk since its servos went limp."""
        return self._powered_height - self.table.position[0, 2]

    def step(self):
        super().step()
        table = self.table
        if table.powered[0].any():
            self._powered_height = table.position[0, 2]
        # PyBullet's motors give full torque at no error. A servo gives only what its error calls for.
        drive = table.gain[0] * np.abs(table.set_point[0] - table.angle[0]) * table.powered[0]
        most = drive / (self._stall_torque * table.torque_share[0] * table.supply[0])
        strained = np.minimum(np.abs(table.load[0]), most) > STALL_SHARE
        self._spells = (self._spells + self.step_time) * strained
        self.longest_spell = max(self.longest_spell, self._spells.max())


@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
async def test_it_stops_sits_rises_and_walks_on(engine, point):
    """SKITTER_TEST_POINTS=20 runs them all."""
    clock, ticked = VirtualClock(), asyncio.Event()
    with closing(StrainedBody(engine, point)) as body:
        devices = connect(POLICY.robot, Config(), clock, emulate(POLICY.robot, clock, body, point))
        controller = Controller(POLICY.robot, devices, clock, POLICY, observers=[lambda _: ticked.set()])

        async def tick():
            ticked.clear()
            await ticked.wait()
            assert controller.status().fault is None

        async def reach(state):
            give_up = clock.now() + 15
            while controller.status().state is not state:
                assert clock.now() < give_up
                await tick()

        async def wait(seconds, walking=False):
            end = clock.now() + seconds
            while clock.now() < end:
                if walking:
                    controller.drive(POLICY.top_command, "test")
                await tick()

        async with asyncio.TaskGroup() as group:
            group.create_task(controller.run())
            controller.stand()
            await reach(State.STANDING)
            await wait(np.random.default_rng(point).uniform(2, 8), walking=True)
            controller.stop()
            await wait(3)
            controller.sit()
            await reach(State.LIMP)
            await wait(1)
            print(f"\n{engine}: the limp body sank {1000 * body.drop:z.0f} mm")
            controller.stand()
            await reach(State.STANDING)
            await wait(3)
            risen_at = body.table.position[0, 0]
            await wait(4, walking=True)
            walked_on = body.table.position[0, 0] - risen_at
            controller.estop()
            controller.shutdown()
    assert body.longest_spell < Config().safety.stall_seconds
    assert controller.status().clamps == 0
    assert walked_on > 0.1
